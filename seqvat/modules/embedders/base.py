from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import count
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from seqvat.common.registry import Registrable
from seqvat.data.features import Arrays
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.modules.batch import Batch, Inputs

_serial_numbers = count()


class TokenEmbedder(nn.Module, Registrable, ABC):
    """Gives each of a batch's W words a vector, in two steps: `lookup`, then `compose`.

    Perturbations enter between the two. Nothing here is padded: rows run through the batch in order.
    """

    supplied = ("vocabulary",)

    level: ClassVar[Literal["word", "character"] | None] = "word"
    """Which radius of an adversarial regularizer applies; None is never perturbed."""

    uses_raw_text: ClassVar[bool] = False
    sees_context: ClassVar[bool] = False

    output_dim: int
    features: Callable[[Sequence[Sentence]], Arrays]
    """Makes the NumPy arrays that reach `lookup` and `compose` as `inputs`."""

    lr: float | None = None
    """A learning rate of its own, in place of the optimizer's."""

    def __init__(self) -> None:
        super().__init__()
        self._serial_number = next(_serial_numbers)  # a copy keeps it, and so shares a batch's inputs

    @abstractmethod
    def lookup(self, inputs: Inputs, hidden: Tensor | None) -> Tensor:
        """(N, D) A row for each word, character or piece. `hidden` (W,) marks words to treat as unknown."""

    def compose(self, vectors: Tensor, inputs: Inputs) -> Tensor:
        """(N, D) -> (W, output_dim)"""
        return vectors

    def row_words(self, inputs: Inputs) -> Tensor | None:
        """(N,) The word that each row of `lookup` belongs to. None means one row a word."""
        return None

    def initialize(self, labelled: Sequence[Sentence], pool: Pool) -> None:
        """Fill in weights that come from files or raw text. Not called when an archive is loaded."""

    def start_epoch(self) -> None:
        """Do something before each pass over the labelled data."""

    def inputs(self, batch: Batch) -> Inputs:
        return batch.inputs(self._serial_number, self.features)

    def forward(self, inputs: Inputs, hidden: Tensor | None = None, delta: Tensor | None = None) -> Tensor:
        vectors = self.lookup(inputs, hidden)
        return self.compose(vectors if delta is None else vectors + delta, inputs)


@torch.no_grad()
def standardize(table: Tensor) -> None:
    """Give each dimension mean 0 and variance 1, so that training cannot outgrow a perturbation."""
    if len(table) > 1:
        table -= table.mean(0)
        table /= table.square().mean(0).sqrt().clamp(min=1e-6)
