// The SeqVAT paper's two public corpora, with no pretrained model. docs/reproduction.md says how $POOL, the raw text, is made.
local corpora = import '../corpora.libsonnet';
local seqvat = import 'seqvat/base.libsonnet';

local raw = { unlabeled_data_path: std.extVar('POOL') };

{
  title: 'many_labels.jsonnet',
  config: import '../many_labels.jsonnet',
  datasets: { conll2000: corpora.conll2000 + raw, conll2003: corpora.conll2003 + raw },
  methods: [
    { name: 'without SeqVAT', patch: { 'regularizers.seqvat': null } },
    { name: 'with SeqVAT', patch: { 'regularizers.seqvat': seqvat.few_label.regularizers.seqvat } },
  ],
  seeds: [0],
}
