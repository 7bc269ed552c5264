// A skip-chain energy over two copies of BERT: one for the networks and one for the energy.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.fine_tuning('google-bert/bert-base-cased')
+ seqvat.high_order_energy({ skip_chain: { type: 'skip_chain', order: 3 } })
+ { unlabeled_data_path: null }
