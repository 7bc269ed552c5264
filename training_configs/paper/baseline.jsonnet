// The CNN-LSTM-CRF of Chen et al. (2020). Give it data with --train, --dev, --test and --unlabeled.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + { unlabeled_data_path: null }
