// The SeqVAT paper's Figure 2: score against k, with the exact KL as its limit.
local seqvat = import 'seqvat/base.libsonnet';
local tasks = import 'tasks.libsonnet';

{
  title: 'Score against k',
  config: seqvat.paper_small { regularizers: { loss: { type: 'seqvat', word_radius: 5, character_radius: 2.5 } } },
  datasets: { snips: tasks.paths('snips') },
  methods: [
    { name: 'k best', vary: { 'regularizers.loss.k': [1, 3, 5, 9] } },
    { name: 'exact', patch: { 'regularizers.loss.divergence': 'exact' } },
  ],
  baseline: 'exact',
  seeds: [0, 1, 2],
}
