// Pretrained encoders with a CRF on the SeqVAT paper's two public corpora. A frozen one reads each sentence once, so
// on a CPU its whole run costs about as much as one epoch of fine-tuning.
local as_published = import 'as_published.libsonnet';
local corpora = import '../corpora.libsonnet';

local bf16 = { 'trainer.precision': 'bf16' };  // drop it on a CPU without bfloat16 instructions

local large = {
  'model.embedders.transformer.model_name': 'FacebookAI/roberta-large',
  'model.embedders.transformer.top_layers': 24,
  'model.embedders.transformer.cache_megabytes': 3072,
};

{
  title: 'RoBERTa with a CRF',
  config: {
    model: {
      embedders: {
        transformer: {
          type: 'frozen_transformer',
          model_name: 'FacebookAI/roberta-base',
          top_layers: 12,
          dim: 384,
          dropout: 0.3,
          lr: null,
          cache_megabytes: 2048,
        },
        characters: { type: 'character_cnn', dim: 24, filters: [0, 16, 32] },
      },
      encoder: { type: 'lstm', hidden_size: 200, num_layers: 1, dropout: 0.3 },
      decoder: { type: 'crf' },
      word_dropout: 0.05,
    },
    data_loader: { batch_size: 32 },
    trainer: {
      optimizer: { type: 'adam', lr: 0.002 },
      learning_rate_scheduler: { type: 'linear_with_warmup', warmup: 0.05 },
      moving_average: 0.998,
      num_epochs: 16,
      patience: null,
    },
  } + as_published,
  datasets: { conll2000: corpora.conll2000, conll2003: corpora.conll2003 },
  methods: [
    { name: 'Frozen base' },
    { name: 'Frozen large', patch: large + bf16 },
  ],
  seeds: [0],
}
