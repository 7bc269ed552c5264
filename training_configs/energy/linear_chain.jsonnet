// The score of a CRF. It alone can be minimised exactly.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.likelihood_energy({ linear_chain: { type: 'linear_chain' } })
