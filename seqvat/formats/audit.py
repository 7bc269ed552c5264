"""What `seqvat data check` looks for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import chain, combinations

from seqvat.data.seen_texts import NATURAL_OVERLAP, text_key
from seqvat.data.segmenters import Sentences
from seqvat.data.sentence import Sentence
from seqvat.data.spans import OUTSIDE, from_layers, split_tag
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import Findings
from seqvat.formats.readers import DatasetReader
from seqvat.formats.readers.auto import Auto
from seqvat.formats.readers.base import surest_reader
from seqvat.formats.readers.raw_text import Documents, TextReader
from seqvat.formats.reading import normalise_tags, read_as_written, read_raw, read_sentences, unread_labels
from seqvat.formats.targets import overlapping_spans, unread_roles

RARE_BELOW = 3
_MAX_TYPES_COMPARED = 1_000


@dataclass
class LabelAudit:
    """How often a file uses each value of one kind of label, and where first."""

    counts: Counter[str] = field(default_factory=Counter)
    first_use: dict[str, str] = field(default_factory=dict)


def audit_labels(sentences: Sequence[Sentence], findings: Findings) -> dict[str, LabelAudit]:
    """Count the values of each sentence label, and note the records that lack a label or their tags."""
    audits: dict[str, LabelAudit] = {}
    for sentence in sentences:
        for name, label in sentence.labels.items():
            audit = audits.setdefault(name, LabelAudit())
            audit.counts[label] += 1
            audit.first_use.setdefault(label, sentence.where())
    has_tags = any(sentence.tags for sentence in sentences)
    for sentence in sentences:
        for name in audits.keys() - sentence.labels.keys():
            findings.add(f"no {name}", sentence.where(), "the record trains only what it has")
        if has_tags and sentence.tags is None:
            findings.add("unknown slots", sentence.where(), "the record trains only what it has")
    return audits


@dataclass
class FileAudit:
    """What one file holds, and what is wrong with it."""

    path: str
    format: str = ""
    scheme: str | None = None
    """None for raw text."""
    num_sentences: int = 0
    num_words: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    first_use: dict[str, str] = field(default_factory=dict)
    sentence_labels: dict[str, LabelAudit] = field(default_factory=dict)
    """By name, such as "intent"."""
    relations: LabelAudit = field(default_factory=LabelAudit)
    num_kb_ids: int = 0
    figures: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By name, that of this text and that of a model's own."""
    texts: dict[tuple[str, ...], Sentence] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)

    def inventories(self) -> dict[str, LabelAudit]:
        return {"type": LabelAudit(self.labels, self.first_use), "relation": self.relations, **self.sentence_labels}


def audit_labelled(reader: DatasetReader, path: str) -> FileAudit | None:
    """Read and check a labelled file. Return None if it is raw text."""
    if isinstance(reader, Auto):
        kinds = {surest_reader(FileSample(path, is_raw)) for is_raw in (False, True)}
        if Documents in kinds and kinds <= {Documents, TextReader, None}:
            return None
    reader.report_findings = lambda findings: None  # the first sentence is read again below
    first = next(read_sentences(reader, path), None)
    if first is not None and first.tags is None and not first.labels:
        return None
    audit = FileAudit(path)
    reader.report_findings = audit.findings.extend
    written = read_as_written(reader, path)
    data = normalise_tags(written, reader.marks_spans())
    audit.format, audit.scheme = reader.describe_format(), data.scheme
    audit.num_sentences, audit.num_words = len(written), sum(map(len, written))
    for as_written, sentence in zip(written, data.sentences, strict=True):
        tags = sentence.tags or ()
        if data.has_spans:
            _check_sequence(as_written, data.scheme, audit.findings)
        spans = from_layers([tags, *sentence.inner_tags])
        uses = ((span.start, span.label) for span in spans) if data.has_spans else enumerate(tags)
        for position, label in uses:
            if label:
                audit.labels[label] += 1
                audit.first_use.setdefault(label, sentence.where(position))
        audit.num_kb_ids += len(sentence.source.kb_ids or ())
        for _, _, label in sentence.source.relations or ():
            audit.relations.counts[label] += 1
            audit.relations.first_use.setdefault(label, sentence.where())
        twin = audit.texts.setdefault(tuple(sentence.words), sentence)
        _check_twin(sentence, twin, audit.findings)
        if sentence and twin is not sentence and (twin.tags, twin.labels) == (sentence.tags, sentence.labels):
            audit.findings.add("repeated sentence", sentence.where(), _also_at(twin))
    _check_shared_sentences(list(audit.texts.values()), audit.findings)
    audit.findings += overlapping_spans(data.sentences) + unread_roles(data.sentences)
    audit.sentence_labels = audit_labels(data.sentences, audit.findings)
    for kind, inventory in audit.inventories().items():
        _check_inventory(inventory, kind, audit.findings, is_plain=kind == "type" and not data.has_spans)
    return audit


def audit_raw(reader: DatasetReader, path: str, labelled: Sequence[FileAudit]) -> FileAudit:
    """Count a file of raw text as it streams by, and note its sentences that are in the `labelled` files too."""
    audit = FileAudit(path)
    reader.report_findings = audit.findings.extend
    known = {"".join(words): sentence for other in labelled for words, sentence in other.texts.items()}
    for sentence in read_raw(reader, path):
        audit.num_sentences += 1
        audit.num_words += len(sentence)
        twin = known.get("".join(sentence.words))
        if twin and twin.location:
            file = twin.location.file.removesuffix(", item")
            audit.findings.add(f"overlap with {file}", sentence.where(), _also_at(twin))
    audit.format = reader.describe_format()
    audit.findings += unread_labels(path, reader)
    return audit


def compare_files(audits: Sequence[FileAudit]) -> None:
    """Add what shows only between labelled files. The first is taken for the training data."""
    for earlier, later in combinations(audits, 2):
        for words, sentence in later.texts.items():
            twin = earlier.texts.get(words)
            if twin:
                later.findings.add(f"overlap with {earlier.path}", sentence.where(), _also_at(twin))
                _check_twin(sentence, twin, later.findings)
    for later in audits[1:]:
        for kind, inventory in later.inventories().items():
            known = audits[0].inventories().get(kind, LabelAudit()).counts
            for label in sorted(inventory.counts.keys() - known.keys()):
                alike = [repr(other) for other in known if _are_alike(label, other)]
                detail = f"{label!r} is not in {audits[0].path}" + (f"; it has {' and '.join(alike)}" if alike else "")
                later.findings.add(f"unseen {kind}", inventory.first_use[label], detail)


def _check_shared_sentences(records: Sequence[Sentence], findings: Findings) -> None:
    """Note if the records share many sentences, as those from one template do. Any split then leaks."""
    cut = [each for each in Sentences().cut_each(filter(None, records)) if len(each) > 1]
    uses = Counter(key for sentences in cut for key in set(map(text_key, sentences)))
    shared = [sentence for sentences in cut for sentence in sentences if uses[text_key(sentence)] > 1]
    total = sum(map(len, cut))
    if len(shared) > NATURAL_OVERLAP * total:
        detail = f"{len(shared):,} of {total:,} stand in several records, such as {_excerpt(shared[0])}"
        findings.add("shared sentences", shared[0].where(), f"{detail}, so a score on held-out records flatters")


def _check_sequence(sentence: Sentence, scheme: str, findings: Findings) -> None:
    """Note each tag that cannot follow the one before it in this scheme."""
    marks_ends = scheme not in ("IOB1", "IOB2", "IOE")
    before: str | None = OUTSIDE
    for position, tag in enumerate(chain(sentence.tags or (), [OUTSIDE])):
        if tag and before:
            (prefix, label), (last_prefix, last_label) = (split_tag(each) or ("", "") for each in (tag, before))
            is_open = last_prefix in "BI"
            continues = prefix in "IE" and is_open and label == last_label
            opens_with_inside = prefix in "IE" and not continues and scheme not in ("IOB1", "IOE")
            if opens_with_inside or (marks_ends and is_open and not continues):
                what = f"{tag} after {before}" if position else f"{tag} at the start"
                detail = f"{before} at the end" if position == len(sentence) else what
                findings.add(
                    "illegal tag sequence", sentence.where(min(position, len(sentence) - 1)), f"{detail}, in {scheme}"
                )
        before = tag


def _check_twin(sentence: Sentence, twin: Sentence, findings: Findings) -> None:
    """Note if two sentences with the same words have different tags or labels."""
    if None not in (twin.tags, sentence.tags) and twin.tags != sentence.tags:
        findings.add("labelled two ways", sentence.where(), f"{_excerpt(sentence)} has other tags at {twin.where()}")
    for name, label in sentence.labels.items():
        other = twin.labels.get(name, label)
        if other != label:
            detail = f"{_excerpt(sentence)} is {label!r} here, and {other!r} at {twin.where()}"
            findings.add(f"two {name}s", sentence.where(), detail)


def _check_inventory(audit: LabelAudit, kind: str, findings: Findings, *, is_plain: bool) -> None:
    """Note the labels that are rare, and those that are nearly the same as a commoner one."""
    ranked = [label for label, _ in audit.counts.most_common()]
    for commoner, rarer in combinations(ranked[:_MAX_TYPES_COMPARED], 2):
        are_alike = commoner.lower() == rarer.lower() if is_plain else _are_alike(commoner, rarer)
        if are_alike:
            findings.add(f"near-duplicate {kind}", audit.first_use[rarer], f"{rarer!r} beside {commoner!r}")
    for label in ranked:
        if audit.counts[label] < RARE_BELOW:
            findings.add(f"rare {kind}", audit.first_use[label], f"{label!r} has only {audit.counts[label]}")


def _are_alike(first: str, second: str) -> bool:
    """Return whether two names differ only in case, punctuation, a plural, an abbreviation or one letter."""
    a, b = sorted((re.sub(r"[\W_]", "", name.lower()).removesuffix("s") for name in (first, second)), key=len)
    if a == b or (len(a) == 3 and b.startswith(a) and first.isalpha() and second.isalpha()):
        return bool(a)
    if len(a) < 4 or len(b) - len(a) > 1 or re.sub(r"\d", "", a) == re.sub(r"\d", "", b):
        return False
    return sum(block.size for block in SequenceMatcher(None, a, b).get_matching_blocks()) >= len(b) - 1


def _also_at(twin: Sentence) -> str:
    return f"{_excerpt(twin)} is also at {twin.where()}"


def _excerpt(sentence: Sentence) -> str:
    return repr(" ".join(sentence.words[:8]) + (" ..." if len(sentence) > 8 else ""))
