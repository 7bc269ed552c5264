// The nested recipe against few_label on GENIA, both scored on all spans. Its dev file gives 1,500 sentences to train on and 169 for dev.
local corpora = import '../corpora.libsonnet';
local nested = import '../nested.jsonnet';

{
  title: 'Nested spans',
  config: import '../few_label.jsonnet',
  datasets: {
    genia: {
      train_data_path: corpora.path('genia/genia.dev.iob2'),
      test_data_path: corpora.path('genia/genia.test.iob2'),
      unlabeled_data_path: corpora.path('genia/raw.txt.gz'),
      sampling: { validation_share: 169 / 1669, hold_out: 'shuffled' },
    },
  },
  methods: [
    { name: 'few_label' },
    { name: 'nested', patch: { model: nested.model, regularizers: nested.regularizers } },
  ],
  seeds: [0, 1, 2],
}
