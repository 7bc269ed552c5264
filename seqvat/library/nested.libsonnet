// Spans within spans: the few-label recipe, with a further CRF for each layer below the outer one.
// A layer that the training data lacks is left out of the model, and costs nothing.
(import 'few_label.libsonnet') + {
  model+: { heads+: { ['layer_%d' % depth]: { type: 'inner_spans', depth: depth } for depth in std.range(1, 5) } },
}
