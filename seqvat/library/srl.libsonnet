// Semantic roles. A record is a sentence and one of its predicates, which the column `predicate` marks.
{
  segmenter: 'whole',  // a part without the predicate would mean nothing
  model: {
    embedders: {
      words: { type: 'word', dim: 64 },
      characters: { type: 'character_cnn', dim: 16, filters: [0, 0, 32], start_by_kind: true },
      predicate: { type: 'column', column: 'predicate', dim: 32 },
    },
    // Roles depend on syntax, which takes depth.
    encoder: { type: 'lstm', hidden_size: 112, num_layers: 3, dropout: 0.15 },
    decoder: { type: 'crf' },
    word_dropout: 0.1,
  },
  augmentations: { accents: { type: 'accents', rate: 0.1 }, case: { type: 'case', rate: 0.1 } },
  data_loader: { batch_size: 32 },
  trainer: {
    optimizer: { type: 'adam', lr: 0.004 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.03, final: 0.05 },
    num_epochs: null,
    min_steps: 1500,
    min_epochs: 12,
    patience: null,
    validation_metric: 'srl_f1',
  },
}
