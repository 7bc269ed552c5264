// A network that an energy teaches on raw text, against a local classifier and a CRF. 300 labels.
local as_published = import 'as_published.libsonnet';
local tasks = import 'tasks.libsonnet';

local supervised = { unlabeled_data_path: null, 'regularizers.teacher': null };

{
  title: 'An energy as a teacher on raw text',
  config: (import '../energy/raw_text.jsonnet') + as_published,
  datasets: { [task]: tasks.paths(task) for task in ['snips', 'restaurant', 'conll2003'] },
  methods: [
    { name: 'local', patch: supervised { 'model.decoder': 'softmax' } },
    { name: 'CRF', patch: supervised { 'model.decoder': 'crf' } },
    // The same raw text with no energy: the network's own average teaches it.
    {
      name: 'local, mean teacher',
      patch: { 'model.decoder': 'softmax', 'regularizers.teacher': { type: 'mean_teacher', start_step: 300, ramp_up_steps: 100 } },
    },
    { name: 'energy teacher' },
  ],
  seeds: [0, 1, 2],
}
