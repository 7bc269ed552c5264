// The few-label recipe with the states of a frozen English encoder beside the pool vectors.
// For another language: -o '{"model.embedders.transformer.model_name": "FacebookAI/xlm-roberta-base"}'
local seqvat = import 'seqvat/base.libsonnet';

(import 'few_label.jsonnet') + {
  model+: {
    embedders+: { transformer: { type: 'frozen_transformer', model_name: 'distilbert/distilbert-base-uncased' } },
  },
  // No cross-view training: over a transformer its views are not blind.
  regularizers: { mean_teacher: seqvat.few_label.regularizers.mean_teacher },
}
