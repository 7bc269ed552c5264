// The settings of the runs in docs/research/reproduction.md: as in the papers, a corpus is read in its own words and sentences.
{
  tokenizer+: { revision: 2 },
  segmenter: 'whole',
  model+: { span_threshold: null },
  vocabulary+: { verbatim: true },
  trainer+: { calibrate: false, fit_consistency: false },
}
