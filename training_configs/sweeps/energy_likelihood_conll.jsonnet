// A linear chain trained by its likelihood, on all of CoNLL-2003.
local decoders = (import 'energies.libsonnet').by_likelihood;

(import 'energy_conll.jsonnet') + {
  title: 'A likelihood energy on CoNLL-2003',
  methods: [decoders['local'], decoders.linear_chain],
}
