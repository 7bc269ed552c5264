// A low-rank term for every pair of words.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.high_order_energy({ fully_connected: { type: 'fully_connected', rank: 20 } })
