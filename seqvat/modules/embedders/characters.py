"""Word vectors composed from characters."""

import math
import unicodedata
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any

import torch
from annotated_types import MinLen
from torch import Tensor, nn

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Count, PositiveInt
from seqvat.data.features import CharacterFeatures, fold
from seqvat.data.letters import unaccented
from seqvat.data.vocabulary import Vocabulary
from seqvat.modules.batch import Inputs, pad_rows
from seqvat.modules.embedders.base import TokenEmbedder, standardize


class CharacterEmbedder(TokenEmbedder):
    """Encodes each distinct word once, unless a perturbation makes its occurrences differ.

    With `start_by_kind`, a capital starts as its small letter plus what all capitals share, an accented letter
    starts as the plain one, and the digits start alike. A few labels then teach what a capital means, and not what
    each one does.
    """

    level = "character"
    min_length = 1

    def __init__(
        self, *, vocabulary: Vocabulary, dim: PositiveInt = 32, standardize: bool = True, start_by_kind: bool = False
    ) -> None:
        super().__init__()
        characters = list(dict.fromkeys("".join(vocabulary.words)))
        self.features = CharacterFeatures(characters, self.min_length)
        self.weight = nn.Parameter(torch.randn(CharacterFeatures.RESERVED + len(characters), dim))
        self.standardize = standardize
        if start_by_kind:
            self.weight.data[CharacterFeatures.RESERVED :] = _by_kind(characters, dim)

    @abstractmethod
    def encode(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """Return a vector for each word (W, output_dim), from their characters end to end (C, dim) and lengths (W,)."""

    def forward(self, inputs: Inputs, hidden: Tensor | None = None, delta: Tensor | None = None) -> Tensor:
        if delta is not None:
            return super().forward(inputs, hidden, delta)
        distinct = self.encode(self.weight.index_select(0, inputs["characters"]), inputs["lengths"])
        return distinct.index_select(0, inputs["spelling"])

    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        spelling, words = inputs["spelling"], self.row_words(inputs)
        # How far a word's characters lie from those of its distinct spelling.
        shift = inputs["lengths"].cumsum(0)[spelling] - inputs["lengths"][spelling].cumsum(0)
        rows = torch.arange(len(words), device=words.device) + shift[words]
        return self.weight.index_select(0, inputs["characters"][rows])

    def compose(self, vectors: Tensor, inputs: Inputs) -> Tensor:
        return self.encode(vectors, inputs["lengths"][inputs["spelling"]])

    def row_words(self, inputs: Inputs) -> Tensor:
        return torch.repeat_interleave(inputs["lengths"][inputs["spelling"]])

    def start_epoch(self) -> None:
        if self.standardize:
            standardize(self.weight)


@TokenEmbedder.register("character_cnn")
class CharacterCnn(CharacterEmbedder):
    """A max-pooled convolution. `filters` counts those of width 1, 2, 3 and so on."""

    def __init__(self, *, filters: Annotated[Sequence[Count], MinLen(1)] = (16, 16, 32), **table: Any) -> None:
        if not sum(filters):
            raise ConfigError("needs at least one filter", key="filters")
        self.min_length = len(filters)
        super().__init__(**table)
        dim = self.weight.shape[1]
        self.convolutions = nn.ModuleDict(
            {str(width): nn.Linear(width * dim, number) for width, number in enumerate(filters, start=1) if number}
        )
        self.output_dim = sum(filters)

    def encode(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        ends = lengths.cumsum(0)
        size = None if torch.onnx.is_in_onnx_export() else len(vectors)  # knowing it spares a wait for the GPU
        room = ends.repeat_interleave(lengths, output_size=size) - torch.arange(vectors.shape[0], device=ends.device)
        windows = torch.cat([vectors.roll(-shift, 0) for shift in range(self.min_length)], dim=1)
        responses = [
            # A window that runs into the next word counts as zero, which the ReLU makes the floor.
            convolution(windows[:, : convolution.in_features]).relu() * (room >= int(width))[:, None]
            for width, convolution in self.convolutions.items()
        ]
        return _max_over_characters(torch.cat(responses, dim=1), lengths)


@TokenEmbedder.register("character_lstm")
class CharacterLstm(CharacterEmbedder):
    """The final states of a BiLSTM over the word, `hidden_size` for each direction."""

    def __init__(self, *, hidden_size: PositiveInt = 25, **table: Any) -> None:
        super().__init__(**table)
        self.rightwards, self.leftwards = (nn.LSTM(self.weight.shape[1], hidden_size, batch_first=True) for _ in "rl")
        self.output_dim = 2 * hidden_size

    def encode(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        return torch.cat(
            [
                _final_states(self.rightwards, vectors, lengths),
                _final_states(self.leftwards, vectors.flip(0), lengths.flip(0)).flip(0),
            ],
            dim=1,
        )


def _by_kind(characters: Sequence[str], dim: int) -> Tensor:
    """(N, dim) The sum of a random vector for each folded character and one for its Unicode category."""
    keys = [(fold(unaccented(character)), unicodedata.category(character)) for character in characters]
    parts = {key: torch.randn(dim) for key in sorted({key for pair in keys for key in pair})}
    return torch.stack([parts[folded] + parts[kind] for folded, kind in keys]) / math.sqrt(2)


def _final_states(lstm: nn.LSTM, vectors: Tensor, lengths: Tensor) -> Tensor:
    states: Tensor = lstm(pad_rows(vectors, _mask(lengths)))[0]
    return states[torch.arange(lengths.shape[0], device=lengths.device), lengths - 1]


def _max_over_characters(responses: Tensor, lengths: Tensor) -> Tensor:
    if torch.onnx.is_in_onnx_export() or responses.device.type == "mps":  # neither has a segment reduction
        return pad_rows(responses, _mask(lengths)).amax(1)
    return torch.segment_reduce(responses, "max", lengths=lengths, unsafe=True)


def _mask(lengths: Tensor) -> Tensor:
    longest: Any = lengths.max()  # kept as a tensor, so that an export does not fix it
    return torch.arange(longest, device=lengths.device) < lengths[:, None]
