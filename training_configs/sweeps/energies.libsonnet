// The decoders that the energy sweeps compare, as methods.
local energy(name, config) = { name: name, patch: { 'model.decoder': config.model.decoder } };

{
  'local': { name: 'local' },
  crf: { name: 'CRF', patch: { 'model.decoder': 'crf' } },
  linear_chain: energy('linear chain', import '../energy/linear_chain.jsonnet'),
  skip_chain: energy('skip-chain', import '../energy/skip_chain.jsonnet'),
  vkp: energy('VKP', import '../energy/vkp.jsonnet'),
  cnn: energy('CNN', import '../energy/cnn.jsonnet'),
  tlm: energy('TLM', import '../energy/tlm.jsonnet'),
  self_attention: energy('self-attention', import '../energy/self_attention.jsonnet'),
  fully_connected: energy('fully connected', import '../energy/fully_connected.jsonnet'),
}
