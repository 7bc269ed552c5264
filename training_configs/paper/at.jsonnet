// Adversarial training (section 3.2), which needs tags and so reads no raw text.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + {
  unlabeled_data_path: null,
  regularizers: { at: seqvat.paper_perturbation { type: 'at' } },
}
