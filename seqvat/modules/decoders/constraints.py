import math

import torch
from torch import Tensor, nn

from seqvat.data.tagset import TagSet
from seqvat.modules.structures import LinearChain


class SchemeConstraints(nn.Module):
    """Scores of -inf for what the tag scheme forbids, and 0 for the rest."""

    transitions: Tensor
    start: Tensor
    end: Tensor

    def __init__(self, tagset: TagSet) -> None:
        super().__init__()
        for name, legal in zip(("transitions", "start", "end"), tagset.legal_moves(), strict=True):
            self.register_buffer(name, torch.where(torch.from_numpy(legal), 0.0, -math.inf), persistent=False)

    def forward(
        self,
        scores: Tensor,
        mask: Tensor,
        transitions: Tensor | float = 0,
        start: Tensor | float = 0,
        end: Tensor | float = 0,
    ) -> LinearChain:
        """Return the chain with these scores, over legal sequences only."""
        return LinearChain(scores, self.transitions + transitions, mask, start=self.start + start, end=self.end + end)
