"""Sentences as tensors."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from seqvat.data.sentence import Sentence, is_fully_tagged, tags_of
from seqvat.data.tagset import TagSet
from seqvat.inference.pairs import Pairs

Inputs = dict[str, Tensor]


class Batch:
    """B sentences, the longest of T words, with W words in all. Each tensor is made once, on demand."""

    def __init__(
        self,
        sentences: Sequence[Sentence],
        tagset: TagSet,
        device: torch.device,
        originals: Sequence[Sentence] | None = None,
    ) -> None:
        self.sentences = sentences
        self.tagset = tagset
        self.device = device
        self._original = None if originals is None else Batch(originals, tagset, device)
        self._inputs: dict[object, Inputs] = {}
        self.pairs: dict[str, Pairs] = {}
        """By relation head, the pairs of spans that every pass scores. They are kept in the `original`."""

    def __len__(self) -> int:
        return len(self.sentences)

    @property
    def original(self) -> "Batch":
        """The same sentences before any augmentation, which is what a teacher reads."""
        return self if self._original is None else self._original

    @cached_property
    def mask(self) -> Tensor:
        """(B, T) True at words."""
        return self._send(self._host_mask)

    @cached_property
    def word_sentence(self) -> Tensor:
        """(W,) The sentence of each word."""
        return self._send(self._host_mask.nonzero()[0].copy())

    @cached_property
    def tags(self) -> Tensor:
        """(B, T) The gold tags, zero at padding."""
        tags = np.zeros(self._host_mask.shape, np.int64)
        tags[self._host_mask] = [number for s in self.sentences for number in self.tagset.encode(tags_of(s))]
        return self._send(tags)

    @cached_property
    def allowed_tags(self) -> Tensor | None:
        """(B, T, L) The tags that agree with partial labels; None if no tag is unknown."""
        if all(is_fully_tagged(sentence, self.tagset.labels) for sentence in self.sentences):
            return None
        rows = [torch.from_numpy(self.tagset.compatible(tags_of(each), each.types)) for each in self.sentences]
        return pad_sequence(rows, batch_first=True).to(self.device)

    def pad(self, rows: Tensor) -> Tensor:
        """(W, ...) -> (B, T, ...)"""
        return _place_rows(rows.to(self.device), self._word_places, self.mask)

    def inputs(self, key: object, make: Callable[[Sequence[Sentence]], Mapping[str, NDArray[Any]]]) -> Inputs:
        """Return an embedder's arrays for this batch, shared by every pass over it."""
        if key not in self._inputs:
            arrays = make(self.sentences)
            self._inputs[key] = {name: self._send(array) for name, array in arrays.items()}
        return self._inputs[key]

    @cached_property
    def _host_mask(self) -> NDArray[np.bool_]:
        """What depends on it is worked out here: finding a mask's true entries on a GPU makes the host wait."""
        lengths = np.array([len(sentence) for sentence in self.sentences])
        return np.arange(lengths.max()) < lengths[:, None]

    @cached_property
    def _word_places(self) -> Tensor:
        return self._send(np.flatnonzero(self._host_mask))

    def _send(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=self.device.type == "cuda")


def pad_rows(rows: Tensor, mask: Tensor) -> Tensor:
    """(W, ...) -> (B, T, ...), zero where `mask` is false."""
    return _place_rows(rows, mask.flatten().nonzero()[:, 0], mask)


def unpad_rows(padded: Tensor, mask: Tensor) -> Tensor:
    """(B, T, ...) -> (W, ...), the inverse of `pad_rows`."""
    return padded.flatten(0, 1).index_select(0, mask.flatten().nonzero()[:, 0])


def _place_rows(rows: Tensor, places: Tensor, mask: Tensor) -> Tensor:
    padded = rows.new_zeros(mask.numel(), *rows.shape[1:])
    # torch 2.6 has no index_copy_ for MPS.
    padded = padded.index_add_(0, places, rows) if rows.is_mps else padded.index_copy_(0, places, rows)
    return padded.view(*mask.shape, *rows.shape[1:])
