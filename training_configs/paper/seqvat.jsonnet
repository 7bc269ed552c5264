// SeqVAT (section 3.4). The paper takes k = 3 for news and k = 9 for slot filling.
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + {
  regularizers: { seqvat: seqvat.paper_perturbation { type: 'seqvat', k: 3 } },
}
