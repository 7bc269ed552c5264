// Every energy, the local classifier and a CRF on Twitter parts of speech.
local as_published = import 'as_published.libsonnet';
local corpora = import '../corpora.libsonnet';
local decoders = (import 'energies.libsonnet').by_game;

{
  title: 'Energies on Twitter parts of speech',
  config: (import '../energy/local.jsonnet') + as_published,
  datasets: { twitter: corpora.twitter },
  methods: [
    decoders[name]
    for name in ['local', 'crf', 'linear_chain', 'skip_chain', 'vkp', 'cnn', 'tlm', 'self_attention', 'fully_connected']
  ],
  seeds: [0, 1, 2],
}
