"""Embedders and an encoder: all of a network below its decoder."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Lazy
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Batch
from seqvat.modules.embedders import TokenEmbedder
from seqvat.modules.encoders import Encoding, Seq2SeqEncoder

Deltas = Mapping[str, Tensor]
"""What to add to the rows that each embedder looks up, by the embedder's name."""


class Backbone(nn.Module):
    def __init__(
        self,
        vocabulary: Vocabulary,
        embedders: Mapping[str, Lazy[TokenEmbedder]],
        encoder: Lazy[Seq2SeqEncoder],
        word_dropout: float,
    ) -> None:
        super().__init__()
        self.embedders = {name: embedder.build(vocabulary=vocabulary) for name, embedder in embedders.items()}
        for name, embedder in self.embedders.items():
            if "." in name:
                raise ConfigError(f"a name cannot hold a dot: {name!r}", key="embedders")
            self.add_module(f"{name}_embedder", embedder)
        self.encoder = encoder.build(input_dim=sum(embedder.output_dim for embedder in self.embedders.values()))
        self.word_dropout = word_dropout

    def forward(self, batch: Batch, deltas: Deltas | None = None, hide_words: float | Tensor | None = None) -> Encoding:
        """Embed and encode a batch.

        `hide_words` is each word's chance of being treated as unknown, in place of `word_dropout`: one, or (W,).
        """
        if hide_words is None:
            hide_words = self.word_dropout if self.training else 0.0
        hidden = None
        if isinstance(hide_words, Tensor) or hide_words:
            hidden = torch.rand(len(batch.word_sentence), device=batch.device) < hide_words
        vectors = [
            embedder(embedder.inputs(batch), hidden, (deltas or {}).get(name))
            for name, embedder in self.embedders.items()
        ]
        return self.encoder.encode(batch.pad(torch.cat(vectors, dim=1)), batch.mask)
