// The few-label recipe with the input table of a pretrained encoder beside the pool vectors. The encoder is never run.
(import 'few_label.libsonnet') + {
  model+: {
    embedders+: {
      static: { type: 'static_vectors', model_name: 'auto' },
    },
  },
}
