// For the paper's Booking domain.
(import 'domain.libsonnet').massive({ scenario: ['transport', 'takeaway'] })
