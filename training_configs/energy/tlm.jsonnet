// A language model over tags.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.energy({ tlm: { type: 'tlm' } })
