// The most accurate recipe, on the sample data. Its settings are in seqvat/library/few_label_fine_tuned.libsonnet.
(import 'seqvat/base.libsonnet').sample_data + (import 'seqvat/few_label_fine_tuned.libsonnet')
