// Plain fine-tuning of the encoder that few_label_transformer leaves frozen, on split 0.
local seqvat = import 'seqvat/base.libsonnet';

(import 'few_label_static.jsonnet') + {
  title: 'Fine-tuning DistilBERT',
  config: seqvat.fine_tuning('distilbert/distilbert-base-uncased'),
  methods: [{ name: 'fine-tuning', patch: { unlabeled_data_path: null } }],
}
