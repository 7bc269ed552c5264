// A linear chain trained by its likelihood, on Twitter parts of speech.
local as_published = import 'as_published.libsonnet';
local corpora = import '../corpora.libsonnet';
local decoders = (import 'energies.libsonnet').by_likelihood;

{
  title: 'A likelihood energy on Twitter parts of speech',
  config: (import '../energy/local.jsonnet') + as_published,
  datasets: { twitter: corpora.twitter },
  methods: [decoders['local'], decoders.linear_chain],
  seeds: [0, 1, 2],
}
