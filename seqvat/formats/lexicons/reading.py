"""Telling a list's format, and checking its entries."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from seqvat.common.errors import DataError, SeqvatError, did_you_mean, shorten
from seqvat.data.lexicon import Entries, Lexicon
from seqvat.data.matchers import compile_pattern
from seqvat.data.patterns import Pattern, all_patterns
from seqvat.data.sentence import Location
from seqvat.data.text import composed
from seqvat.formats.findings import Findings, summarised
from seqvat.formats.lexicons.entries import Entry, ListFile
from seqvat.formats.lexicons.structured import read_json, read_rasa, read_yaml
from seqvat.formats.lexicons.tables import read_table_or_lines
from seqvat.formats.readers.markup import Markup
from seqvat.formats.readers.rasa import rasa_files

logger = logging.getLogger(__name__)

MAX_LABELS = 1_000
MAX_PHRASE_LENGTH = 1_000
MAX_BYTES = 200_000_000
"""Of all the lists as JSON. With more, an archive would be too large to load."""

BUILT_IN = "builtin:"
"""Before the name of a registered pattern, or `all`. That may stand for a file, or be an entry of one."""

_BETWEEN_SLASHES = re.compile(r"/(.+)/(i?)", re.DOTALL)
_ONLY_IN_A_REGEX = re.compile(r"\\[dwsS](?![A-Za-z])|^\\b|\[(0-9|A-Z|a-z)|\(\?[:i]")
_OPENS_JSON = re.compile(r'\s*(\[\s*(["{\[]|$)|\{\s*("|$))')
_SAMPLE_LINES = 20


def read_lexicon(
    paths: Sequence[str] = (), rule_paths: Sequence[str] = (), types: Collection[str] = (), encoding: str | None = None
) -> Lexicon:
    """Read lists, each from a file, a folder, a glob, a Rasa project or `builtin:NAME`.

    Every entry under `rule_paths` is a rule. `types` are the model's. They show which column holds the labels, and a
    label takes their spelling.
    """
    lists: list[Entries] = []
    for path, are_rules in [(path, False) for path in paths] + [(path, True) for path in rule_paths]:
        with summarised(_warn) as findings:
            found = _collect(_entries_of(path, encoding, types, findings), types, findings, are_rules=are_rules)
        if not found:
            raise DataError(path, "holds no phrases and no regular expressions; docs/guides/lists.md shows the formats")
        logger.info("%s: %s.", path, _describe(found))
        lists += found
    return within_limit(Lexicon(lists))


def within_limit(lexicon: Lexicon) -> Lexicon:
    """Return the lexicon, unless it is too large for a model."""
    size = len(json.dumps(lexicon.to_json()))
    if size > MAX_BYTES:
        raise SeqvatError(f"the lists would take {size:,} bytes in the model, and the limit is {MAX_BYTES:,}")
    return lexicon


def _describe(lists: Sequence[Entries]) -> str:
    counts = {
        "phrases": sum(len(entries.phrases) for entries in lists),
        "regular expressions": sum(len(entries.patterns) for entries in lists),
        "built-in patterns": sum(len(entries.built_in) for entries in lists),
        "catalogue ids": sum(len(set(filter(None, entries.ids))) for entries in lists),
        "rules among them": sum(len(entries) for entries in lists if entries.are_rules),
    }
    sizes = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
    return f"{sizes}; labels: {shorten(', '.join(dict.fromkeys(entries.label for entries in lists)))}"


def _warn(findings: Findings) -> None:
    for first, *others in findings.by_kind().values():
        logger.warning("%s%s", first, f" ({len(others) + 1:,} in all)" if others else "")


def _entries_of(path: str, encoding: str | None, types: Collection[str], findings: Findings) -> Iterator[Entry]:
    if not path.startswith(BUILT_IN):
        for file in rasa_files(path):
            yield from _read_file(ListFile(file, encoding, types, findings))
        return
    where = Location(path, 1)
    names = _pattern_names(path, path)
    yield from (Entry(where, BUILT_IN + name, Pattern.by_name(name).label) for name in names)


def _pattern_names(text: str, where: object) -> list[str]:
    """Return the names of the registered patterns that `builtin:NAME` stands for."""
    name, names = text.removeprefix(BUILT_IN), [str(pattern.registered_name()) for pattern in all_patterns()]
    if name != "all" and name not in names:
        raise DataError(where, f"there is no built-in pattern {name!r}. {did_you_mean(name, [*names, 'all'])}")
    return names if name == "all" else [name]


def _read_file(file: ListFile) -> Iterator[Entry]:
    """Return the entries of a file, in the format that its suffix or its first lines show."""
    if not (file.sample.is_workbook or file.sample.is_parquet):
        lines = [line for line in file.sample.lines[:_SAMPLE_LINES] if line.strip()]
        opens_json = bool(lines and _OPENS_JSON.match(lines[0]))
        if file.suffix in (".json", ".jsonl") or (opens_json and file.suffix in ("", ".txt")):
            return read_json(file)
        if file.suffix in (".yml", ".yaml") or any(line.rstrip() == "nlu:" for line in lines):
            return read_yaml(file)
        if file.suffix == ".md":
            return read_rasa(file, Markup)
    return read_table_or_lines(file)


def _collect(entries: Iterable[Entry], types: Collection[str], findings: Findings, *, are_rules: bool) -> list[Entries]:
    spelling = {name.casefold(): name for name in types}
    groups: dict[tuple[str, bool], tuple[list[tuple[str, str]], dict[str, None], dict[str, None]]]
    groups = defaultdict(lambda: ([], {}, {}))
    for entry in entries:
        text = composed(entry.text.strip())
        if not text:
            continue
        label = composed(entry.label.strip())
        if not label:
            findings.add("passed over, as it has no label", entry.where, repr(shorten(text)))
            continue
        label = label if label in types else spelling.setdefault(label.casefold(), label)
        phrases, patterns, built_in = groups[label, are_rules or entry.is_rule]
        if len(groups) > MAX_LABELS:
            raise DataError(entry.where, f"there are over {MAX_LABELS:,} labels, such as {shorten(label)!r}")
        if text.startswith(BUILT_IN):
            built_in |= dict.fromkeys(_pattern_names(text, entry.where))
        elif pattern := _as_pattern(text, entry):
            patterns[pattern] = None
            if entry.id:
                findings.add("id passed over, as only a phrase has one", entry.where, shorten(text))
        elif len(text) > MAX_PHRASE_LENGTH:
            raise DataError(entry.where, f"a phrase is longer than the limit of {MAX_PHRASE_LENGTH:,} characters")
        else:
            phrases.append((text, entry.id))
    return [
        Entries(*key, patterns=list(patterns), built_in=list(built_in)).with_phrases(phrases)
        for key, (phrases, patterns, built_in) in groups.items()
    ]


def _as_pattern(text: str, entry: Entry) -> str | None:
    """Return an entry as a regular expression, if it is called one, has slashes, or can be nothing else."""
    slashed = _BETWEEN_SLASHES.fullmatch(text)
    if slashed:
        text = f"(?i){slashed[1]}" if slashed[2] else slashed[1]
    elif not (entry.is_regex or _ONLY_IN_A_REGEX.search(text)):
        return None
    try:
        compile_pattern(text)
    except ValueError as error:
        raise DataError(entry.where, f"bad regular expression {shorten(text)}: {error}") from None
    return text
