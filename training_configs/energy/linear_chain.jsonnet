// The score of a CRF.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.likelihood_energy({ linear_chain: { type: 'linear_chain' } })
