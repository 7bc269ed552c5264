// The few-label recipe with a pretrained encoder that is trained too. It is the most accurate, and wants a GPU.
local few_label = import 'few_label.libsonnet';

local schedule = { start_step: 100, ramp_up_steps: 50 };

few_label {
  model+: {
    embedders+: {
      transformer: { type: 'pretrained_transformer', model_name: 'auto', lr: 6e-5, trainable_table: false, context: 64, int8: true },
    },
    word_dropout: 0.1,
  },
  // No cross-view training: over a transformer its views are not blind.
  regularizers: {
    mean_teacher: few_label.regularizers.mean_teacher + schedule + { hide_words: 0.25, energy+: { refit_every: 100 } },
    seqvat: few_label.regularizers.seqvat + schedule + { hide_words: 0.25 },
    swap_spans: few_label.regularizers.swap_spans + schedule,
  },
  data_loader: { batch_size: 8, unlabeled_batch_size: 16 },
  trainer+: {
    optimizer+: { lr: 0.003 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.05, final: 0.3 },
    moving_average: 0.98,
    min_steps: 500,
    min_epochs: 5,
  },
}
