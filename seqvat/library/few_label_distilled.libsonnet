// Trains few_label_fine_tuned first, and then a model as small and fast as few_label that imitates it on the raw text.
local few_label = import 'few_label.libsonnet';

few_label {
  regularizers: {
    distillation: {
      type: 'distillation',
      teacher_config: import 'few_label_fine_tuned.libsonnet',
      apply_to: 'unlabeled',
      hide_words: 0.2,
    },
  },
}
