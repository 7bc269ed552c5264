// The recipe for semantic roles, with the static vectors of few_label_static.
(import 'srl.libsonnet') + { model+: { embedders+: { static: { type: 'static_vectors', model_name: 'auto' } } } }
