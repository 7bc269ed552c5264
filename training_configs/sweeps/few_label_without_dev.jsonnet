// The recommended recipe on split 0, with the 200 dev sentences among its training sentences.
local tasks = import 'tasks.libsonnet';

local joined(paths) = paths { train_data_path: std.strReplace(super.train_data_path, '/train.conll', '/train_and_dev.conll'), validation_data_path: null };

{
  title: 'few_label.jsonnet on 500 sentences',
  config: (import '../few_label.jsonnet') + { sampling+: { hold_out: 'nothing' } },
  datasets: { [task]: joined(tasks.paths(task)) for task in tasks.names },
  methods: [{ name: 'few_label, 500 sentences' }],
  seeds: [0],
}
