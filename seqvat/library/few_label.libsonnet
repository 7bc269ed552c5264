// One recipe for a few hundred labelled sentences and some raw text, in any language, with no download.
{
  segmenter: 'sentences',
  model: {
    embedders: {
      // The largest gain from raw text; training them further does harm.
      words: { type: 'pool_vectors', dim: 128, neighbour_share: 0.5 },
      characters: { type: 'character_cnn', dim: 24, filters: [0, 16, 32], start_by_kind: true },
    },
    encoder: { type: 'lstm', hidden_size: 96, num_layers: 1, dropout: 0.3 },
    decoder: { type: 'crf' },
    word_dropout: 0.2,
  },
  regularizers: {
    // The next largest. Hiding fewer words, or a greater weight, scores less on dev.
    mean_teacher: {
      type: 'mean_teacher',
      hide_words: 0.5,
      energy: { terms: { count: 'span_count', rarity: 'type_rarity', repeats: 'type_repeats', order: 'type_order', pairs: 'type_pairs' } },
      start_step: 200,
      ramp_up_steps: 100,
    },
    // Reads the mean teacher's two passes, and so needs none of its own.
    cvt: { type: 'cvt', hidden_size: 64, learn_from_average: true, hide_words: 0.5, start_step: 200, ramp_up_steps: 100 },
    seqvat: {
      type: 'seqvat',
      perturbation: 'words',
      hide_words: 0.5,
      target: 'average',
      divergence: 'exact',
      apply_to: 'unlabeled',
      weight: 0.2,
      start_step: 200,
      ramp_up_steps: 100,
    },
    swap_spans: { type: 'swap_spans', start_step: 200, ramp_up_steps: 100 },
  },
  augmentations: {
    accents: { type: 'accents', rate: 0.1 },
    // A higher rate costs cased text more than it gains on the rest.
    case: { type: 'case', rate: 0.21 },
    punctuation: { type: 'punctuation', rate: 0.1 },
    typos: { type: 'typos', rate: 0.2 },
  },
  data_loader: { batch_size: 16, unlabeled_batch_size: 32 },
  trainer: {
    optimizer: { type: 'adam', lr: 0.004 },
    moving_average: 0.99,
    num_epochs: null,
    min_steps: 2000,
    min_epochs: 10,
    validation_interval: 250,
    patience: null,
    calibrate: true,
    fit_consistency: true,
  },
}
