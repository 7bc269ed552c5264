// A task that benchmarks/shared/few_label_tasks.py wrote under $FEW_LABEL.
{
  names: ['snips', 'massive', 'restaurant', 'conll2003', 'conll2000'],

  paths(task, split=0)::
    local folder = '%s/%s/%s/' % [std.extVar('FEW_LABEL'), split, task];
    {
      train_data_path: folder + 'train.conll',
      validation_data_path: folder + 'dev.conll',
      test_data_path: folder + 'test.conll',
      unlabeled_data_path: folder + 'unlabeled.txt',
    },
}
