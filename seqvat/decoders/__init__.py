"""From vectors in context to a distribution over tag sequences."""

from seqvat.decoders import crf, energy, softmax
from seqvat.decoders.base import Decoder, Opponent

__all__ = ["Decoder", "Opponent"]
