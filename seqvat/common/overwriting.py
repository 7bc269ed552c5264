"""Files that an output must never replace: the job's inputs, a model, and the files of a run, a sweep or an export."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path

from seqvat.common.digests import files_behind
from seqvat.common.errors import SeqvatError

# What a folder is, the entry that shows it, and the files in it that are seqvat's.
_FOLDERS = [
    (
        "run",
        ".seqvat",
        "config.json run.json metrics.json metrics.jsonl held_out.jsonl learning_curve.png train.log mlflow_run_id "
        "teach.json answers.jsonl to_correct.jsonl .seqvat/* checkpoints/step_* tensorboard/events.*",
    ),
    ("sweep", "sweep.json", "sweep.json data.json runs.csv report.* trend_*.svg runs/*.json trials/*.json"),
    ("cross-validation", "crossval.json", "crossval.json crossval.html suspects.csv curve.svg"),
    (
        "export",
        "tagger.json",
        "tagger.json model.onnx transitions*.npy weights_of_head_*.npz tag.py requirements.txt seqvat_runtime/*",
    ),
]


def refuse_to_overwrite(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """`inputs` are what the job reads: files, folders, globs, or `-` for standard input."""
    if not path.is_file():
        return
    if reason := _why_it_stays(path, inputs):
        raise SeqvatError(f"{path} {reason}, so it is left as it is. Write to another file.")


def input_that_is(file: os.stat_result, inputs: Iterable[str | Path]) -> str | None:
    """The one of `inputs` that is or holds `file`, under whatever name or link."""
    for name in map(str, inputs):
        for candidate in chain.from_iterable(map(_files, files_behind(name))):
            with suppress(OSError):
                if os.path.samestat(file, os.stat(candidate)):
                    return "standard input" if name == "-" else name
    return None


def _why_it_stays(path: Path, inputs: Iterable[str | Path]) -> str | None:
    target = path.resolve()
    if target.name.endswith(".tar.gz"):
        return "is a model or another archive"
    for folder in target.parents:
        inside = target.relative_to(folder).as_posix()
        for kind, sign, own in _FOLDERS:
            if any(fnmatchcase(inside, pattern) for pattern in own.split()) and (folder / sign).exists():
                return f"belongs to the {kind} in {folder}"
    if name := input_that_is(target.stat(), inputs):
        return "is an input of this command" + ("" if name == str(path) else f" ({name})")
    return None if os.access(target, os.W_OK) else "is read-only"


def _files(name: str) -> Iterator[str | int]:
    if name == "-":
        yield 0  # the descriptor of standard input
        return
    for match in [name] if os.path.exists(name) else glob.iglob(name, recursive=True):
        yield match
        for folder, _, files in os.walk(match):
            yield from (os.path.join(folder, file) for file in files)
