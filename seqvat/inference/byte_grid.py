"""Int8 quantisation of matrices. Each row has a scale of its own, which is called its step."""

import numpy as np

from seqvat.inference.batches import Array

STEPS = ".steps"
"""In an archive, a matrix `NAME` of bytes has its steps in `NAME.steps`."""

LEAST_WORTH_PACKING = 1_000  # numbers


def as_bytes(matrix: Array, largest: int = 127) -> tuple[Array, Array]:
    """Return a matrix as whole numbers from -`largest` to `largest`, and the size of a step in each row, (N, 1).

    A step has few digits, so that its multiples are exact, and a second rounding changes nothing.
    """
    mantissa, exponent = np.frexp(np.abs(matrix).max(1, keepdims=True).clip(min=1e-20) / largest)
    steps = np.ldexp(mantissa.astype(np.float16).astype(np.float32), exponent)
    return (matrix / steps).round().astype(np.int8), steps
