"""Sequence taggers that learn from few labels and much raw text.

The names that `__init__.pyi` lists load on first use, so that importing seqvat does not import torch.
"""

import lazy_loader

from seqvat.common.version import VERSION as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
