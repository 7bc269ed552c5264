"""The words that a model reads: those of live text, and of records that came already cut, made the same."""

import logging
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from seqvat.data.lexicon import Lexicon
from seqvat.data.sentence import Location, Sentence, Source, has_its_text
from seqvat.data.spans import OUTSIDE, Tags, from_layers
from seqvat.data.text import CHARACTER, Offsets, over_characters, over_words, split_at_edges
from seqvat.data.tokenizers import Tokenizer
from seqvat.data.word_rule import LINE_BREAK, LINE_BREAK_OR_TAB, NEW_LINE

logger = logging.getLogger(__name__)

_SAMPLE = 2_000  # sentences
_TOLERANCE = 0.05  # the share of labelled words that the tokenizer may cut otherwise


def cut_live_text(
    text: str, tokenizer: Tokenizer, rules: Lexicon, location: Location | None = None, **of_source: Any
) -> Sentence:
    """Cut a text into the words that a model reads.

    A word is also cut where the match of a rule starts or ends inside it.
    """
    words, as_cut = tokenizer.cut(text)
    ruled = rules.spans_in_text(text, as_cut) if rules.lists and not of_source.get("came_split") else None
    offsets = _with_line_breaks(text, split_at_edges(as_cut, ruled) if ruled else as_cut, tokenizer)
    if ruled:
        ruled = [span for span in over_words(ruled, offsets) if span.start < span.end]
    if len(offsets) != len(words):
        words = _words_at(text, offsets, tokenizer)
    return Sentence(words, location=location, source=Source(text=text, offsets=offsets, ruled=ruled, **of_source))


def recut(sentence: Sentence, tokenizer: Tokenizer, *, has_spans: bool = True) -> Sentence:
    """Return the sentence with its words cut as live text is, if the tokenizer asks for that.

    Span tags are IOB2, and their edges stay. A piece takes the tag and the columns of the word that it begins in.
    """
    if not (tokenizer.recuts or tokenizer.unspaced) or not sentence:
        return sentence
    has_text = has_its_text(sentence)
    text, offsets = _as_written(sentence) if has_text else _laid_out(sentence.words)
    source = sentence.source
    if tokenizer.recuts:
        pieces = _cut_between(text, offsets, tokenizer)
        if has_text and not source.came_split:
            spans = from_layers([sentence.tags or (), *sentence.inner_tags])
            pieces = split_at_edges(pieces, over_characters(spans, offsets))
        pieces = _with_line_breaks(text, pieces, tokenizer) if has_text else pieces
    else:
        pieces = _cut_unspaced_words(text, offsets, tokenizer)
    words = _words_at(text, pieces, tokenizer)
    if pieces == offsets and words == list(sentence.words):
        return sentence
    starts = [start for start, _ in offsets]
    owners = [max(0, bisect_right(starts, start) - 1) for start, _ in pieces]
    if has_text:
        source = replace(source, offsets=pieces)
    elif source.offsets:
        source = replace(source, offsets=[source.offsets[owner] for owner in owners])
    elif tokenizer.recuts:
        source = replace(source, text=text, offsets=pieces, came_split=True)

    def spread(tags: Tags, *, has_spans: bool = True) -> Tags:
        return _spread_spans(tags, owners, words) if has_spans else [tags[owner] for owner in owners]

    return replace(
        sentence,
        source=source,
        words=words,
        tags=sentence.tags and spread(sentence.tags, has_spans=has_spans),
        inner_tags=[[tag or OUTSIDE for tag in spread(tags)] for tags in sentence.inner_tags] or (),
        columns={name: [values[owner] for owner in owners] for name, values in sentence.columns.items()},
    )


def warn_if_split_otherwise(sentences: Sequence[Sentence], tokenizer: Tokenizer) -> None:
    """Warn if the tokenizer would not give the labelled words from their text.

    Dev is cut as the training data is, so its scores cannot show that live text will be cut another way.
    """
    if tokenizer.recuts:
        return
    words, missed, example = 0, 0, ""
    for sentence in filter(None, sentences[:: len(sentences) // _SAMPLE + 1]):
        text, offsets = _as_written(sentence) if has_its_text(sentence) else _laid_out(sentence.words)
        found = _cut_between(text, offsets, tokenizer)
        lost = sorted(set(offsets) - set(found))
        words, missed = words + len(offsets), missed + len(lost)
        if lost and not example:
            start, end = lost[0]
            instead = [text[first:last][:40] for first, last in found if first < end and last > start]
            example = f"{sentence.where()}: the word {text[start:end][:40]!r} would be read as {instead[:10]}"
    if missed > _TOLERANCE * words:
        logger.warning(
            "%s. The tokenizer (%s) cuts %.0f%% of the labelled words otherwise, so live text will score below dev. "
            "See the `tokenizer` key.",
            *(example, tokenizer.description, 100 * missed / words),
        )


def _as_written(sentence: Sentence) -> tuple[str, Offsets]:
    return sentence.source.text or "", list(sentence.source.offsets)


def _laid_out(words: Sequence[str]) -> tuple[str, Offsets]:
    """Return a text for words that have none. Words have spaces between, and characters none."""
    is_unspaced = [not word.isascii() and bool(CHARACTER.search(word)) for word in words]
    spaced = [word if any(is_unspaced[place : place + 2]) else word + " " for place, word in enumerate(words)]
    edges = pairwise(accumulate(map(len, spaced), initial=0))
    offsets = [(start, start + len(word)) for word, (start, _) in zip(words, edges, strict=True)]
    return "".join(spaced)[: offsets[-1][1]], offsets


def _cut_between(text: str, offsets: Offsets, tokenizer: Tokenizer) -> Offsets:
    """Cut the text from the first of these words to the last, and return the offsets in the whole text."""
    shift = offsets[0][0]
    return [(start + shift, end + shift) for start, end in tokenizer.offsets(text[shift : offsets[-1][1]])]


def _cut_unspaced_words(text: str, offsets: Offsets, tokenizer: Tokenizer) -> Offsets:
    """Cut the words of unspaced scripts into characters. A vowel or tone mark that stood alone joins its letter."""
    characters = CHARACTER.finditer(text, offsets[0][0], offsets[-1][1])
    inside = {place for found in characters for place in range(found.start() + 1, found.end())}
    pieces: list[tuple[int, int]] = []
    for start, end in offsets:
        word = text[start:end]
        is_cut = tokenizer.style == "characters" or CHARACTER.search(word) or word.isspace()
        parts = tokenizer.offsets(word) if is_cut else [(0, len(word))]
        for first, last in parts:
            if pieces and start + first in inside:
                pieces[-1] = (pieces[-1][0], start + last)
            else:
                pieces.append((start + first, start + last))
    return pieces


def _with_line_breaks(text: str, offsets: Offsets, tokenizer: Tokenizer) -> Offsets:
    """Return the offsets with one more for each gap between words that holds a line break, if the model reads those."""
    if not tokenizer.sees_lines:
        return offsets
    pattern = LINE_BREAK_OR_TAB if tokenizer.sees_tabs else NEW_LINE
    breaks = (pattern.search(text, end, start) for (_, end), (start, _) in pairwise(offsets) if end < start)
    return sorted([*offsets, *(found.span() for found in breaks if found)])


def _words_at(text: str, offsets: Offsets, tokenizer: Tokenizer) -> list[str]:
    return [tokenizer.as_read(text[start:end]) for start, end in offsets]


def _spread_spans(tags: Tags, owners: Sequence[int], pieces: Sequence[str]) -> Tags:
    spread = [tags[owner] for owner in owners]
    for place, (previous, owner) in enumerate(pairwise([-1, *owners])):
        tag = tags[owner]
        if tag and tag != OUTSIDE:
            # The word that opened the span may have left no piece, if it was a space or a lone mark.
            spread[place] = ("B" if f"B{tag[1:]}" in tags[previous + 1 : owner + 1] else "I") + tag[1:]
    for place, (piece, following) in enumerate(zip(pieces, spread[1:], strict=False)):
        if piece == LINE_BREAK:
            if (spread[place] or "").startswith("B-") and following == f"I{str(spread[place])[1:]}":
                following = spread[place + 1] = spread[place]
            spread[place] = following if following is None or following.startswith("I-") else OUTSIDE
    return spread
