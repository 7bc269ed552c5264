// What each part of the few-label recipe is worth, on split 0.
local tasks = import 'tasks.libsonnet';

local no_teacher = { 'regularizers.mean_teacher': null };
local seqvat = {
  'regularizers.seqvat': { type: 'seqvat', divergence: 'exact', scale_with_length: true, word_radius: 1, character_radius: 0.5 },
};

{
  title: 'The parts of few_label.jsonnet',
  config: import '../few_label.jsonnet',
  datasets: { [task]: tasks.paths(task) for task in tasks.names },
  methods: [
    { name: 'learned vectors', patch: no_teacher { 'model.embedders.words': { type: 'word', dim: 128 }, unlabeled_data_path: null } },
    { name: 'pool vectors', patch: no_teacher },
    { name: 'pool vectors, SeqVAT', patch: no_teacher + seqvat },
    { name: 'pool vectors, mean teacher' },
    { name: 'pool vectors, mean teacher, SeqVAT', patch: seqvat },
  ],
  baseline: 'pool vectors',
  seeds: [0],
}
