// The relations recipe with the static vectors of few_label_static.
(import 'relations.libsonnet') + { model+: { embedders: (import 'few_label_static.libsonnet').model.embedders } }
