"""Further outputs beside the tags: labels of whole sentences, inner layers of spans, and relations."""

from seqvat.modules.heads import relations, sentence_label, span_layers
from seqvat.modules.heads.base import Head

__all__ = ["Head"]
