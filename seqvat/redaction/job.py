"""What `seqvat redact` does: it reads every file once to judge it, and then again to write its copy."""

import logging
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from logging.handlers import BufferingHandler
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from seqvat.common.atomic import claimed
from seqvat.common.errors import DataError, SeqvatError, flag_or_argument
from seqvat.common.logs import logging_unless_set_up, silenced
from seqvat.formats.earlier_output import REDACTION_RECORD
from seqvat.formats.files import STDIN, checked_encoding, documents, unpacked_name
from seqvat.formats.lexicons import read_lexicon
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.profile import caution
from seqvat.redaction.copies import Copier, distinct, split_suffix
from seqvat.redaction.masks import ENCODED
from seqvat.redaction.output_folder import OutputFolder
from seqvat.redaction.pseudonyms import read_key, write_key
from seqvat.redaction.redactor import Masking, Piece, Redactor

logger = logging.getLogger(__name__)

Model = BasePredictor | Literal["patterns"]
"""What `seqvat.load` gives, or the word for the built-in patterns alone."""

PATTERNS: Literal["patterns"] = "patterns"

_LONGEST_NAME = 220  # bytes of a file's name, which leaves room for its suffixes
_IN_THE_WAY = "an edited copy or another file has its copy's name, and is left as it is. Remove that to get a new copy"


def redact_texts(
    model: Model,
    texts: Sequence[str],
    *,
    recall: float = 0.98,
    types: Collection[str] | None = None,
    style: Masking | None = None,
    patterns: bool = True,
    rules: str | Path | Sequence[str | Path] = (),
    key_file: str | Path | None = None,
) -> list[str]:
    """Mask several texts as one job: a name that is found in any is masked in all, under one pseudonym.

    The arguments are as for `redact_files`.
    """
    if isinstance(texts, str):
        raise TypeError("redact_texts takes a list of texts; for one text, pass [text]")
    redactor = _redactor(model, recall, types, style, patterns, rules, key_file, None)
    redacted = redactor.redact_texts(list(texts))
    redactor.warn_if_unlike()
    if key_file:
        write_key(Path(key_file), redactor.pseudonyms.key)
    return redacted


def redact_files(
    model: Model,
    source: str | Path,
    output_dir: str | Path,
    *,
    recall: float = 0.98,
    types: Collection[str] | None = None,
    style: Masking | None = None,
    patterns: bool = True,
    rules: str | Path | Sequence[str | Path] = (),
    key_file: str | Path | None = None,
    keep_columns: Collection[str] = (),
    mask_columns: Collection[str] = (),
    keep_layout: bool = False,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Write masked copies of a file, a glob or a folder, as `seqvat redact` does, and return its report.

    `model` is what `load` gives, or "patterns" for the built-in patterns alone. The `style` is "label", or with a
    `key_file` "pseudonym". A file that has no copy has an `error` in the report's `files`, and raises none.
    """
    source, folder, encoding = str(source), Path(output_dir), encoding and checked_encoding(encoding)
    kept, masked = _as_list(keep_columns), _as_list(mask_columns)
    for name in set(kept) & set(masked):
        raise SeqvatError(f"the column {name!r} cannot be both kept and masked")
    if key_file and Path(key_file).resolve().is_relative_to(folder.resolve()):
        raise SeqvatError(f"the key would be sent with the copies. Name a file outside {folder}.")
    output = OutputFolder(folder, source)
    output.refuse_if_taken()
    files, passed_over = _files_in(source, folder, key_file)
    with logging_unless_set_up():
        redactor = _redactor(model, recall, types, style, patterns, rules, key_file, encoding)
        job = _Job(redactor, output, kept, masked, encoding, keep_layout=keep_layout)
        job.judge(files, passed_over)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / REDACTION_RECORD).touch()
        with claimed(folder / "copies", name=folder):
            if key_file:  # so that a place which cannot be written stops the job before it has copies without a key
                write_key(Path(key_file), redactor.pseudonyms.key)
            report = job.write(files, passed_over)
        if key_file:
            write_key(Path(key_file), redactor.pseudonyms.key)
        _warn_if_unlike(model, redactor, report["files"])
    promise = {"recall": recall, "held_out_spans": redactor.num_held_out, "threshold": redactor.threshold}
    return (promise if model != PATTERNS else {}) | {"types": redactor.types} | report


class _Job:
    """The two passes over the files. It says nothing of a file until the names in its path are known and masked."""

    def __init__(
        self,
        redactor: Redactor,
        output: OutputFolder,
        kept: Sequence[str],
        masked: Sequence[str],
        encoding: str | None,
        *,
        keep_layout: bool,
    ) -> None:
        self._redactor = redactor
        self._output = output
        self._reader = Copier(self._judged, kept, masked, encoding)
        self._writer = replace(self._reader, change=self._redacted, find_masks=self._ranges if keep_layout else None)
        self._oddities: dict[str, list[str]] = {}
        self._shown_folders = {PurePosixPath(): PurePosixPath()}
        self._shown_names: set[str] = set()
        self._copy_names: set[str] = set()
        self._of_other_sources: set[str] = set()

    def judge(self, files: Sequence[tuple[str, str]], passed_over: Sequence[str]) -> None:
        """Show the redactor every text and every path. A file that fails will do so again, and is named then."""
        failures = []
        for name, file in files:
            try:
                with silenced(), open(os.devnull, "wb") as nowhere:
                    self._reader.copy(file, nowhere)
            except DataError as error:
                failures.append((name, error.problem.replace(file, "it")))
            self._oddities[name] = self._redactor.take_oddities()
        names = [*(name for name, _ in files), *passed_over]
        self._redactor.judge(_title_of(part) for name in names for part in name.split("/"))
        for name in self._reader.masked:
            if name not in self._reader.columns_met:
                causes = (f" {self._masked_path(path)} could not be read: {problem}." for path, problem in failures[:1])
                problem = f"no file has a column or field {name!r} to mask, so nothing was written."
                raise SeqvatError(problem + "".join(causes))
        for name in self._reader.kept:
            if name not in self._reader.columns_met:
                logger.warning("No file has a column or field %r to keep.", name)

    def write(self, files: Sequence[tuple[str, str]], passed_over: Sequence[str]) -> dict[str, Any]:
        """Write the copies, and return their part of the report."""
        self._output.remove_earlier_copies()
        self._of_other_sources = set(self._output.names_of_other_sources())
        self._copy_names = set(self._of_other_sources)
        total, entries = Counter[str](), {}
        for name, file in files:
            shown, entry = self._copy(name, file)
            entries[shown] = entry
            total.update(entry.get("masked", {}))
        report: dict[str, Any] = {"masked": dict(total), "files": entries}
        others = {
            "passed_over": (passed_over, "files or folders are not taken for documents, and have no copy"),
            "not_replaced": (
                self._output.edited_or_unknown_files(),
                "files among the copies were edited or put there, and are left as they are",
            ),
        }
        for key, (names, what) in others.items():
            if names:
                report[key] = list(map(self._masked_path, names))
                logger.warning("%d %s, such as %s.", len(names), what, report[key][0])
        return report

    def _copy(self, name: str, file: str) -> tuple[str, dict[str, Any]]:
        """Write one copy. Return the file's masked name, and what the report says of it."""
        counts = self._redactor.counts
        counts.clear()
        error, left_out = None, []
        with tempfile.TemporaryFile(dir=self._output.path) as content:
            with _held_log() as warnings:
                try:
                    left_out = self._writer.copy(file, content)
                except DataError as raised:
                    error = raised
            encoded = counts.pop(ENCODED, 0)
            if encoded:
                left_out.append(f"{encoded:,} encoded {'run' if encoded == 1 else 'runs'}, such as base64")
            entry: dict[str, Any] = {"masked": dict(counts)}
            shown, copy_name = self._names_for(name, file)
            if not error and not self._output.write(copy_name, content, file):
                error = DataError(file, _IN_THE_WAY)
        for warning in warnings:
            logger.log(warning.levelno, "%s", warning.getMessage().replace(file, shown))
        if error:
            logger.warning(
                "Not copied: %s", str(error if error.where else DataError(file, error.problem)).replace(file, shown)
            )
            return shown, {"error": error.problem.replace(file, shown)}
        for part in left_out:
            logger.warning("%s: left out: %s.", shown, part)
        details = {"left_out": left_out, "unlike": self._oddities[name]}
        return shown, entry | {key: value for key, value in details.items() if value}

    def _names_for(self, name: str, file: str) -> tuple[str, str]:
        """Return a file's masked path, and the path of its copy. No two files or folders get the same."""
        path = PurePosixPath(name)
        for folder in reversed(path.parents[:-1]):
            if folder not in self._shown_folders:
                masked = self._shown_folders[folder.parent] / self._masked_name(folder.name)
                self._shown_folders[folder] = PurePosixPath(distinct(str(masked), self._shown_names))
        masked_path = str(self._shown_folders[path.parent] / self._masked_name(path.name))
        stem, suffixes = _split_suffixes(masked_path)
        shown = distinct(stem, self._shown_names, suffixes)
        stem, suffixes = _split_suffixes(unpacked_name(shown))
        suffixes += self._writer.added_suffix(file)
        if masked_path == name and stem + suffixes in self._of_other_sources:
            # A true namesake replaces another job's copy. Two masked names may be alike and still not be namesakes.
            self._of_other_sources.remove(stem + suffixes)
            return shown, stem + suffixes
        return shown, distinct(stem, self._copy_names, suffixes)

    def _masked_path(self, name: str) -> str:
        return "/".join(map(self._masked_name, name.split("/")))

    def _masked_name(self, name: str) -> str:
        """Return one part of a path, with its names masked."""
        title = _title_of(name)
        (masked,) = self._redactor.redact([title])
        shortened = masked.replace("/", "_").encode(errors="replace")[:_LONGEST_NAME].decode(errors="ignore")
        return shortened + name.removeprefix(title.text)

    def _judged(self, documents: Sequence[Sequence[Piece]]) -> list[list[str]]:
        self._redactor.judge(piece for document in documents for piece in document)
        return [[piece.text for piece in document] for document in documents]

    def _redacted(self, documents: Sequence[Sequence[Piece]]) -> list[list[str]]:
        return list(map(self._redactor.redact, documents))

    def _ranges(self, text: str) -> list[tuple[int, int]]:
        masks = self._redactor.masks(Piece(text))
        self._redactor.counts.update(mask.label for mask in masks)
        return [(mask.start, mask.end) for mask in masks]


def _redactor(
    model: Model,
    recall: float,
    types: Collection[str] | None,
    style: Masking | None,
    patterns: bool,
    rules: str | Path | Sequence[str | Path],
    key_file: str | Path | None,
    encoding: str | None,
) -> Redactor:
    predictor = model if isinstance(model, BasePredictor) else None
    if not predictor and model != PATTERNS:
        raise TypeError('the model must be what seqvat.load gives, or "patterns"')
    if key_file and style not in (None, "pseudonym"):
        raise SeqvatError(f"a key needs pseudonyms: leave out {flag_or_argument('--style', '`style`')}")
    return Redactor(
        predictor,
        recall=recall,
        types=types,
        style=style or ("pseudonym" if key_file else "label"),
        patterns=patterns,
        rules=read_lexicon((), _as_list(rules), predictor.span_labels if predictor else (), encoding),
        key=read_key(Path(key_file)) if key_file else None,
    )


def _files_in(source: str, folder: Path, key_file: str | Path | None) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the name and path of each file to copy, and the names of whatever else a folder holds."""
    with silenced():  # a link to a folder is among the others
        found = [] if source == STDIN else documents(source)
    if not any(Path(file).exists() for _, file in found):
        raise DataError(source, "no such file or folder")
    ours = [Path(each).resolve() for each in (folder, key_file) if each]
    files = [(name, file) for name, file in found if not any(map(Path(file).resolve().is_relative_to, ours))]
    if not files:
        raise SeqvatError(f"{source} lies in {folder}, and originals are never replaced. Choose another folder.")
    copied = {Path(file) for _, file in files}
    entered = {parent for file in copied for parent in file.parents if parent.is_relative_to(source)}
    others = (entry for parent in entered for entry in parent.iterdir() if entry not in copied and entry not in entered)
    passed_over = [
        entry.relative_to(source).as_posix()
        for entry in others
        if not any(each.is_relative_to(entry.resolve()) for each in ours)
        and (not entry.is_dir() or any(entry.iterdir()))
    ]
    return files, sorted(passed_over)


def _warn_if_unlike(model: Model, redactor: Redactor, entries: dict[str, Any]) -> None:
    """Warn once: of the whole job, or else of the first file that has a stretch of unlike text."""
    oddities = model.drift.oddities(redactor.profile) if isinstance(model, BasePredictor) else []
    unlike = [name for name, entry in entries.items() if "unlike" in entry]
    if oddities:
        logger.warning("%s", caution(oddities))
    elif unlike:
        others = f" and {len(unlike) - 1:,} more files" if len(unlike) > 1 else ""
        logger.warning("%s%s: %s", unlike[0], others, caution(entries[unlike[0]]["unlike"]))


@contextmanager
def _held_log() -> Iterator[list[logging.LogRecord]]:
    """Keep back what the readers log, since they name a file by its own path."""
    handler = BufferingHandler(capacity=sys.maxsize)
    with silenced():
        logging.getLogger("seqvat").addHandler(handler)
        yield handler.buffer


def _split_suffixes(name: str) -> tuple[str, str]:
    """Split a file's name into its stem and the suffixes of its kind and its compression."""
    stem, _ = split_suffix(unpacked_name(name))
    return stem, name.removeprefix(stem)


def _title_of(name: str) -> Piece:
    return Piece.title(_split_suffixes(name)[0])


def _as_list(given: str | Path | Collection[str | Path]) -> list[str]:
    return [str(given)] if isinstance(given, str | Path) else list(map(str, given))
