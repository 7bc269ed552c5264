// For the paper's Cook domain.
(import 'domain.libsonnet').massive({ scenario: 'cooking' })
