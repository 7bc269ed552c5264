// The recipe on all of CoNLL-2003. benchmarks/README.md says how $POOL, the raw text, is made.
local corpora = import '../corpora.libsonnet';

{
  title: 'many_labels.jsonnet',
  config: import '../many_labels.jsonnet',
  datasets: { conll2003: corpora.conll2003 { unlabeled_data_path: std.extVar('POOL') } },
  methods: [{ name: 'many_labels' }],
  seeds: [0],
}
