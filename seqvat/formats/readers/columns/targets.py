"""What a column file may hold beside one column of tags: intents, and the layers of nested spans."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from seqvat.common.errors import DataError
from seqvat.data.sentence import INTENT, Sentence
from seqvat.data.spans import OUTSIDE, from_layers, split_tag, to_layers, to_spans
from seqvat.formats.readers.columns.layout import Cells, Line
from seqvat.formats.readers.columns.roles import TAG_NAMES, Column, simplify

_COMMENT = re.compile(r'"?#\s*intent ?[=:](.*)', re.IGNORECASE)


class Intents:
    """Watches the lines go by, and gives each sentence the last `# intent = ...` since the sentence before."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.column = next((column for column in columns if simplify(column.name) == INTENT), None)
        self._comments: list[Line] = []

    def watch(self, lines: Iterator[Line]) -> Iterator[Line]:
        for number, line in lines:
            if comment := _COMMENT.match(line):
                self._comments.append((number, comment[1].strip(' \t,;"')))  # a spreadsheet pads the row
            yield number, line

    def of(self, block: Sequence[Cells]) -> dict[str, str]:
        above = [intent for number, intent in self._comments if number < block[0][0]]
        del self._comments[: len(above)]
        in_column = [cells[self.column.number] for _, cells in block] if self.column else []
        intent = next(filter(None, [*above[-1:], *in_column]), None)
        return {INTENT: intent} if intent else {}


def find_layers(columns: Sequence[Column]) -> list[Column]:
    """The columns of span tags, if there are several and they mark different spans.

    Columns that often agree are two opinions, such as gold and predicted tags, or coarse and fine types.
    """
    layers = [column for column in columns if column.holds_span_tags and not column.holds_chunks]
    if len(layers) < 2 or sum(simplify(column.name) in TAG_NAMES for column in layers) == 1:
        return []
    by_column = [to_spans(column.values) for column in layers]
    spans = [span for each in by_column for span in each]
    further = len(spans) - max(map(len, by_column))
    repeated, same_words = len(spans) - len(set(spans)), len(spans) - len({span[:2] for span in spans})
    return layers if 10 * repeated <= further and 2 * same_words <= further else []


def with_layers(sentence: Sentence, columns: Sequence[Sequence[str]], unknown_tag: str | None) -> Sentence:
    """The sentence with the spans of all the columns, the outermost in its `tags`."""
    for tags in columns:
        for position, tag in enumerate(tags):
            if tag != unknown_tag and not split_tag(tag):
                raise DataError(sentence.where(position), f"the tag {tag!r} is not O, B-TYPE or I-TYPE")
    outer, *inner = to_layers(from_layers(columns), len(sentence)) or [[OUTSIDE] * len(sentence)]
    rows = zip(outer, *columns, strict=True)
    tags_known = [None if tag == OUTSIDE and unknown_tag in written else tag for tag, *written in rows]
    return replace(sentence, tags=tags_known, inner_tags=inner or ())
