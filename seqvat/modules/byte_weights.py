"""Storing a pretrained encoder's matrices at a byte a number, where they have been rounded to allow it."""

from collections.abc import Mapping

import torch
from torch import Tensor

from seqvat.inference.byte_grid import LEAST_WORTH_PACKING, STEPS, as_bytes


def on_byte_grid(matrix: Tensor) -> Tensor:
    counts, steps = _as_bytes(matrix)
    return counts * steps


def packed(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the weights with large matrices stored as bytes, wherever `unpacked` gives them back exactly."""
    stored = dict(weights)
    for name, weight in weights.items():
        is_large = weight.dim() == 2 and weight.dtype == torch.float32 and weight.numel() >= LEAST_WORTH_PACKING
        if is_large and ".model." in name:
            counts, steps = _as_bytes(weight)
            if torch.equal(counts * steps, weight):
                stored[name], stored[name + STEPS] = counts, steps
    return stored


def unpacked(stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights = {
        name: each for name, each in stored.items() if not (name.endswith(STEPS) and name.removesuffix(STEPS) in stored)
    }
    return {name: each * stored[name + STEPS] if name + STEPS in stored else each for name, each in weights.items()}


def _as_bytes(matrix: Tensor) -> tuple[Tensor, Tensor]:
    counts, steps = as_bytes(matrix.cpu().numpy())
    return torch.from_numpy(counts).to(matrix.device), torch.from_numpy(steps).to(matrix.device)
