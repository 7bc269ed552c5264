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

  // Part of that corpus with further labels. `kind` is 'intents' or 'nested'.
  sample_data_with(kind):: $.sample_data {
    train_data_path: here + 'cooking_%s/train.jsonl' % kind,
    validation_data_path: here + 'cooking_%s/dev.jsonl' % kind,
    test_data_path: here + 'cooking_%s/test.jsonl' % kind,
  },

  // The recipe to start from on your own data.
  few_label: import 'few_label.libsonnet',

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

  // The same design at a size and schedule for a few hundred or thousand labelled sentences.
  paper_small: $.paper {
    model+: {
      embedders+: { words+: { dim: 64 }, characters+: { dim: 24, filters: [0, 16, 32] } },
      encoder+: { hidden_size: 96, num_layers: 1, dropout: 0.3 },
    },
    // So short a run cannot learn vectors for words that only the raw text has: the unknown word serves them better.
    vocabulary: { max_raw_words: 0 },
    data_loader: { batch_size: 16, unlabeled_batch_size: 32 },
    trainer: { optimizer: { lr: 0.002 }, num_epochs: null, max_steps: 1000, validation_interval: 100, patience: null },
  },

  // The paper's perturbation, for `at`, `vat` and `seqvat`.
  paper_perturbation: { word_radius: 0.4, character_radius: 0.2, weight: 0.6 },

  // The BiLSTM setting of the energy paper, with learned word and character vectors in place of GloVe.
  energy_paper: {
    model: {
      embedders: {
        words: { type: 'word', dim: 100 },
        characters: { type: 'character_cnn', dim: 24, filters: [0, 16, 32] },
      },
      encoder: { type: 'lstm', hidden_size: 100, num_layers: 1, dropout: 0.3 },
      decoder: { type: 'softmax' },
      word_dropout: 0.2,
    },
    regularizers: {},
    data_loader: { batch_size: 16 },
    trainer: { optimizer: { type: 'adam', lr: 0.002 }, num_epochs: 40, patience: 8 },
  },

  // Add this to any config to put an energy with these terms in place of its decoder, trained by the paper's game.
  energy(terms):: { model+: { decoder: { type: 'energy', terms: terms, game_weight: 1, likelihood_weight: 0 } } },

  // The same, trained by its likelihood, which works better. A short descent refines the network's tags.
  likelihood_energy(terms):: $.energy(terms) + {
    model+: {
      decoder+: { game_weight: 0, likelihood_weight: 1, inference: 'warm_start', descent_steps: 10, descent_lr: 0.2 },
    },
  },

  // High-order terms over an exact chain, trained by their likelihood. It tags with the least energy among the chain's k best.
  high_order_energy(terms):: $.likelihood_energy({ linear_chain: { type: 'linear_chain' } } + terms) + {
    model+: { decoder+: { inference: 'k_best' } },
  },

  // Plain fine-tuning of a Hugging Face encoder.
  fine_tuning(model_name):: {
    model: {
      embedders: { transformer: { type: 'pretrained_transformer', model_name: model_name, lr: 1e-4 } },
      encoder: { type: 'pass_through', dropout: 0.1 },
      decoder: { type: 'softmax' },
      word_dropout: 0,
    },
    regularizers: {},
    data_loader: { batch_size: 16, unlabeled_batch_size: 16 },
    trainer: {
      optimizer: { type: 'adam', lr: 0.002, weight_decay: 0.01 },
      learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.1 },
      grad_norm: 1,
      num_epochs: 15,
      patience: null,
    },
  },
}
