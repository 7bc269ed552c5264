// A pretrained encoder with a CRF on the SeqVAT paper's two public corpora.
local corpora = import 'corpora.libsonnet';
local seqvat = import 'seqvat/base.libsonnet';

{
  title: 'RoBERTa with a CRF',
  config: seqvat.fine_tuning('FacebookAI/roberta-base') + {
    model+: { embedders+: { transformer+: { lr: 5e-5 } }, decoder: { type: 'crf' } },
    data_loader: { batch_size: 32 },
    trainer+: { num_epochs: 3 },
  },
  datasets: { conll2000: corpora.conll2000, conll2003: corpora.conll2003 },
  methods: [{ name: 'RoBERTa, CRF' }],
  seeds: [0],
}
