// The recipe with a frozen transformer, on split 0.
(import 'few_label_static.jsonnet') + {
  title: 'few_label_transformer.jsonnet',
  config: import '../few_label_transformer.jsonnet',
  methods: [{ name: 'few_label_transformer' }],
}
