// For thousands of labelled sentences and much raw text, with no download: the few-label recipe at a larger size.
(import 'few_label.libsonnet') + {
  vocabulary: { max_raw_words: 80000, scheme: 'BIOES' },
  model+: {
    embedders+: {
      words+: { dim: 192, max_words_counted: 10000000, neighbour_share: 0 },
      characters+: { filters: [0, 32, 48, 32] },
    },
    encoder+: { hidden_size: 160, dropout: 0.25 },
    word_dropout: 0.15,
  },
  regularizers+: {
    mean_teacher+: { energy: null, hide_words: 0.3, weight: 0.5, start_step: 1000, ramp_up_steps: 500 },
    cvt+: { hide_words: 0.3, weight: 0.5, start_step: 1000, ramp_up_steps: 500 },
    // These two and the energy make up for a lack of labels, and would take half as long again.
    seqvat: null,
    swap_spans: null,
  },
  augmentations: { case: { type: 'case', rate: 0.3 } },  // with so many labels, that costs cased text little
  data_loader: { batch_size: 32, unlabeled_batch_size: 16 },
  trainer+: {
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.02, final: 0.1 },
    moving_average: 0.995,
    min_steps: 5000,
    validation_interval: 1000,
  },
}
