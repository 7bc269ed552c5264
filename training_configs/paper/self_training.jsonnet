// Self-training, whose teacher is trained first. The paper gives no settings for it.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + {
  regularizers: { self_training: { type: 'self_training', weight: 0.6, threshold: 0.5 } },
}
