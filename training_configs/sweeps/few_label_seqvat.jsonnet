// Does SeqVAT add to the few-label recipe? On the tuning split, whose "test" is more of the training set.
local tasks = import 'tasks.libsonnet';

local without = { 'regularizers.seqvat': null };
local no_raw_text = { unlabeled_data_path: null };

{
  title: 'SeqVAT in few_label.jsonnet',
  config: import '../few_label.jsonnet',
  datasets: { [task]: tasks.paths(task, 'tuning') for task in ['snips', 'massive', 'restaurant'] },
  methods: [
    { name: 'without', patch: without },
    { name: 'with SeqVAT' },
    { name: 'with SeqVAT in every step', patch: { 'regularizers.seqvat': { every: 1, weight: 1 } } },
    { name: 'no raw text, without', patch: no_raw_text + without },
    { name: 'no raw text, with SeqVAT', patch: no_raw_text },
  ],
  seeds: [0, 1],
}
