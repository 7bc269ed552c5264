// The SeqVAT paper's two public corpora, with no pretrained model. $POOL is the raw text; docs/reproduction.md says how it is made.
local corpora = import '../corpora.libsonnet';

local raw = { unlabeled_data_path: std.extVar('POOL') };

{
  title: 'many_labels.jsonnet',
  config: import '../many_labels.jsonnet',
  datasets: { conll2000: corpora.conll2000 + raw, conll2003: corpora.conll2003 + raw },
  methods: [{ name: 'many_labels' }],
  seeds: [0],
}
