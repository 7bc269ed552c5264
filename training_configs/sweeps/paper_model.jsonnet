// The SeqVAT paper's full model on its two public corpora. $POOL is the raw text; benchmarks/README.md says how it is made.
local as_published = import 'as_published.libsonnet';
local corpora = import '../corpora.libsonnet';

local capped = { 'trainer.max_minutes': 75 };
// As table_2.jsonnet has this row: the radii that it chose on dev, and no vectors for words found only in raw text.
local semi_supervised = {
  unlabeled_data_path: std.extVar('POOL'),
  'regularizers.seqvat.word_radius': 5,
  'regularizers.seqvat.character_radius': 2.5,
  'vocabulary.max_raw_words': 0,
};

{
  title: 'The model of Chen et al. (2020)',
  config: (import '../paper/seqvat.jsonnet') + { trainer+: { num_epochs: 24, max_minutes: 90 } } + as_published,
  datasets: { conll2000: corpora.conll2000, conll2003: corpora.conll2003 },
  methods: [
    { name: 'Baseline', patch: { 'regularizers.seqvat': null } },
    { name: 'SeqVAT', patch: capped },
    { name: 'SeqVAT †', patch: capped + semi_supervised },
  ],
  seeds: [0],
}
