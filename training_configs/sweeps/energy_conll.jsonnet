// Energies on CoNLL-2003. VKP is the high-order term that is best on Twitter's dev set.
local as_published = import 'as_published.libsonnet';
local corpora = import '../corpora.libsonnet';
local decoders = (import 'energies.libsonnet').by_game;

{
  title: 'Energies on CoNLL-2003',
  config: (import '../energy/local.jsonnet') + { data_loader: { batch_size: 32 }, trainer+: { num_epochs: 12 } } + as_published,
  datasets: { conll2003: corpora.conll2003 },
  methods: [decoders[name] for name in ['local', 'linear_chain', 'skip_chain', 'vkp']],
  seeds: [0],
}
