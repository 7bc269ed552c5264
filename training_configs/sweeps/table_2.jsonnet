// The 14 rows of the SeqVAT paper's Table 2, with a small model. † marks the rows that use raw text.
local seqvat = import 'seqvat/base.libsonnet';
local tasks = import 'tasks.libsonnet';

local radii = { word_radius: 4, character_radius: 2 };
local late = { start_step: 200, ramp_up_steps: 200 };
local losses = {
  AT: radii { type: 'at' },
  VAT: radii { type: 'vat' },
  SeqVAT: radii { type: 'seqvat', k: 9 },
  CVT: late { type: 'cvt' },
  ST: { type: 'self_training' },
  EM: late { type: 'entropy', weight: 0.3 },
};

local row(name, suffix, patch) = {
  name: name + suffix,
  patch: patch + (if name in losses then { regularizers: { [losses[name].type]: losses[name] } } else {}),
};
local supervised = { unlabeled_data_path: null };

{
  title: 'Table 2 of Chen et al. (2020)',
  config: seqvat.paper {
    model+: {
      embedders+: { words+: { dim: 64 }, characters+: { dim: 24, filters: [0, 16, 32] } },
      encoder+: { hidden_size: 96, num_layers: 1, dropout: 0.3 },
    },
    data_loader: { batch_size: 16, unlabeled_batch_size: 32 },
    trainer: { optimizer: { lr: 0.002 }, num_epochs: null, max_steps: 1600, validation_interval: 100, patience: null },
  },
  datasets: { [task]: tasks.paths(task) for task in ['snips', 'conll2003'] },
  methods:
    [row(name, ' w/o CRF', supervised { 'model.decoder': 'softmax' }) for name in ['Baseline', 'AT', 'VAT', 'CVT']]
    + [row(name, '', supervised) for name in ['Baseline', 'AT', 'VAT', 'CVT', 'SeqVAT']]
    + [row(name, ' †', {}) for name in ['ST', 'EM', 'VAT', 'CVT', 'SeqVAT']],
  baseline: 'Baseline',
  seeds: [0, 1, 2],
}
