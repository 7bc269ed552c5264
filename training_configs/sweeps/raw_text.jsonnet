// Did my raw text help? Every row makes the same number of updates.
//   seqvat sweep training_configs/sweeps/raw_text.jsonnet -s sweep --train F --dev F --test F --unlabeled F
{
  title: 'Did the raw text help?',
  config: (import '../few_label.jsonnet') + { trainer+: { patience: null } },
  methods: [
    { name: 'supervised', patch: { unlabeled_data_path: null, regularizers: { mean_teacher: null, cvt: null, seqvat: null, swap_spans: null } } },
    // The regularizers help a little even on the labelled sentences; this row keeps that apart.
    { name: 'recipe, no raw text', patch: { unlabeled_data_path: null } },
    { name: 'recipe with raw text' },
  ],
  baseline: 'supervised',
  seeds: [0, 1, 2],
}
