// For the paper's Assist domain.
(import 'domain.libsonnet').massive({ scenario: 'calendar' })
