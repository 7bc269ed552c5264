// Cross-view training. The paper gives no settings for it.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + {
  regularizers: { cvt: { type: 'cvt', weight: 0.6, ramp_up_steps: 200 } },
}
