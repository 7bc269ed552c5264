// Every energy, the local classifier and a CRF on Twitter parts of speech, from $CORPORA/twitter_pos.
local folder = std.extVar('CORPORA') + '/twitter_pos/';
local energy(name, config) = { name: name, patch: { 'model.decoder': config.model.decoder } };

{
  title: 'Energies on Twitter parts of speech',
  config: import '../energy/local.jsonnet',
  datasets: {
    twitter: {
      train_data_path: folder + 'oct27.train',
      validation_data_path: folder + 'oct27.test',
      test_data_path: folder + 'daily547.conll',
    },
  },
  methods: [
    { name: 'local' },
    { name: 'CRF', patch: { 'model.decoder': 'crf' } },
    energy('linear chain', import '../energy/linear_chain.jsonnet'),
    energy('skip-chain', import '../energy/skip_chain.jsonnet'),
    energy('VKP', import '../energy/vkp.jsonnet'),
    energy('CNN', import '../energy/cnn.jsonnet'),
    energy('TLM', import '../energy/tlm.jsonnet'),
    energy('self-attention', import '../energy/self_attention.jsonnet'),
    energy('fully connected', import '../energy/fully_connected.jsonnet'),
  ],
  seeds: [0, 1, 2],
}
