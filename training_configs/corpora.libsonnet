// Whole public corpora under $CORPORA. benchmarks/README.md says where each comes from.
{
  path(file):: std.extVar('CORPORA') + '/' + file,

  twitter: {
    train_data_path: $.path('twitter_pos/oct27.train'),
    validation_data_path: $.path('twitter_pos/oct27.test'),
    test_data_path: $.path('twitter_pos/daily547.conll'),
  },

  conll2003: {
    train_data_path: $.path('conll2003/eng.train.gz'),
    validation_data_path: $.path('conll2003/eng.testa'),
    test_data_path: $.path('conll2003/eng.testb'),
  },

  // These two have no dev set, so a tenth of train is held out, drawn as it was for the published figures.
  conll2000: {
    train_data_path: $.path('conll2000/train.txt.gz'),
    test_data_path: $.path('conll2000/test.txt'),
    sampling+: { hold_out: 'shuffled' },
  },

  roles: $.three_files('ewt_srl'),
  supertags: $.three_files('pmb_ccg'),

  three_files(folder):: {
    train_data_path: $.path(folder + '/train.conll.gz'),
    validation_data_path: $.path(folder + '/dev.conll.gz'),
    test_data_path: $.path(folder + '/test.conll.gz'),
  },

  ingredients: {
    train_data_path: $.path('recipe_ingredients/ar_gk_train.tsv'),
    test_data_path: $.path('recipe_ingredients/ar_gk_test.tsv'),
    sampling+: { hold_out: 'shuffled' },
  },
}
