// Token-level VAT (section 3.3).
local seqvat = import 'seqvat/base.libsonnet';

seqvat.sample_data + seqvat.paper + {
  regularizers: { vat: seqvat.paper_perturbation { type: 'vat' } },
}
