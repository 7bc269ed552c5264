"""Distributions over tag sequences."""

from seqvat.structures.distribution import TagDistribution, bucketed_kl
from seqvat.structures.independent import Independent
from seqvat.structures.linear_chain import LinearChain

__all__ = ["Independent", "LinearChain", "TagDistribution", "bucketed_kl"]
