// What each part of the few-label recipe is worth, and what two more would add, on split 0.
local tasks = import 'tasks.libsonnet';

local no_teacher = { 'regularizers.mean_teacher': null };
local cvt = { 'regularizers.cvt': { type: 'cvt', hidden_size: 64, start_step: 200, ramp_up_steps: 100 } };
local seqvat(apply_to) = {
  'regularizers.seqvat': {
    type: 'seqvat',
    divergence: 'exact',
    scale_with_length: true,
    word_radius: 1,
    character_radius: 0.5,
    apply_to: apply_to,
  },
};

{
  title: 'The parts of few_label.jsonnet',
  config: import '../few_label.jsonnet',
  datasets: { [task]: tasks.paths(task) for task in ['snips', 'massive', 'restaurant', 'conll2003'] },
  methods: [
    { name: 'learned vectors', patch: no_teacher { 'model.embedders.words': { type: 'word', dim: 128 }, unlabeled_data_path: null } },
    { name: 'pool vectors', patch: no_teacher },
    { name: 'pool vectors, SeqVAT', patch: no_teacher + seqvat('both') },
    { name: 'recipe' },
    { name: 'recipe, SeqVAT', patch: seqvat('labeled') },
    { name: 'recipe, CVT', patch: cvt },
  ],
  baseline: 'recipe',
  seeds: [0],
}
