"""The energy of a sentence and its labels, and its minimisation: exactly, by mean field, or by gradient descent."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Lazy
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.modules.backbone import Backbone
from seqvat.modules.batch import Batch
from seqvat.modules.decoders.constraints import SchemeConstraints
from seqvat.modules.decoders.energy.term import EnergyTerm
from seqvat.modules.structures import LinearChain

Landscape = Callable[[Tensor], Tensor]
"""One batch's energy (B,) as a function of its soft labels (B, T, L)."""

_MAX_BYTES = 4 * 2**30
_WORDS_A_BATCH = 2_000
_MOMENTUM = 0.9


class Energy(nn.Module):
    """E(x, y) = -(Σ_t y_t·u_t(x) + Σ terms S(y))

    The encoder is its own: on a shared one, the maximiser would rewrite the scores that judge it.
    """

    def __init__(
        self,
        backbone: Backbone,
        terms: Mapping[str, Lazy[EnergyTerm]],
        tagset: TagSet,
        labelled: Sequence[Sentence] = (),
        mean_field_steps: int = 2,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.mean_field_steps = mean_field_steps
        self.unary = nn.Linear(backbone.encoder.output_dim, len(tagset))
        self.terms = build_terms(terms, tagset, backbone.encoder.output_dim, labelled)
        self.term_modules = nn.ModuleList(self.terms.values())

    def forward(self, batch: Batch) -> Landscape:
        """Return the batch's energy as a function of its labels. The words are encoded only once."""
        states = self.backbone(batch).states
        unary = self.unary(states)

        def energy(labels: Tensor) -> Tensor:
            labels = labels.to(self.unary.weight.dtype) * batch.mask[..., None]
            return -((labels * unary).sum((1, 2)) + sum(term(labels, batch.mask, states) for term in self.term_modules))

        return energy

    def distribution(self, states: Tensor, mask: Tensor, constrain: SchemeConstraints) -> LinearChain:
        """Return p(y) ∝ exp(-E(x, y)) over legal sequences, from the states of its own backbone.

        Terms that link only neighbours make a chain, which is exact. Any others enter by mean field: each round adds
        ∂S/∂y, taken at the last round's marginals, to the words' scores, and solves the chain again.
        """
        unary = self.unary(states)
        chains = list(filter(None, (term.as_chain() for term in self.terms.values())))
        links = [sum(parts) for parts in zip(*chains, strict=True)]
        chain: LinearChain = constrain(unary, mask, *links)
        others = list(self.high_order_terms().values())
        if others:
            for _ in range(self.mean_field_steps):
                marginals = chain.marginals().to(self.unary.weight.dtype)
                chain = constrain(unary + _slope(others, marginals, mask, states), mask, *links)
        return chain

    def high_order_terms(self) -> dict[str, EnergyTerm]:
        return {name: term for name, term in self.terms.items() if term.as_chain() is None}


def build_terms(
    terms: Mapping[str, Lazy[EnergyTerm]], tagset: TagSet, input_dim: int, labelled: Sequence[Sentence]
) -> dict[str, EnergyTerm]:
    """Build the terms of a config, unless one would not fit in memory."""
    supplied = {"num_tags": len(tagset), "input_dim": input_dim, "tagset": tagset}
    for name, term in terms.items():
        with torch.device("meta"):
            _refuse_if_too_large(term.build(**supplied, labelled=()), name, len(tagset))
    return {name: term.build(**supplied, labelled=labelled) for name, term in terms.items()}


def _slope(terms: Sequence[EnergyTerm], labels: Tensor, mask: Tensor, states: Tensor) -> Tensor:
    """(B, T, L) ∂S/∂y at `labels`. In training it is itself differentiable, with respect to the terms' weights."""
    is_training = torch.is_grad_enabled()
    with torch.enable_grad():
        labels = labels.detach().requires_grad_()
        score = torch.stack([term(labels, mask, states) for term in terms]).sum()
        return torch.autograd.grad(score, labels, create_graph=is_training)[0]


@torch.enable_grad()
def descend(energy: Landscape, logits: Tensor, *, steps: int, lr: float) -> Tensor:
    """Lower E(softmax(logits)). Each sentence follows its own gradient, whatever shares its batch."""
    logits, velocity = logits.detach(), torch.zeros_like(logits)
    for _ in range(steps):
        (gradient,) = torch.autograd.grad(energy(logits.requires_grad_().softmax(2)).sum(), logits)
        velocity = _MOMENTUM * velocity + gradient
        logits = logits.detach() - lr * velocity
    return logits


def _refuse_if_too_large(term: EnergyTerm, name: str, num_tags: int) -> None:
    # A weight comes with a gradient and two moments; three labellings are scored at once.
    needed = 4 * (4 * sum(weight.numel() for weight in term.parameters()) + 3 * _WORDS_A_BATCH * term.floats_a_word)
    if needed > _MAX_BYTES:
        raise ConfigError(
            f"with {num_tags} tags this term needs about {needed / 2**30:,.0f} GB of memory, and the limit is "
            f"{_MAX_BYTES // 2**30}. Lower its order, or use skip_chain with a rank, or cnn.",
            key=f"terms.{name}",
        )
