// For thousands of labelled sentences and much raw text. Its settings are in seqvat/library/many_labels.libsonnet.
(import 'seqvat/base.libsonnet').sample_data + import 'seqvat/many_labels.libsonnet'
