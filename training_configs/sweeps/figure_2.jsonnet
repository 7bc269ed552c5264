// The SeqVAT paper's Figure 2: score against k without raw text, with the exact KL as its limit.
// The radii were chosen on SNIPS's dev set.
local as_published = import 'as_published.libsonnet';
local seqvat = import 'seqvat/base.libsonnet';
local tasks = import 'tasks.libsonnet';

{
  title: 'Score against k',
  config: seqvat.paper_small { regularizers: { loss: { type: 'seqvat', target: 'same', word_radius: 5, character_radius: 2.5 } } } + as_published,
  datasets: { snips: tasks.paths('snips') { unlabeled_data_path: null } },
  methods: [
    { name: 'Baseline', patch: { 'regularizers.loss': null } },
    { name: 'k best', vary: { 'regularizers.loss.k': [1, 3, 5, 9] } },
    { name: 'Exact KL', patch: { 'regularizers.loss.divergence': 'exact' } },
  ],
  seeds: [0, 1, 2],
}
