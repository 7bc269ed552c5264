// The few-label recipe with a pretrained English encoder beside the pool vectors.
// For another language: -o '{"model.embedders.transformer.model_name": "FacebookAI/xlm-roberta-base"}'
(import 'few_label.jsonnet') + {
  model+: {
    embedders+: {
      transformer: { type: 'pretrained_transformer', model_name: 'distilbert/distilbert-base-uncased', lr: 5e-5 },
    },
  },
  regularizers+: { mean_teacher+: { hide_words: 0.2, start_step: 150 } },
  data_loader: { batch_size: 8, unlabeled_batch_size: 16 },
  trainer+: {
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.05, final: 0.1 },
    moving_average: 0.98,
    min_steps: 600,
    min_epochs: 4,
    validation_interval: 100,
  },
}
