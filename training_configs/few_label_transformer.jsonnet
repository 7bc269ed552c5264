// The recipe with a frozen transformer, on the sample data. Its settings are in seqvat/library/few_label_transformer.libsonnet.
(import 'seqvat/base.libsonnet').sample_data + (import 'seqvat/few_label_transformer.libsonnet')
