"""spaCy's rule tokenizer, run from its exported rules so that spaCy need not be installed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from seqvat.data.tokenizers import Tokenizer

_LONGEST_MERGE = 8  # pieces


@dataclass(frozen=True)
class RuleTokenizer(Tokenizer):
    patterns: Mapping[str, tuple[str, int] | None] = field(default_factory=dict)
    """The source and flags of "prefix", "suffix", "infix", "token" and "url"."""
    exceptions: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def _split_by_rules(self, chunk: str) -> list[int]:
        if self.language == "en" and chunk.isascii() and chunk.isalpha() and chunk not in self.exceptions:
            return [len(chunk)]  # every English pattern needs a mark or a digit, and trying them is slow
        before, after = list[str](), list[str]()
        while chunk and chunk not in self.exceptions and not self._find("token", chunk, "match"):
            match = self._find("prefix", chunk)
            prefix = match[0] if match else ""
            rest = chunk[len(prefix) :]
            match = None if prefix and rest in self.exceptions else self._find("suffix", rest)
            suffix = match[0] if match else ""
            if suffix and chunk[: -len(suffix)] in self.exceptions:
                prefix = ""
            if not (prefix or suffix):
                break
            before.append(prefix)
            after.append(suffix)
            chunk = chunk[len(prefix) : len(chunk) - len(suffix)]
        pieces = [piece for piece in (*before, *self._split_core(chunk), *reversed(after)) if piece]
        return [len(piece) for piece in self._rejoin_exceptions(pieces)]

    def _split_core(self, core: str) -> Sequence[str]:
        if core in self.exceptions:
            return self.exceptions[core]
        if self._find("token", core, "match") or self._find("url", core, "match"):
            return [core]
        cuts = [edge for infix in self._find("infix", core, "finditer") or () if infix.start() for edge in infix.span()]
        return [core[start:end] for start, end in pairwise([0, *cuts, len(core)])]

    def _rejoin_exceptions(self, pieces: list[str]) -> list[str]:
        """Join again the pieces of an exception, such as `:)` or `U.S.`, that the affix rules have cut up."""
        joined: list[str] = []
        start = 0
        while start < len(pieces):
            ends = range(min(len(pieces), start + _LONGEST_MERGE), start + 1, -1)
            end = next((end for end in ends if "".join(pieces[start:end]) in self.exceptions), None)
            joined += self.exceptions["".join(pieces[start:end])] if end else [pieces[start]]
            start = end or start + 1
        return joined

    def _find(self, name: str, text: str, method: str = "search") -> Any:
        return getattr(self._compiled[name], method)(text) if name in self._compiled else None

    @cached_property
    def _compiled(self) -> dict[str, re.Pattern[str]]:
        return {name: re.compile(*pattern) for name, pattern in self.patterns.items() if pattern}
