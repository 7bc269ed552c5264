// Building blocks for configs: `local seqvat = import 'seqvat/base.libsonnet';`
local here = std.substr(std.thisFile, 0, std.length(std.thisFile) - std.length('base.libsonnet'));

{
  // The synthetic cooking corpus that ships with seqvat. `--train` replaces all four paths.
  sample_data: {
    train_data_path: here + 'cooking/train.conll',
    validation_data_path: here + 'cooking/dev.conll',
    test_data_path: here + 'cooking/test.conll',
    unlabeled_data_path: here + 'cooking/unlabeled.txt',
  },

  // The CNN-LSTM-CRF of the SeqVAT paper (sections 3.1 and 4.2).
  paper: {
    model: {
      embedders: {
        words: { type: 'word', dim: 300 },
        characters: { type: 'character_cnn', dim: 32, filters: [16, 16, 32] },
      },
      encoder: { type: 'lstm', hidden_size: 256, num_layers: 2, dropout: 0.2 },
      decoder: { type: 'crf' },
      word_dropout: 0.2,
    },
    regularizers: {},
    data_loader: { batch_size: 64, unlabeled_batch_size: 64 },
    trainer: {
      optimizer: { type: 'adam', lr: 0.0006 },
      learning_rate_scheduler: { type: 'exponential', gamma: 0.992 },
      num_epochs: 100,
      patience: 10,
    },
  },

  // The paper's perturbation, for `at`, `vat` and `seqvat`.
  paper_perturbation: { word_radius: 0.4, character_radius: 0.2, weight: 0.6 },
}
