"""File formats."""

from seqvat.data.readers import auto  # it imports, and so registers, all the others
from seqvat.data.readers.base import DatasetReader

__all__ = ["DatasetReader"]
