// The baseline against SeqVAT on the stand-ins with over a hundred test sentences. SeqVAT has raw text on all
// but the ingredients. Each method has two settings to choose between on dev.
local as_published = import 'as_published.libsonnet';
local radii = [{ word_radius: radius, character_radius: radius / 2 } for radius in [1.5, 5]];

{
  title: 'Slot filling',
  config: {},
  datasets: {
    assist: (import '../slot_filling/assist.jsonnet') + as_published,
    booking: (import '../slot_filling/booking.jsonnet') + as_published,
    ingredients: (import '../slot_filling/ingredients.jsonnet') + as_published,
    news: (import '../slot_filling/news.jsonnet') + as_published,
  },
  methods: [
    {
      name: 'Baseline',
      patch: { unlabeled_data_path: null, 'regularizers.seqvat': null },
      tune: { 'model.encoder.dropout': [0.3, 0.5] },
    },
    { name: 'SeqVAT', patch: { 'regularizers.seqvat.target': 'same' }, tune: { 'regularizers.seqvat': radii } },
  ],
  seeds: [0, 1, 2],
}
