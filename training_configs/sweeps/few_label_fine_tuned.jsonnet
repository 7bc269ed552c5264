// The recipe with a transformer that is trained too, on split 0.
(import 'few_label_static.jsonnet') + {
  title: 'few_label_fine_tuned.jsonnet',
  config: import '../few_label_fine_tuned.jsonnet',
  methods: [{ name: 'few_label_fine_tuned', patch: { 'trainer.precision': 'bf16' } }],
}
