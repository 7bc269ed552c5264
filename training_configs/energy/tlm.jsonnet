// A language model over tags.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.likelihood_energy({ tlm: { type: 'tlm' } })
