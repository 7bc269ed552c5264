// The paper's slot-filling model (k = 9, semi-supervised) on the sample cooking corpus.
// The schedule and the radii are sized for its 500 labelled sentences.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + {
  regularizers: {
    seqvat: { type: 'seqvat', k: 9, word_radius: 4, character_radius: 2, weight: 0.6, start_step: 40 },
  },
  data_loader: { batch_size: 16, unlabeled_batch_size: 16 },
  trainer+: { optimizer+: { lr: 0.002 }, num_epochs: 6 },
}
