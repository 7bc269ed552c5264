"""The energy of a sentence and its labels, and the distributions that it defines."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from seqvat.common.schema import Lazy
from seqvat.data.sentence import Sentence
from seqvat.data.tagset import TagSet
from seqvat.modules.backbone import Backbone
from seqvat.modules.batch import Batch
from seqvat.modules.decoders.constraints import SchemeConstraints
from seqvat.modules.decoders.energy.approximate import Landscape
from seqvat.modules.decoders.energy.term import EnergyTerm, build_terms, scores_of_paths
from seqvat.modules.structures import LinearChain, Reranked, SecondOrderChain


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
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.unary = nn.Linear(backbone.encoder.output_dim, len(tagset))
        self.terms = build_terms(terms, tagset, backbone.encoder.output_dim, labelled)
        self.term_modules = nn.ModuleList(self.terms.values())

    def forward(self, batch: Batch) -> Landscape:
        """Return the batch's energy as a function of its labels. The words are encoded only once."""
        states = self.backbone(batch).states
        unary = self.unary(states)
        of_terms = self.landscape(list(self.terms.values()), states, batch.mask)
        return lambda labels: -((labels * unary * batch.mask[..., None]).sum((1, 2)) + of_terms(labels))

    def landscape(self, terms: Sequence[EnergyTerm], states: Tensor, mask: Tensor) -> Landscape:
        """Return the sum of some terms' scores as a function of the labels."""

        def score(labels: Tensor) -> Tensor:
            labels = labels.to(self.unary.weight.dtype) * mask[..., None]
            return sum((term(labels, mask, states) for term in terms), labels.new_zeros(len(labels)))

        return score

    def chain(self, states: Tensor, mask: Tensor, constrain: SchemeConstraints) -> LinearChain:
        """Return the distribution of the words' scores and the terms that link only neighbours."""
        chains = filter(None, (term.as_chain() for term in self.terms.values()))
        links = [sum(parts) for parts in zip(*chains, strict=True)]
        return constrain(self.unary(states), mask, *links)

    def high_order_terms(self) -> dict[str, EnergyTerm]:
        """Return the terms that `chain` leaves out."""
        return {name: term for name, term in self.terms.items() if term.as_chain() is None}


def reranked(
    chain: LinearChain, terms: Sequence[EnergyTerm], states: Tensor, k: int, also: Tensor | None = None
) -> Reranked:
    """Return the chain with its `k` best sequences, and `also` that one, scored by `terms` too."""
    with_gradients = torch.is_grad_enabled()

    def score(paths: Tensor) -> Tensor:
        with torch.set_grad_enabled(with_gradients):  # this runs on first use, which may be elsewhere
            return torch.stack(
                [scores_of_paths(term, paths, chain.mask, states, len(chain.end)) for term in terms]
            ).sum(0)

    return Reranked(chain, score, k, also)


def second_order(chain: LinearChain, terms: Sequence[EnergyTerm]) -> SecondOrderChain:
    """Return the chain with `terms` added, each of which must have triples."""
    triples = [term.as_triples() for term in terms]
    return SecondOrderChain.extending(chain, torch.stack([each for each in triples if each is not None]).sum(0))
