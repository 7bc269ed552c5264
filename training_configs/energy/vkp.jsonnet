// A weight for every run of three tags.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.high_order_energy({ vkp: { type: 'vkp', order: 2 } })
