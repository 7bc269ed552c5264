// The score of a CRF, with a network in place of Viterbi.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.energy({ linear_chain: { type: 'linear_chain' } })
