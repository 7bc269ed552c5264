"""Masking the texts of one job: all of them are judged first, so that a name found in any is masked in each."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np
import regex

from seqvat.common.errors import DataError, did_you_mean
from seqvat.common.lazy_patterns import on_first_use
from seqvat.data.lexicon import Lexicon
from seqvat.data.patterns import all_patterns
from seqvat.data.sentence import Sentence
from seqvat.data.spans import OUTSIDE, Span
from seqvat.data.tokenizers import Tokenizer
from seqvat.data.word_rule import LINE_BREAK
from seqvat.inference.predictor import BasePredictor, ReadText, windows
from seqvat.inference.profile import STRETCH_WORDS, Profile
from seqvat.inference.readings import Reading
from seqvat.redaction.decoding import Rewritten, decoded, encoded_runs
from seqvat.redaction.masks import ENCODED, Mask, Reason, apart, joined
from seqvat.redaction.names import Names
from seqvat.redaction.pseudonyms import Pseudonyms
from seqvat.redaction.threshold import SURE, threshold_for, word_scores

Masking = Literal["label", "mask", "pseudonym"]

_BETWEEN_WORDS = on_first_use(regex.compile, r"[-_.]|(?<=\p{Ll}{2})(?=\p{Lu})|(?<=\p{L}{2})(?=\d)|(?<=\d)(?=\p{L}{2})")
_TITLE_WORDS = frozenset(
    """account address age amount archive attachment balance birth body card category city client code comment
    comments company content contract contracts copy country created csv customer data date description dob
    doc docs document documents docx draft email eml export file files final first folder form full gender
    html iban id image img inbox index input invoice invoices ip item items json key label last letter
    letters list log logs mail mailbox memo message messages meta metadata mobile name names no note notes
    number of order patient pdf phone postcode qty quantity query record records ref report reports scan
    scans sent sentence sex sheet source ssn status street subject summary surname table tel test text
    ticket time timestamp title total txt type updated url user username utt utterance value version xlsx
    xml zip""".split()
)
"""In the name of a file, a column or a field, these are never a name by themselves."""
_MAIL_HEADER = on_first_use(regex.compile, r"^(?:From|Sender|Reply-To|To|Cc|Bcc|Date|Subject):", regex.MULTILINE)
_LONGEST_TITLE = 8  # words; what is longer is judged as any text is
_LONGEST_VALUE = 8  # words; a longer cell of a masked column is prose, and not a name
_FOR_RULES = Tokenizer("standard", unspaced=True)


class Piece(NamedTuple):
    """A text that is judged by itself: a document, a cell, or the name of a file or a column."""

    text: str
    heading: str = ""
    """That of its column or field. Under "Phone", a few digits are a phone number."""
    masked_as: str = ""
    """A label, if all of it is to be masked."""
    is_title: bool = False
    """Whether it names a file, a column or a field. Its words may then be joined, as in `ann_lee` or `AnnLee`."""

    @classmethod
    def title(cls, text: str) -> "Piece":
        return cls(text, is_title=len(text.split()) <= _LONGEST_TITLE)


class Redactor:
    """Masks the texts of one job. Give it all of them to `judge`, and then each document to `redact`.

    Without a `model`, only the patterns and the `rules` find anything. `key` holds an earlier job's pseudonyms.
    """

    def __init__(
        self,
        model: BasePredictor | None,
        *,
        recall: float = 0.98,
        types: Collection[str] | None = None,
        style: Masking = "label",
        patterns: bool = True,
        rules: Lexicon | None = None,
        key: Mapping[str, str] | None = None,
    ) -> None:
        if model and (not model.tagset.has_spans or model.columns):
            raise DataError("", "only a model that finds spans in plain text can redact")
        if not (model or patterns or rules):
            raise DataError("", "with no model, no patterns and no rules, nothing would be masked")
        if not 0 < recall < 1:
            raise DataError("", "the recall must be above 0 and below 1: no model can promise to find everything")
        if style not in get_args(Masking):
            raise DataError("", f"there is no style {style!r}. {did_you_mean(style, get_args(Masking))}")
        self._model = model
        self._style = style
        self._rules = (model.description.rules if model else Lexicon()).extended_by(rules or Lexicon())
        self._patterns = all_patterns() if patterns else []
        self.types = self._checked(types)
        if not model:
            self._patterns = [pattern for pattern in self._patterns if pattern.label in self.types]
        held_out = model.description.held_out if model else ()
        self.num_held_out = sum(label in self.types for label, *_ in held_out)
        needs_the_model = model and any(label in model.span_labels for label in {*self.types} - {*self._rules.labels})
        self.threshold = threshold_for(recall, held_out, self.types) if needs_the_model or self.num_held_out else SURE
        self._names = Names(model.description.words if model else ())
        self.pseudonyms = Pseudonyms(self._names, key or {})
        self._judged: dict[bytes, tuple[Mask, ...]] = {}
        self.counts = Counter[str]()
        """Of what has been masked, by type."""
        self.profile = Profile()
        """The figures of all the text that the model has read."""
        self._stretch = Profile()
        self._oddities: list[str] = []

    def redact_texts(self, texts: Sequence[str], read: Sequence[ReadText] | None = None) -> list[str]:
        """Redact some texts as one job, in which each is a document. `read` is as for `judge`."""
        pieces = list(map(Piece, texts))
        self.judge(pieces, read)
        return [self.redact([piece])[0] for piece in pieces]

    def judge(self, pieces: Iterable[Piece], read: Sequence[ReadText] | None = None) -> None:
        """Find what is to be masked in each piece, and remember that and the names.

        A caller that runs the model itself gives as `read` what the model made of each piece's `text_for_model`.
        """
        if read is not None:
            for piece, reading in zip(pieces, read, strict=True):
                self._judge(piece, reading)
            return
        new = (piece for piece in dict.fromkeys(pieces) if _digest(piece) not in self._judged)
        for window in windows(new, lambda piece: len(piece.text) // 6):
            if self._model:
                self.judge(window, self._model.read_texts(list(map(text_for_model, window))))
            else:
                for piece in window:
                    self._judge(piece, None)

    def masks(self, piece: Piece) -> list[Mask]:
        """Return what is masked in a piece, in order: what was found in it, and every name of the job."""
        digest = _digest(piece)
        if digest not in self._judged:  # its file has changed since
            self.judge([piece])
        found = self._judged[digest]
        if piece.masked_as:
            return list(found)
        masks = [self._as_named(mask) for mask in found if mask.label != OUTSIDE]
        view = decoded(piece.text)
        masks += self._repeats(view)
        if view.earlier:  # what looks like an escape may be none, as in C:\Users\tolan
            is_masked = _coverage(masks, piece.text)
            masks += (
                mask for mask in self._repeats(Rewritten(piece.text)) if 1 not in is_masked[mask.start : mask.end]
            )
        if piece.is_title:
            masks = [mask for mask in masks if not (mask.is_repeat and mask.name.lower() in _TITLE_WORDS)]
        kept = [mask for mask in found if mask.label == OUTSIDE]
        if kept:
            is_kept = _coverage(kept, piece.text)
            masks = [mask for mask in masks if not all(is_kept[mask.start : mask.end])]
        return joined(apart(masks, piece.text), piece.text, keeps_names_apart=self._style == "pseudonym")

    def redact(self, document: Sequence[Piece]) -> list[str]:
        """Return the masked text of each piece of one document, such as the cells of a row."""
        masks = list(map(self.masks, document))
        mentions = [(mask.label, mask.name) for of_piece in masks for mask in of_piece]
        self.counts.update(label for label, _ in mentions)
        pseudonyms = {}
        if self._style == "pseudonym":
            pseudonyms = self.pseudonyms.of_document([mention for mention in mentions if mention[0] != ENCODED])
        results = []
        for piece, of_piece in zip(document, masks, strict=True):
            parts, done = [], 0
            for mask in of_piece:
                stand_in = pseudonyms.get((mask.label, mask.name), f"[{mask.label}]")
                if self._style == "mask":
                    stand_in = regex.sub(r"\S", "█", piece.text[mask.start : mask.end])
                parts += [piece.text[done : mask.start], stand_in]
                done = mask.end
            results.append("".join(parts) + piece.text[done:])
        return results

    def warn_if_unlike(self) -> None:
        """Log a warning if the text so far is unlike the model's own."""
        if self._model:
            self._model.drift.warn_of(self.take_oddities() or self._model.drift.oddities(self.profile))

    def take_oddities(self) -> list[str]:
        """Describe how any stretch of the text that was judged since the last call is unlike the model's dev text."""
        self._end_stretch()
        oddities, self._oddities = self._oddities, []
        return oddities

    def _checked(self, types: Collection[str] | None) -> list[str]:
        """Return the types that were asked for. By default they are the model's, or without one the patterns'."""
        of_patterns = [pattern.label for pattern in self._patterns]
        usual = self._model.span_labels if self._model else of_patterns
        chosen = list(dict.fromkeys([types] if isinstance(types, str) else types or usual))
        known = {*usual, *of_patterns, *self._rules.labels}
        for label in chosen:
            if label not in known:
                owner = "the model has" if self._model else "the patterns have"
                raise DataError("", f"{owner} no type {label!r}. {did_you_mean(label, known)}")
        return chosen

    def _judge(self, piece: Piece, read: ReadText | None) -> None:
        view = decoded(piece.text)
        whole = []
        if piece.masked_as and piece.text.strip():
            whole.append(self._whole_mask(piece, view.text.strip()))
        masks: list[Mask] = []
        views = [view, Rewritten(piece.text)] if view.earlier else [view]
        for each in views:
            masks += self._rule_masks(each)
            masks += self._pattern_masks(each, piece.heading)
        if read:
            masks += self._model_masks(_view_for_model(piece, view), read, is_title=piece.is_title)
        self._judged[_digest(piece)] = tuple(whole or masks)

    def _whole_mask(self, piece: Piece, value: str) -> Mask:
        if len(value.split()) <= _LONGEST_VALUE and not (value.islower() and self._names.is_common(value)):
            self._names.add(value, piece.masked_as, overrules=True)
        start = len(piece.text) - len(piece.text.lstrip())
        return Mask(start, len(piece.text.rstrip()), piece.masked_as, Reason.RULE, value)

    def _rule_masks(self, view: Rewritten) -> Iterator[Mask]:
        """Yield every match of a rule, even one that loses to an overlapping match."""
        if not self._rules.lists:
            return
        matches = [
            each for each in self._rules.matches_in_text(view.text, _FOR_RULES.offsets(view.text)) if each.case_fits
        ]
        is_kept = _coverage((match for match in matches if match.label == OUTSIDE), view.text)
        for start, end, label, _ in matches:
            if 0 in is_kept[start:end]:
                self._names.add(view.text[start:end], label)
            yield _mask(view, Span(start, end, label), Reason.RULE)

    def _pattern_masks(self, view: Rewritten, heading: str) -> Iterator[Mask]:
        """Yield the matches of the patterns, and the encoded runs."""
        before = f"{heading}: " if heading else ""
        for pattern in self._patterns:
            for start, end in pattern.matches(before + view.text):
                if end > len(before):
                    mask = _mask(view, Span(max(0, start - len(before)), end - len(before), pattern.label), Reason.RULE)
                    if sum(map(str.isdecimal, mask.name)) >= 7 and not any(map(str.isalpha, mask.name)):
                        self._names.add_identifier(mask.name, mask.label)  # elsewhere it may lack a word like "tel"
                    yield mask
        for start, end in encoded_runs(view.text):
            yield _mask(view, Span(start, end, ENCODED), Reason.RULE)._replace(name="")

    def _model_masks(self, view: Rewritten, read: ReadText, *, is_title: bool) -> Iterator[Mask]:
        for sentence, reading in zip(read.query.sentences, read.readings, strict=True):
            offsets = sentence.source.offsets
            for (first, end, label), reason in self._found(sentence, reading):
                start, stop = offsets[first][0], offsets[end - 1][1]
                mask = _mask(view, Span(start, stop, label), reason)
                header = _MAIL_HEADER.match(view.text, start)
                is_a_header = header and stop <= header.end()
                if is_a_header or (is_title and not self._may_be_a_name(mask)):
                    continue
                if reason == Reason.DOUBT:
                    self._names.add_doubtful(mask.name, label)
                else:
                    self._names.add(mask.name, label)
                yield mask
            if not is_title:
                self._watch(sentence, reading)

    def _found(self, sentence: Sentence, reading: Reading) -> Iterator[tuple[Span, Reason]]:
        """Yield spans of words: those of the model and its rules, and then other words that reach the threshold."""
        assert self._model
        labels = self._model.span_labels
        spans = [span for span in sentence.source.ruled or () if span.label != OUTSIDE]
        spans += (span for span in (*reading.spans, *reading.inner_spans) if span.label in self.types)
        yield from ((span, Reason.NAME) for span in spans)
        in_a_span = {word for start, end, _ in spans for word in range(start, end)}
        chosen = [label for label in labels if label in self.types]
        scores = word_scores(sentence.words, reading, self._model.tagset, labels)[:, list(map(labels.index, chosen))]
        for word in np.flatnonzero(scores.sum(1) >= self.threshold).tolist():
            if word not in in_a_span and sentence.words[word] != LINE_BREAK:
                yield Span(word, word + 1, chosen[scores[word].argmax()]), Reason.DOUBT

    def _may_be_a_name(self, mask: Mask) -> bool:
        """Return whether a model's guess at a title counts.

        With no sentence around them, most words are doubtful to it.
        """
        words = [word for word in mask.name.split() if len(word) > 1 and word.lower() not in _TITLE_WORDS]
        has_a_rare_word = any(not self._names.is_common(word) and not word.isdecimal() for word in words)
        if mask.reason == Reason.NAME:
            return has_a_rare_word or (len(words) > 1 and mask.name.istitle())
        return has_a_rare_word and not mask.name.islower()

    def _repeats(self, view: Rewritten) -> Iterator[Mask]:
        for span in self._names.find(view.text):
            yield _mask(view, span, Reason.NAME)._replace(is_repeat=True)

    def _as_named(self, mask: Mask) -> Mask:
        """Return a model's span with the label that its name has throughout.

        A span that is several known names side by side gets a lower priority, so that each is masked separately.
        """
        if mask.reason != Reason.NAME:
            return mask
        if self._names.is_several(mask.name):
            return mask._replace(reason=Reason.DOUBT)
        return mask._replace(label=self._names.label_of(mask.name) or mask.label)

    def _watch(self, sentence: Sentence, reading: Reading) -> None:
        assert self._model
        self._model.drift.count(self._stretch, [sentence], len(reading.spans))
        if self._stretch.words >= STRETCH_WORDS:
            self._end_stretch()

    def _end_stretch(self) -> None:
        if self._model:
            self.profile.add(self._stretch)
            self._oddities = self._oddities or self._model.drift.oddities_of_stretch(self._stretch)
            self._stretch = Profile()


class RedactingPredictor(BasePredictor):
    """A predictor that can also mask what it finds."""

    def redact(
        self,
        text: str,
        *,
        recall: float = 0.98,
        types: Collection[str] | None = None,
        style: Masking = "label",
        patterns: bool = True,
    ) -> str:
        """Return the text with its spans masked, and any word that may lie in one, so that a share `recall` is covered.

        With `patterns`, e-mail addresses, phone numbers and other identifiers of fixed form are masked too.
        """
        redactor = Redactor(self, recall=recall, types=types, style=style, patterns=patterns)
        (redacted,) = redactor.redact_texts([text])
        redactor.warn_if_unlike()
        return redacted


def text_for_model(piece: Piece) -> str:
    """Return what the model is given to read of a piece."""
    return _view_for_model(piece, decoded(piece.text)).text


def _view_for_model(piece: Piece, view: Rewritten) -> Rewritten:
    """Return the decoded text with spaces for its encoded runs, and for a title between its words."""
    view = view.blanked(encoded_runs(view.text))
    return view.replaced(_BETWEEN_WORDS, lambda _: " ") if piece.is_title else view


def _mask(view: Rewritten, span: Span, reason: Reason) -> Mask:
    """Turn a span of a decoded view into a mask over the original text."""
    return Mask(*view.in_original(span.start, span.end), span.label, reason, view.text[span.start : span.end])


def _coverage(ranges: Iterable[tuple[int, int, *tuple[object, ...]]], text: str) -> bytearray:
    """Return, for each character, 1 if it lies in one of the ranges and else 0."""
    is_covered = bytearray(len(text))
    for start, end, *_ in ranges:
        is_covered[start:end] = b"\1" * (end - start)
    return is_covered


def _digest(piece: Piece) -> bytes:
    """Return a hash that stands for a piece, so that a job's text need not stay in memory."""
    return hashlib.blake2b(repr(piece).encode(), digest_size=16).digest()
