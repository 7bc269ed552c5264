// Does SeqVAT add to the few-label recipe? On the tuning split, whose "test" is more of the training set.
local tasks = import 'tasks.libsonnet';

{
  title: 'SeqVAT in few_label.jsonnet',
  config: import '../few_label.jsonnet',
  datasets: { [task]: tasks.paths(task, 'tuning') for task in ['snips', 'massive', 'restaurant'] },
  methods: [{ name: 'without', patch: { 'regularizers.seqvat': null } }, { name: 'with SeqVAT' }],
  seeds: [0, 1, 2],
}
