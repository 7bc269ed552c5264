// The small few-label model, taught over the raw text by a larger one that was trained into ./teacher.
// For a teacher elsewhere: -o '{"regularizers.distillation.teacher_path": "path/to/model.tar.gz"}'
(import 'few_label.jsonnet') + {
  regularizers: {
    distillation: { type: 'distillation', teacher_path: 'teacher', apply_to: 'unlabeled', hide_words: 0.2 },
  },
}
