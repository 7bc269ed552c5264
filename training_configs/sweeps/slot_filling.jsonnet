// The baseline against SeqVAT on the stand-ins with over a hundred test sentences. SeqVAT has raw text on all
// but the ingredients.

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
    { name: 'Baseline', patch: { unlabeled_data_path: null, 'regularizers.seqvat': null } },
    { name: 'SeqVAT' },
  ],
  seeds: [0, 1, 2],
}
