"""From a user's lists, in any of their formats, to a `Lexicon`."""

from seqvat.formats.lexicons.reading import BUILT_IN, read_lexicon, within_limit

__all__ = ["BUILT_IN", "read_lexicon", "within_limit"]
