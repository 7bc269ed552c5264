// What do SeqVAT and the energy add to the few-label recipe? On the tuning split, whose "test" is more of the training set.
local tasks = import 'tasks.libsonnet';

{
  title: 'The parts of few_label.jsonnet',
  config: import '../few_label.jsonnet',
  datasets: { [task]: tasks.paths(task, 'tuning') for task in ['snips', 'massive', 'restaurant'] },
  methods: [
    { name: 'few_label' },
    { name: 'without SeqVAT', patch: { 'regularizers.seqvat': null } },
    { name: 'without the energy', patch: { 'regularizers.mean_teacher.energy': null } },
    // A chain can state the two terms that are left.
    { name: 'only biases', patch: { 'regularizers.mean_teacher.energy.terms': { repeats: null, order: null, pairs: null } } },
  ],
  seeds: [0, 1, 2],
}
