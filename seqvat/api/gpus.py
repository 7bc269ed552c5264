"""Finding out whether torch would choose a GPU, without the seconds that importing it takes."""

import ctypes
import os
import sys
from importlib.util import find_spec

_CUDA_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_ROCM_DEVICE = "/dev/kfd"  # torch calls AMD's GPUs "cuda" too


def torch_has_a_gpu() -> bool:
    """Return whether torch is installed and sees a CUDA device. It is asked only on a machine with a driver."""
    if not _has_a_driver() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()


def _has_a_driver() -> bool:
    try:
        ctypes.CDLL(_CUDA_DRIVER)
    except OSError:
        return os.path.exists(_ROCM_DEVICE)
    return True
