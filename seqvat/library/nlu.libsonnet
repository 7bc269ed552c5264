// Intents and slots from one model: the few-label recipe, with a head for the sentence label `intent`.
(import 'few_label.libsonnet') + {
  model+: { heads+: { intent: { type: 'sentence_label' } } },
}
