// The baseline against SeqVAT on the stand-ins with over a hundred test sentences. † marks the use of raw text.
local supervised = { unlabeled_data_path: null };

{
  title: 'Slot filling',
  config: {},
  datasets: {
    assist: import '../slot_filling/assist.jsonnet',
    booking: import '../slot_filling/booking.jsonnet',
    ingredients: import '../slot_filling/ingredients.jsonnet',
    news: import '../slot_filling/news.jsonnet',
  },
  methods: [
    { name: 'Baseline', patch: supervised { 'regularizers.seqvat': null } },
    { name: 'SeqVAT', patch: supervised },
    { name: 'SeqVAT †' },
  ],
  seeds: [0, 1, 2],
}
