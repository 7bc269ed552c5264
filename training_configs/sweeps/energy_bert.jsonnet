// The energy paper's BERT comparison, on few-label CoNLL-2003 and with the six-layer DistilBERT.
local as_published = import 'as_published.libsonnet';
local decoders = (import 'energies.libsonnet').by_game;
local seqvat = import 'seqvat/base.libsonnet';
local tasks = import 'tasks.libsonnet';

{
  title: 'Energies over DistilBERT',
  config: seqvat.fine_tuning('distilbert/distilbert-base-uncased') + {
    trainer+: { num_epochs: 8, validation_interval: 38 },
  } + as_published,
  datasets: { conll2003: tasks.paths('conll2003') + { unlabeled_data_path: null } },
  methods: [decoders[name] for name in ['local', 'crf', 'linear_chain', 'skip_chain']],
  seeds: [0],
}
