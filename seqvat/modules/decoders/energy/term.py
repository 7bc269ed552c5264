from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from seqvat.common.errors import ConfigError
from seqvat.common.registry import Registrable
from seqvat.common.schema import Lazy
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet

_MAX_BYTES = 4 * 2**30
_WORDS_A_BATCH = 2_000


class ChainScores(NamedTuple):
    """The score of each pair of neighbouring tags (L, L), of each first tag (L,), and of each last one."""

    transitions: Tensor | float = 0.0
    start: Tensor | float = 0.0
    end: Tensor | float = 0.0


class EnergyTerm(nn.Module, Registrable, ABC):
    """A score S(y) of a soft label sequence. Higher is better: the energy is minus the sum of scores.

    A constructor may name `tagset`, and `labelled`: the training sentences, which are absent when a model is loaded.
    """

    supplied = ("num_tags", "input_dim", "tagset", "labelled")

    floats_a_word = 0
    """The size of the largest tensor that `forward` makes, for each word, if that may be large."""

    @abstractmethod
    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        """(B,) from `labels` (B, T, L), which are zero at padding, and the energy encoder's `states`."""

    def as_chain(self) -> ChainScores | None:
        """Return the same score as a linear chain's, if it links only neighbouring tags. Inference is then exact."""
        return None

    def as_triples(self) -> Tensor | None:
        """Return the same score as one for each run of three tags, if it links none farther apart.

        The shape is (L + 1, L + 1, L), and the further tag, the last, stands before the start. Inference can then be
        exact too, at L times the cost of a linear chain.
        """
        return None

    def heat_maps(self, tags: Sequence[str], after: str | None) -> dict[str, Tensor]:
        """(L, L) scores of an earlier tag by a later one, by title, for `seqvat inspect`."""
        return {}


@EnergyTerm.register("none")
class NoTerm(EnergyTerm):
    """S = 0, which leaves a local classifier."""

    def forward(self, labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
        return labels.new_zeros(len(labels))

    def as_chain(self) -> ChainScores:
        return ChainScores()


def delayed(sequence: Tensor, steps: int) -> Tensor:
    """(B, T, D) Row t holds row t - steps, and zeros before the start."""
    return pad(sequence, (0, 0, steps, 0))[:, : sequence.shape[1]]


def small_weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-0.02, 0.02))


def scores_of_paths(term: nn.Module, paths: Tensor, mask: Tensor, states: Tensor, num_tags: int) -> Tensor:
    """(B, K) What a term gives each of the tag sequences `paths` (B, K, T)."""
    size, k, _ = paths.shape
    mask, states = mask.repeat_interleave(k, dim=0), states.repeat_interleave(k, dim=0)
    labels = one_hot(paths.flatten(0, 1), num_tags).to(torch.promote_types(states.dtype, torch.float32))
    return term(labels * mask[..., None], mask, states).view(size, k)


def build_terms(
    terms: Mapping[str, Lazy[EnergyTerm]], tagset: TagSet, input_dim: int, labelled: Sequence[Sentence]
) -> dict[str, EnergyTerm]:
    """Build the terms of a config, unless one would not fit in memory."""
    supplied = {"num_tags": len(tagset), "input_dim": input_dim, "tagset": tagset}
    for name, term in terms.items():
        with torch.device("meta"):
            _refuse_if_too_large(term.build(**supplied, labelled=()), name, len(tagset))
    return {name: term.build(**supplied, labelled=labelled) for name, term in terms.items()}


def _refuse_if_too_large(term: EnergyTerm, name: str, num_tags: int) -> None:
    # A weight comes with a gradient and two moments; three labellings are scored at once.
    needed = 4 * (4 * sum(weight.numel() for weight in term.parameters()) + 3 * _WORDS_A_BATCH * term.floats_a_word)
    if needed > _MAX_BYTES:
        raise ConfigError(
            f"with {num_tags} tags this term needs about {needed / 2**30:,.0f} GB of memory, and the limit is "
            f"{_MAX_BYTES // 2**30}. Lower its order, or use skip_chain with a rank, or cnn.",
            key=f"terms.{name}",
        )
