// Filters over windows of three labels.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.high_order_energy({ cnn: { type: 'cnn', order: 2 } })
