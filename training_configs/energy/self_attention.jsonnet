// Attention among nearby labels.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.high_order_energy({ self_attention: { type: 'self_attention', order: 5 } })
