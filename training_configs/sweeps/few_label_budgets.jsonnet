// The recommended recipe, unchanged, with fewer labels and without raw text.
local tasks = import 'tasks.libsonnet';

local no_raw_text = { unlabeled_data_path: null };

{
  title: 'few_label.jsonnet on more and less data',
  config: import '../few_label.jsonnet',
  datasets: { snips: tasks.paths('snips') },
  methods: [
    { name: '30 labels', patch: no_raw_text { 'sampling.labeled': 30 } },
    { name: '30 labels, raw text', patch: { 'sampling.labeled': 30 } },
    { name: '300 labels', patch: no_raw_text },
  ],
  seeds: [0],
}
