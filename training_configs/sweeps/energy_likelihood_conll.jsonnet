// Energies trained by their likelihood, on all of CoNLL-2003: does a high-order term add to an exact chain?
local decoders = (import 'energies.libsonnet').by_likelihood;

local chain = decoders.linear_chain.patch['model.decoder'];
local with_skips = chain { terms+: (import '../energy/skip_chain.jsonnet').model.decoder.terms };

(import 'energy_conll.jsonnet') + {
  title: 'Likelihood energies on CoNLL-2003',
  methods: [
    decoders['local'],
    decoders.linear_chain,
    { name: 'linear chain and skip-chain', patch: { 'model.decoder': with_skips } },
  ],
}
