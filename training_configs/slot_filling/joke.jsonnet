// For the paper's Joke domain.
(import 'domain.libsonnet').massive({ intent: 'general_joke' })
