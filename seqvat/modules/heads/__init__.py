"""Further outputs beside the tags: labels of whole sentences, inner layers of spans, and relations."""

from seqvat.modules.heads import inner_spans, relations, sentence_label
from seqvat.modules.heads.base import Head

__all__ = ["Head"]
