// For few labels: a linear-chain energy teaches its network on raw text, and the network then tags alone.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper_small + seqvat.likelihood_energy({ linear_chain: { type: 'linear_chain' } }) + {
  model+: { decoder+: { inference: 'network' } },
  regularizers: { teacher: { type: 'energy_teacher', start_step: 300, ramp_up_steps: 100 } },
  trainer+: { moving_average: 0.99 },
}
