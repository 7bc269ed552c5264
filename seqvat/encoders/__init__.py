"""From word vectors to vectors in context."""

from seqvat.encoders import dilated_cnn, pass_through, recurrent
from seqvat.encoders.base import Encoding, Seq2SeqEncoder

__all__ = ["Encoding", "Seq2SeqEncoder"]
