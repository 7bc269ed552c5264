// The few-label recipe with the states of a frozen English encoder beside the pool vectors.
// For another language: -o '{"model.embedders.transformer.model_name": "FacebookAI/xlm-roberta-base"}'
local few_label = import 'few_label.libsonnet';

few_label {
  model+: {
    embedders+: {
      // On documents, the context is worth a point or so.
      transformer: { type: 'frozen_transformer', model_name: 'distilbert/distilbert-base-uncased', context: 64, int8: true },
    },
  },
  augmentations+: { typos: null },  // each sentence with a new typo would have to pass through the encoder
  // No cross-view training: over a transformer its views are not blind.
  regularizers: { mean_teacher: few_label.regularizers.mean_teacher },
}
