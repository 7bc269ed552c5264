// The few-label recipe with the input table of an English encoder beside the pool vectors. The encoder is never run.
// For another language: -o '{"model.embedders.static.model_name": "FacebookAI/xlm-roberta-base"}'
(import 'few_label.libsonnet') + {
  model+: {
    embedders+: {
      static: { type: 'static_vectors', model_name: 'sentence-transformers/all-MiniLM-L6-v2' },
    },
  },
  regularizers+: { seqvat: null },  // its radius is not tuned for these vectors
}
