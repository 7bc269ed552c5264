// A matrix for each distance up to the order.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.high_order_energy({ skip_chain: { type: 'skip_chain', order: 3 } })
