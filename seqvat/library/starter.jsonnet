// The recommended recipe. Point the paths at your own files; only the first is required.
// `seqvat components` lists what else you can put here.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.few_label {
  train_data_path: 'data/train.conll',
  validation_data_path: 'data/dev.conll',
  test_data_path: 'data/test.conll',
  unlabeled_data_path: 'data/unlabeled.txt',

  // To change one setting and keep the rest, write `+:`
  // trainer+: { max_steps: 1000 },
}
