// Spans and the relations between them: the few-label recipe, with a head for pairs of spans.
(import 'few_label.libsonnet') + {
  model+: { heads+: { relations: { type: 'relations' } } },
}
