"""Arbitrary-order energies with inference networks (Tu, Liu and Gimpel 2020)."""

from seqvat.modules.decoders.energy import decoder, held_out, high_order, pairwise, span_types
from seqvat.modules.decoders.energy.term import ChainScores, EnergyTerm

__all__ = ["ChainScores", "EnergyTerm"]
