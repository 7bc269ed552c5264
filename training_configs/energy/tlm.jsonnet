// A language model over tags.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.high_order_energy({ tlm: { type: 'tlm' } })
