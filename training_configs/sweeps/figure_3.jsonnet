// The SeqVAT paper's Figure 3: score against the amount of raw text.
// The settings were chosen on SNIPS's dev set.
local as_published = import 'as_published.libsonnet';
local seqvat = import 'seqvat/base.libsonnet';
local tasks = import 'tasks.libsonnet';

{
  title: 'Score against the amount of raw text',
  config: seqvat.paper_small + as_published,
  datasets: { snips: tasks.paths('snips') },
  methods: [
    { name: 'CVT', patch: { 'regularizers.loss': { type: 'cvt', start_step: 200, ramp_up_steps: 200 } } },
    { name: 'SeqVAT', patch: { 'regularizers.loss': { type: 'seqvat', target: 'same', k: 9, word_radius: 5, character_radius: 2.5 } } },
  ],
  unlabeled: [0, 500, 2500, null],
  seeds: [0, 1, 2],
}
