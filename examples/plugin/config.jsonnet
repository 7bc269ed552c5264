local seqvat = import 'seqvat/base.libsonnet';

seqvat.paper {
  dataset_reader: { type: 'slashes' },
  train_data_path: 'recipes.txt',
  regularizers: { consistency: { type: 'dropout_consistency', weight: 0.5 } },
  trainer+: { num_epochs: 5 },
}
