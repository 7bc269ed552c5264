// For the paper's Cook domain: ingredient phrases. There is no raw text, and a tenth of train is held out as dev.
local domain = import 'domain.libsonnet';

domain.recipe {
  train_data_path: domain.path('recipe_ingredients/ar_gk_train.tsv'),
  test_data_path: domain.path('recipe_ingredients/ar_gk_test.tsv'),
  trainer+: { max_steps: 2000 },
}
