// The SeqVAT paper's full model on all of CoNLL-2003, with static vectors in place of random ones.
// $POOL is the raw text; benchmarks/README.md says how it is made.
local as_published = import 'as_published.libsonnet';
local corpora = import '../corpora.libsonnet';

local static_vectors = {
  model+: { embedders+: { words: { type: 'static_vectors', model_name: 'FacebookAI/roberta-base' } } },
  vocabulary+: { max_raw_words: 0 },
};
// A higher rate that falls to zero, since a CPU has time for few epochs.
local short = {
  data_loader: { batch_size: 32, unlabeled_batch_size: 32 },
  trainer+: { optimizer+: { lr: 0.002 }, learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.05 }, num_epochs: 2 },
};
local with_radius(radius) = {
  unlabeled_data_path: std.extVar('POOL'),
  'regularizers.seqvat': { word_radius: radius, character_radius: radius / 2 },
};
local supervised = { 'regularizers.seqvat': null };

{
  title: 'The model of Chen et al. (2020)',
  config: (import '../paper/seqvat.jsonnet') + as_published + static_vectors + short,
  datasets: { conll2003: corpora.conll2003 },
  methods: [
    { name: 'Baseline', patch: supervised },
    { name: 'SeqVAT †', patch: with_radius(5) },  // as in table_2.jsonnet
    { name: "SeqVAT †, the paper's radius", patch: with_radius(0.4) },
    { name: 'Baseline, 10 epochs', patch: supervised { 'trainer.num_epochs': 10 } },
  ],
  seeds: [0],
}
