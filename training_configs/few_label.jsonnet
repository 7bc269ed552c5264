// The recommended recipe: word vectors from your own raw text, a mean teacher, cross-view training and SeqVAT.
// Give it data with --train, --dev, --test and --unlabeled. Its settings are in seqvat/library/few_label.libsonnet.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.few_label
