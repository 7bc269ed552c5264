// One recipe for a few hundred labelled sentences and some raw text, in any language, with no download.
{
  segmenter: 'sentences',
  model: {
    embedders: {
      words: { type: 'pool_vectors', dim: 128 },  // the largest gain from raw text; training them further does harm
      characters: { type: 'character_cnn', dim: 24, filters: [0, 16, 32], start_by_kind: true },
    },
    encoder: { type: 'lstm', hidden_size: 96, num_layers: 1, dropout: 0.3 },
    decoder: { type: 'crf' },
    word_dropout: 0.2,
  },
  regularizers: {
    // The next largest. Hiding fewer words, or a greater weight, scores less on dev.
    mean_teacher: { type: 'mean_teacher', hide_words: 0.5, start_step: 200, ramp_up_steps: 100 },
    // Reads the mean teacher's two passes, and so needs none of its own.
    cvt: { type: 'cvt', hidden_size: 64, learn_from_average: true, hide_words: 0.5, start_step: 200, ramp_up_steps: 100 },
    // The teacher has the raw text, so SeqVAT takes the labelled sentences. Leaving the characters alone, and three steps in
    // four, makes it cheap.
    seqvat: {
      type: 'seqvat',
      divergence: 'exact',
      apply_to: 'labeled',
      word_radius: 1,
      character_radius: 0,
      scale_with_length: true,
      every: 4,
      weight: 1.2,
      start_step: 200,
      ramp_up_steps: 100,
    },
  },
  // A higher rate of `case` costs cased text more than it gains on the rest.
  augmentations: { case: { type: 'case', rate: 0.15 }, typos: { type: 'typos', rate: 0.2 } },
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
