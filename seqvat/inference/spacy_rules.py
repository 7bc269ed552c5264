"""spaCy's tokenizer rules as plain data, so that a stored model tags without spaCy."""

import dataclasses
import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from seqvat.common.atomic import write_json
from seqvat.common.errors import SeqvatError, needs_whole_install
from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.tokenizers import Tokenizer, spacy_tokenizer

_METHODS = {
    "prefix": "prefix_search",
    "suffix": "suffix_search",
    "infix": "infix_finditer",
    "token": "token_match",
    "url": "url_match",
}


def tokenizer_rules(tokenizer: Tokenizer) -> dict[str, Any]:
    """Return what a `RuleTokenizer` needs beside the fields of `tokenizer`."""
    if tokenizer.style != "spacy":
        return {}
    from spacy.symbols import ORTH

    rules = spacy_tokenizer(tokenizer.language)
    if not hasattr(rules, "prefix_search"):
        raise SeqvatError(f"spaCy splits {tokenizer.language!r} by code and not by rules, which an export cannot hold")
    patterns = {name: getattr(getattr(rules, method), "__self__", None) for name, method in _METHODS.items()}
    return {
        "patterns": {name: pattern and (pattern.pattern, pattern.flags) for name, pattern in patterns.items()},
        "exceptions": {text: [piece[ORTH] for piece in pieces] for text, pieces in (rules.rules or {}).items()},
    }


def rules_if_any(tokenizer: Tokenizer) -> dict[str, Any]:
    """Return `tokenizer_rules`, or nothing for a language that spaCy splits by code."""
    with suppress(SeqvatError):
        return tokenizer_rules(tokenizer)
    return {}


def with_cached_rules(tokenizer: Tokenizer) -> Tokenizer:
    """Return the same tokenizer in a form that need not import spaCy, once the user's cache holds its rules.

    That serves the archives of formats 1 to 3, which do not hold the rules themselves.
    """
    if tokenizer.style != "spacy":
        return tokenizer
    with needs_whole_install():
        from importlib.metadata import version

        from platformdirs import user_cache_path

        release = version("spacy")
    file = user_cache_path("seqvat") / f"spacy-{release}-{quote(tokenizer.language, safe='')}.json"
    with suppress(OSError, ValueError, TypeError):  # not there yet, or damaged
        return RuleTokenizer(**dataclasses.asdict(tokenizer), **json.loads(file.read_bytes()))
    with suppress(OSError, SeqvatError):  # a read-only disk, or a language that has no rules
        write_json(file, tokenizer_rules(tokenizer))
    return tokenizer
