// Entropy minimisation. Begun at once, it would settle on tagging everything O.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + {
  regularizers: { entropy: { type: 'entropy', weight: 0.1, start_step: 200, ramp_up_steps: 200 } },
}
