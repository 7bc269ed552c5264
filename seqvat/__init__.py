"""Sequence taggers that learn from few labels and much raw text.

The names that `__init__.pyi` lists load on first use, so that importing seqvat does not import torch.
"""

import lazy_loader

from seqvat.common.errors import needs_whole_install
from seqvat.common.version import VERSION as __version__

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    with needs_whole_install():
        return _load(name)
