"""Sentences that a corpus holds as words, written out as a person would type them."""

import re
from collections.abc import Iterable, Sequence

from seqvat import Sentence
from seqvat.data.spans import to_spans

CLOSING = {"''", "'", "n't", "'s", "'re", "'ve", "'ll", "'d", "'m"}
OPENING = {"(", "[", "$", "``"}


def gaps_of(words: Sequence[str], *, tight_dashes: bool = False) -> list[str]:
    """What stands before each word. Straight quotation marks open and close in turn."""
    gaps, quotes, is_held = [], 0, True
    for word in words:
        quotes += word == '"'
        is_dash, opens = tight_dashes and word == "--", word == '"' and quotes % 2 == 1
        closes = word.lower() in CLOSING or not word.strip(".,;:!?%)]") or (word == '"' and not opens)
        gaps.append("" if is_held or closes or is_dash else " ")
        is_held = opens or is_dash or word in OPENING
    return gaps


def record(sentence: Sentence, words: Iterable[str], gaps: Iterable[str]) -> dict:
    text, places = "", []
    for gap, word in zip(gaps, words, strict=True):
        text += gap + word
        places.append((len(text) - len(word), len(text)))
    spans = to_spans(sentence.tags)
    return {"text": text, "spans": [{"start": places[s][0], "end": places[e - 1][1], "label": t} for s, e, t in spans]}


def as_typed(sentences: Iterable[Sentence]) -> list[dict]:
    return [record(each, each.words, gaps_of(each.words)) for each in sentences]


def with_accent(word: str) -> str:
    """The word with an accent on its first small vowel."""
    return re.sub("[aeiou]", lambda vowel: "áéíöü"["aeiou".index(vowel[0])], word, count=1)
