// The local classifier that every energy is compared with. Give it data with --train, --dev and --test.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.energy_paper + { unlabeled_data_path: null }
