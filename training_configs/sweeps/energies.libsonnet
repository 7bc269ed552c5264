// The decoders that the energy sweeps compare, as methods.
local seqvat = import 'seqvat/base.libsonnet';

local energies = {
  linear_chain: ['linear chain', import '../energy/linear_chain.jsonnet'],
  skip_chain: ['skip-chain', import '../energy/skip_chain.jsonnet'],
  vkp: ['VKP', import '../energy/vkp.jsonnet'],
  cnn: ['CNN', import '../energy/cnn.jsonnet'],
  tlm: ['TLM', import '../energy/tlm.jsonnet'],
  self_attention: ['self-attention', import '../energy/self_attention.jsonnet'],
  fully_connected: ['fully connected', import '../energy/fully_connected.jsonnet'],
};

local methods(decoder) = {
  'local': { name: 'local' },
  crf: { name: 'CRF', patch: { 'model.decoder': 'crf' } },
} + {
  [key]: { name: energies[key][0], patch: { 'model.decoder': decoder(key, energies[key][1].model.decoder) } }
  for key in std.objectFields(energies)
};

{
  // As in the paper: the one term, with no chain under it.
  by_game: methods(function(key, shipped) seqvat.energy({ [key]: shipped.terms[key] }).model.decoder),
  by_likelihood: methods(function(key, shipped) shipped),
}
