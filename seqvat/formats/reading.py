"""From a reader's config and a path to checked sentences, with composed accents and span tags in IOB2."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from seqvat.common.config import apply_overrides, evaluate_jsonnet
from seqvat.common.errors import ConfigError, DataError, SeqvatError, flag_or_argument
from seqvat.common.schema import Lazy, check, configurable_arguments, dump
from seqvat.data.renaming import Renaming, types_named_by
from seqvat.data.sentence import Location, Sentence, checked, labels_type
from seqvat.data.spans import OUTSIDE, UNTYPED, from_layers, from_spans, name_scheme, split_tag, to_iob2, to_spans
from seqvat.data.tagset import TagSet
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.file_sample import SAMPLED_LINES, FileSample
from seqvat.formats.files import suffix_of
from seqvat.formats.findings import Finding, Findings
from seqvat.formats.readers import DatasetReader
from seqvat.formats.readers.auto import Auto
from seqvat.formats.readers.base import FileReader, findings_of
from seqvat.formats.readers.records.memory import Memory

logger = logging.getLogger(__name__)

_SUFFIXED = re.compile(r"(.+)[-_]([BIES])")


_NAME_A_READER = "If its lines hold labels, name their reader; docs/reference/data.md lists the formats that are read."
_XML = "This kind of XML is not read. Convert it to one of the formats in docs/reference/data.md."
_LABEL_LIKE = re.compile(
    r"""\S\t\S | (?<![\w-])[BI]-[A-Za-z] | \w/[A-Z]{2,3}[ ]\w++/[A-Z]       # columns, span tags, word/TAG
      | </\w | \[/\w | \[[A-Z]{3,}\b | \(\w++[ ]\( | "\s*+:               # paired tags, brackets, trees, JSON""",
    re.VERBOSE,
)


Node = str | Mapping[str, Any]
"""A reader's name, or its object in a config."""


@dataclass(frozen=True)
class LabelledData:
    sentences: list[Sentence]
    scheme: str
    """The scheme that the file is written in, or "plain"."""
    former_types: frozenset[str] = frozenset()
    """If it has been renamed, the types that the file has."""

    @property
    def has_spans(self) -> bool:
        return self.scheme != "plain"

    def renamed(self, renaming: Renaming) -> "LabelledData":
        """Return the data with new names for its types."""
        if not renaming:
            return self
        former_types = frozenset(types_named_by(self.sentences, has_spans=self.has_spans))
        sentences = [renaming.record(sentence, has_spans=self.has_spans) for sentence in self.sentences]
        return LabelledData(sentences, self.scheme, former_types)


def read_labelled(reader: DatasetReader, path: str, *, has_spans: bool | None = None) -> LabelledData:
    """Read a file's checked sentences, with span tags in IOB2. `has_spans` is what a model expects of the tags."""
    data = normalise_tags(read_as_written(reader, path), reader.marks_spans(), expected=has_spans)
    logger.info(
        "%s: %s; %s tags; %s sentences.", path, reader.describe_format(), data.scheme, f"{len(data.sentences):,}"
    )
    return data


def read_raw(reader: DatasetReader, path: str) -> Iterator[Sentence]:
    """Yield a file's checked sentences without their labels."""
    return _located(reader.read_raw(path), path)


def read_as_written(reader: DatasetReader, path: str) -> list[Sentence]:
    """Read labelled sentences with their tags in the file's own scheme. Raise an error if any has no labels."""
    sentences = list(read_sentences(reader, path))
    for sentence in sentences:
        if sentence.tags is None and not sentence.labels:
            problem = f"no tags found: the file was read as {reader.describe_format()}"
            raise DataError(sentence.where(), f"{problem}. {_advice_on_no_tags(reader, path)}")
    if not any(sentences):
        raise DataError(path, "holds no records, and so holds no sentences")
    if not any(sentence.labels or any(sentence.tags or ()) for sentence in sentences):
        raise DataError(path, f"every tag is unknown: the file was read as {reader.describe_format()}")
    classes = _unprefixed_classes(sentences) if reader.marks_spans() is None else ""
    if classes:
        advice = "set the reader's tags: 'classes' to make a span of each run, or tags: 'plain' to tag single words"
        reader.report_findings(Findings([Finding("no B- or I- prefixes", path, f"{classes} beside O; {advice}")]))
    unlisted = _spans_of_unlisted_types(sentences)
    if unlisted:
        reader.report_findings(unlisted)
    return sentences


def _spans_of_unlisted_types(sentences: Sequence[Sentence]) -> Findings:
    """Return a finding for each record with a span of a type that its `types` lacks, which is often a slip."""
    findings = Findings()
    for sentence in sentences:
        if sentence.types is not None:
            labels = {span.label for span in from_layers([sentence.tags or (), *sentence.inner_tags])}
            unlisted = ", ".join(sorted(label for label in labels if not labels_type(sentence, label)))
            if unlisted:
                detail = f"`types` lacks {unlisted}, so the record's spans of it train, and are not scored"
                findings.add("span of an unlisted type", sentence.where(), detail)
    return findings


def _advice_on_no_tags(reader: DatasetReader, path: str) -> str:
    if findings_of(reader).holds == "records":
        return "If a field holds intents, name it as the reader's intent_field. For spans, see docs/reference/data.md."
    if _is_xml(FileSample(path)):
        return _XML
    return f"That serves as raw text. {_NAME_A_READER}"


def _unprefixed_classes(sentences: Sequence[Sentence]) -> str:
    """Return some of the tags, if they look like entities with no prefixes: O is common, and no tag has one."""
    counts = Counter(tag for sentence in sentences for tag in sentence.tags or () if tag)
    if 5 * (counts[OUTSIDE] + counts["o"]) < counts.total() or _prefixed_forms(counts) or _look_like_spans(counts):
        return ""
    return ", ".join([tag for tag, _ in counts.most_common(4) if tag.upper() != OUTSIDE][:3])


def read_sentences(reader: DatasetReader, path: str) -> Iterator[Sentence]:
    return _located(reader.read(path), path)


def _located(sentences: Iterable[Sentence], path: str) -> Iterator[Sentence]:
    """Check each sentence, and give it a location if its reader gave none."""
    for number, sentence in enumerate(sentences, start=1):
        if sentence.location is None:
            sentence = replace(sentence, location=Location(f"{path}, sentence", number))
        yield checked(sentence)


def normalise_tags(
    sentences: list[Sentence], marks_spans: bool | None, *, expected: bool | None = None
) -> LabelledData:
    """Decide whether the tags mark spans, and if so convert them to IOB2.

    `marks_spans` is what the reader knows, and `expected` what a model needs. None leaves it to the look of the tags.
    """
    counts = Counter(tag for sentence in sentences for tag in sentence.tags or () if tag)
    prefixed = _prefixed_forms(counts)
    if prefixed and marks_spans is not False and expected is not False:
        sentences = [_with_tags_renamed(sentence, prefixed) for sentence in sentences]
        counts = Counter({prefixed.get(tag, tag): count for tag, count in counts.items()})
    if marks_spans is None:
        marks_spans = _look_like_spans(counts) if expected is None else expected
    if expected is not None and marks_spans != expected:
        raise DataError(
            sentences[0].where(), f"the model's tags are {'spans' if expected else 'plain'}, and these are not"
        )
    if not marks_spans:
        return LabelledData([replace(sentence, types=None) for sentence in sentences], "plain")
    strays = {tag for tag in counts if split_tag(tag) is None}
    if strays:
        sentence, position = _first_use(sentences, strays)
        raise DataError(
            sentence.where(position),
            f"the tag {(sentence.tags or ())[position]!r} is not O, B-TYPE or I-TYPE, as span tags are. "
            "Mend it, or set dataset_reader.unknown_tag (it means unknown) "
            "or dataset_reader.tags ('plain' or 'classes').",
        )
    scheme = name_scheme([sentence.tags or () for sentence in sentences])
    return LabelledData(list(map(_in_iob2, sentences)), scheme)


def _with_tags_renamed(sentence: Sentence, names: Mapping[str, str]) -> Sentence:
    if not sentence.tags:
        return sentence
    return replace(sentence, tags=[names.get(tag, tag) if tag else tag for tag in sentence.tags])


def _in_iob2(sentence: Sentence) -> Sentence:
    if sentence.tags is None:
        return sentence
    inner_tags = [from_spans(to_spans(tags), len(tags)) for tags in sentence.inner_tags] or ()
    return replace(sentence, tags=to_iob2(sentence.tags), inner_tags=inner_tags)


def warn_of_unseen_tags(sentences: Iterable[Sentence], tagset: TagSet) -> None:
    seen = {*tagset.decode(range(len(tagset))), None}
    first_use: dict[str, str] = {}
    for sentence in sentences:
        for position, tag in enumerate(sentence.tags or ()):
            if tag and tag not in seen:
                first_use.setdefault(tag[2:] if tagset.has_spans else tag, sentence.where(position))
    if first_use:
        where = next(iter(first_use.values()))
        logger.warning("%s: never seen in training, so always a miss: %s.", where, ", ".join(first_use))


def warn_of_unseen_labels(records: Sequence[Sentence], known: Mapping[str, Sequence[str]]) -> None:
    """Warn of the sentence labels of these records that are not among the values that a model has `known`."""
    for name, values in known.items():
        unseen = [record for record in records if record.labels.get(name) not in (None, *values)]
        if unseen:
            listed = ", ".join(dict.fromkeys(record.labels[name] for record in unseen))
            logger.warning("%s: never seen in training, so always a miss: the %s %s.", unseen[0].where(), name, listed)


def _prefixed_forms(counts: Counter[str]) -> dict[str, str]:
    """Return `B-PER` for `PER-B` and so on, if every tag but O is written that way round."""
    matches = [_SUFFIXED.fullmatch(tag) for tag in counts if tag != OUTSIDE]
    if not all(matches) or all(map(split_tag, counts)):
        return {}
    return {match[0]: f"{match[2]}-{match[1]}" for match in matches if match}


def _look_like_spans(counts: Counter[str]) -> bool:
    """Return whether most tags mark spans. Parts of speech may include O, B and I, and spans may have a typo.

    Distinct tags are counted too, or `0` written for O throughout would make the tags plain.
    """
    parts = {tag: split_tag(tag) for tag in counts}
    if all(parts.values()):
        return True
    typed = [counts[tag] for tag, part in parts.items() if part and part[0] != OUTSIDE and part[1] != UNTYPED]
    strays = [counts[tag] for tag, part in parts.items() if part is None and any(map(str.isalnum, tag))]
    return bool(typed) and (sum(typed) >= sum(strays) or len(typed) >= len(strays))


def _first_use(sentences: Sequence[Sentence], tags: set[str]) -> tuple[Sentence, int]:
    return next((s, position) for s in sentences for position, tag in enumerate(s.tags or ()) if tag in tags)


def unread_labels(path: str, reader: DatasetReader) -> Findings:
    """Return the signs that a file which `reader` takes for raw text holds labels."""
    findings, file = Findings(), FileSample(path)
    if _is_xml(file):
        findings.add("labels ignored", path, f"any labels in it are lost. {_XML}")
    elif isinstance(reader, FileReader) and Path(path).is_file() and reader.last_findings.holds != "prose":
        as_labelled = Findings()
        with suppress(SeqvatError):  # only the labelled reading of records looks for fields that it cannot use
            list(islice(reader.read_file(reader.sample(path), as_labelled), SAMPLED_LINES))
        findings += [finding for finding in as_labelled if finding.kind == "labels ignored"]
    else:
        lines = [line for line in file.lines if line.strip()]
        if 3 * sum(bool(_LABEL_LIKE.search(line)) for line in lines) > len(lines):
            detail = f"it is read as raw text, but many lines seem to hold labels. {_NAME_A_READER}"
            findings.add("labels ignored", path, detail)
    return findings


def _is_xml(file: FileSample) -> bool:
    has_declaration = "".join(file.lines[:1]).lstrip().startswith("<?xml")
    return not file.document_kind and (has_declaration or suffix_of(file.path) in (".xml", ".xmi"))


def build_reader(patch: Node | None, tokenizer: Tokenizer | None = None) -> DatasetReader:
    """Build the reader `auto`, as `patch` changes it."""
    built: DatasetReader = check(patched_reader("auto", patch), DatasetReader, "dataset_reader").build(
        tokenizer=tokenizer
    )
    return built


def patched_reader(node: Node, patch: Node | None) -> Node:
    """Apply to a reader's config a `patch`: another reader's name, or options as a mapping or as Jsonnet."""
    if not patch:
        return node
    if isinstance(patch, str):
        name = flag_or_argument("--reader", "reader")
        patch = evaluate_jsonnet(patch, name=name) if "{" in patch else {"type": patch}
    patched: Node = apply_overrides({"reader": node}, {"reader": patch})["reader"]
    return patched


def reader_for_memory(node: Node, key: str = "dataset_reader") -> Node:
    """Return the config of `auto`, with those of a reader's options that mean the same for data in memory."""
    lazy = check(node, Lazy[DatasetReader], key)
    options = dump(lazy.arguments)
    handed_on = options.pop("format_options", None) or {}
    accepted = configurable_arguments(Memory)
    if lazy.cls is Auto and handed_on.keys() <= accepted.keys():
        return node
    kept = {}
    for name, value in (options | handed_on).items():
        if name in accepted and value != accepted[name].default:
            with suppress(ConfigError):  # the same name may stand for a column's number in a file
                check(value, accepted[name].hint)
                kept[name] = value
    return {"type": "auto", **kept}
