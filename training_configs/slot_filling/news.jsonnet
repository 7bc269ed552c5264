// For the paper's News domain.
(import 'domain.libsonnet').massive({ scenario: 'news' })
