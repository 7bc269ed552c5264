// CCG supertags, from a file with a word and its supertag on each line. Give it data with --train, --dev and --test.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.energy_paper {
  dataset_reader: { tags: 'plain' },
  model+: { decoder: { type: 'crf' } },
  data_loader: { batch_size: 64 },
  trainer: {
    optimizer: { type: 'adam', lr: 0.008 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.03, final: 0.05 },
    num_epochs: 10,
  },
}
