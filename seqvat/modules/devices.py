"""Choosing a device, and controlling its randomness."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from seqvat.common.errors import SeqvatError


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """Return the device of this name. `auto` is CUDA where there is one, and the CPU otherwise."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise SeqvatError(f"unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.") from None
    backend = {"cpu": torch.cpu, "cuda": torch.cuda, "mps": torch.mps}.get(device.type)
    if backend is None or (device.index or 0) >= backend.device_count():
        raise SeqvatError(f"this machine has no device {name!r} that torch can use")
    return device


@contextmanager
def bfloat16(device: torch.device) -> Iterator[None]:
    """Run the block in bfloat16. Where the CPU lacks the instructions, torch's LSTM is used and not oneDNN's."""
    onednn: Any = torch.backends.mkldnn
    was_enabled = onednn.enabled
    onednn.enabled = was_enabled and onednn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    try:
        with torch.autocast(device.type, torch.bfloat16):
            yield
    finally:
        onednn.enabled = was_enabled


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw the random numbers of `seed` inside the block, and leave the stream outside it as it was."""
    generators = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()  # there are no generators before this
        index = torch.cuda.current_device() if device.index is None else device.index
        generators.append(torch.cuda.default_generators[index])
    elif device.type == "mps":
        generators.append(torch.mps._get_default_mps_generator())
    states = [generator.get_state() for generator in generators]
    for generator in generators:
        generator.manual_seed(seed)
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)
