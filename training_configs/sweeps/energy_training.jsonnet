// Which part of the paper's game holds the network back? A linear chain on the tuning split of few-label SNIPS.
local as_published = import 'as_published.libsonnet';
local seqvat = import 'seqvat/base.libsonnet';
local tasks = import 'tasks.libsonnet';

local chain = seqvat.energy({ linear_chain: { type: 'linear_chain' } }).model.decoder;
local with(name, options) = { name: name, patch: { 'model.decoder': chain + options } };

{
  title: 'Ways to train an energy',
  config: seqvat.paper_small + { model+: { decoder: { type: 'softmax' } } } + as_published,
  datasets: { snips: tasks.paths('snips', 'tuning') + { unlabeled_data_path: null } },
  methods: [
    { name: 'local' },
    with('game', {}),
    with('game, network not pulled', { perceptron_weight: 0 }),
    with('game and likelihood', { likelihood_weight: 1 }),
    with('likelihood', { game_weight: 0, likelihood_weight: 1 }),
  ],
  seeds: [0, 1, 2],
}
