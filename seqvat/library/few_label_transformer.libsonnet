// The few-label recipe with the states of a frozen pretrained encoder beside the pool vectors.
local few_label = import 'few_label.libsonnet';

few_label {
  model+: {
    embedders+: {
      words+: { neighbour_share: 0 },
      // On documents, the context is worth a point or so.
      transformer: { type: 'frozen_transformer', model_name: 'auto', context: 64, int8: true },
    },
  },
  augmentations+: { typos: null },  // each sentence with a new typo would have to pass through the encoder
  // No cross-view training: over a transformer its views are not blind.
  regularizers: { mean_teacher: few_label.regularizers.mean_teacher { energy: null } },
}
