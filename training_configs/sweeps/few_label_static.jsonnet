// The recipe with pretrained word vectors, on split 0.
local tasks = import 'tasks.libsonnet';

{
  title: 'few_label_static.jsonnet',
  config: import '../few_label_static.jsonnet',
  datasets: { [task]: tasks.paths(task) for task in tasks.names },
  methods: [{ name: 'few_label_static' }],
  seeds: [0],
}
