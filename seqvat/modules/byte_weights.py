"""Matrices whose rows are whole multiples of a step, from -127 to 127, and so can be stored at a byte a number."""

from collections.abc import Mapping

import torch
from torch import Tensor

_STEPS = ".steps"
_LEAST_WORTH_PACKING = 1_000  # numbers


def on_byte_grid(matrix: Tensor) -> Tensor:
    counts, steps = _as_bytes(matrix)
    return counts * steps


def packed(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the weights with large matrices stored as bytes, wherever `unpacked` gives them back exactly."""
    stored = dict(weights)
    for name, weight in weights.items():
        is_large = weight.dim() == 2 and weight.dtype == torch.float32 and weight.numel() >= _LEAST_WORTH_PACKING
        if is_large and ".model." in name and torch.equal(on_byte_grid(weight), weight):
            stored[name], stored[name + _STEPS] = _as_bytes(weight)
    return stored


def unpacked(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights = {
        name: each
        for name, each in stored.items()
        if not (name.endswith(_STEPS) and name.removesuffix(_STEPS) in stored)
    }
    return {name: each * stored[name + _STEPS] if name + _STEPS in stored else each for name, each in weights.items()}


def _as_bytes(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Return a matrix as bytes, and the size of a step in each row.

    A step has few digits, so that its multiples are exact, and a second rounding changes nothing.
    """
    mantissa, exponent = torch.frexp(matrix.abs().amax(1, keepdim=True).clamp(min=1e-20) / 127)
    steps = torch.ldexp(mantissa.half().float(), exponent)
    return (matrix / steps).round().to(torch.int8), steps
