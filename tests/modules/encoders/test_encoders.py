import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from seqvat import Seq2SeqEncoder, testing
from seqvat.modules.encoders.recurrent import Gru, Lstm

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", Seq2SeqEncoder.list_available())
def test_contract(name):
    testing.check_encoder({"type": name} | ({} if name == "pass_through" else {"hidden_size": 8}))


@pytest.mark.parametrize("kind", [Lstm, Gru])
def test_equals_torchs_packed_bidirectional_network(kind):
    encoder, peer = kind(input_dim=5, hidden_size=4).eval(), kind.cell(5, 4, 2, bidirectional=True, batch_first=True)
    peer.load_state_dict(
        {
            name.replace("l0", f"l{depth}") + suffix: weight
            for suffix, layers in (("", encoder.rightwards), ("_reverse", encoder.leftwards))
            for depth, layer in enumerate(layers)
            for name, weight in layer.state_dict().items()
        }
    )
    inputs, lengths = torch.randn(3, 6, 5), torch.tensor([6, 3, 1])
    mask = torch.arange(6) < lengths[:, None]
    expected, _ = pad_packed_sequence(
        peer(pack_padded_sequence(inputs, lengths, batch_first=True))[0], batch_first=True
    )
    torch.testing.assert_close(encoder(inputs, mask)[mask], expected[mask])


def test_dropout_keeps_one_mask_along_a_sentence():
    dropped = (
        Lstm(input_dim=5, hidden_size=16, dropout=0.5)(torch.randn(2, 7, 5), torch.ones(2, 7, dtype=torch.bool)) == 0
    )
    assert (dropped == dropped[:, :1]).all()
    assert (dropped[0] != dropped[1]).any()
