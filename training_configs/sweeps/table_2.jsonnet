// The 14 rows of the SeqVAT paper's Table 2, with a small model. † marks the use of raw text.
// Every row has two settings to choose between on dev.
local as_published = import 'as_published.libsonnet';
local seqvat = import 'seqvat/base.libsonnet';
local tasks = import 'tasks.libsonnet';

local radii = [{ word_radius: radius, character_radius: radius / 2 } for radius in [5, 10]];
local late = { start_step: 200, ramp_up_steps: 200 };
local loss(settings, choices) = {
  patch: { regularizers: { loss: settings } },
  tune: { 'regularizers.loss': choices },
};
local losses = {
  Baseline: { patch: {}, tune: { 'model.encoder.dropout': [0.3, 0.5] } },
  AT: loss({ type: 'at' }, radii),
  VAT: loss({ type: 'vat' }, radii),
  SeqVAT: loss({ type: 'seqvat', k: 9 }, radii),
  CVT: loss(late { type: 'cvt' }, [{ weight: 0.3 }, { weight: 1 }]),
  ST: loss({ type: 'self_training' }, [{ threshold: 0 }, { threshold: 0.5 }]),
  EM: loss(late { type: 'entropy' }, [{ weight: 0.03 }, { weight: 0.3 }]),
};

local row(name, suffix, patch) = losses[name] { name: name + suffix, patch+: patch };
local supervised = { unlabeled_data_path: null };

{
  title: 'Table 2 of Chen et al. (2020)',
  config: seqvat.paper_small + as_published,
  datasets: { [task]: tasks.paths(task) for task in ['snips', 'conll2003'] },
  methods:
    [row(name, ' w/o CRF', supervised { 'model.decoder': 'softmax' }) for name in ['Baseline', 'AT', 'VAT', 'CVT']]
    + [row(name, '', supervised) for name in ['Baseline', 'AT', 'VAT', 'CVT', 'SeqVAT']]
    + [row(name, ' †', {}) for name in ['ST', 'EM', 'VAT', 'CVT', 'SeqVAT']],
  baseline: 'Baseline',
  seeds: [0, 1, 2],
}
