// Filters over windows of three labels.
local seqvat = import 'seqvat/base.libsonnet';

(import 'local.jsonnet') + seqvat.likelihood_energy({ cnn: { type: 'cnn', order: 2 } })
