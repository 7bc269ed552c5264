// Energies trained by their likelihood, on Twitter parts of speech.
local as_published = import 'as_published.libsonnet';
local corpora = import '../corpora.libsonnet';
local decoders = (import 'energies.libsonnet').by_likelihood;

local seqvat = { type: 'seqvat', opponent: 'energy', divergence: 'exact', word_radius: 5, character_radius: 2.5 };

{
  title: 'Likelihood energies on Twitter parts of speech',
  config: (import '../energy/local.jsonnet') + as_published,
  datasets: { twitter: corpora.twitter },
  methods: [decoders[name] for name in ['local', 'linear_chain', 'skip_chain', 'cnn', 'fully_connected']] + [
    decoders.linear_chain { name: 'linear chain, SeqVAT', patch+: { 'regularizers.seqvat': seqvat } },
  ],
  seeds: [0, 1, 2],
}
