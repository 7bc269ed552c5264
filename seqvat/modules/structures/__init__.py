"""Distributions over tag sequences."""

from seqvat.modules.structures.distribution import TagDistribution, bucketed_kl
from seqvat.modules.structures.independent import Independent
from seqvat.modules.structures.linear_chain import LinearChain
from seqvat.modules.structures.reranked import Reranked
from seqvat.modules.structures.second_order_chain import SecondOrderChain

__all__ = ["Independent", "LinearChain", "Reranked", "SecondOrderChain", "TagDistribution", "bucketed_kl"]
