"""Files that an output must never replace: the job's inputs, a model, and whatever is read-only."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from seqvat.common.digests import files_behind
from seqvat.common.errors import SeqvatError


def refuse_to_overwrite(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Raise an error if `path` is a file that must stay. `inputs` are files, folders, globs, or `-` for stdin."""
    if not path.is_file():
        return
    reason = _why_it_stays(path, inputs)
    if reason:
        raise SeqvatError(f"{path} {reason}, so it is left as it is. Write to another file.")


def input_that_is(file: os.stat_result, inputs: Iterable[str | Path]) -> str | None:
    """Return the one of `inputs` that is or holds `file`, under whatever name or link."""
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
    name = input_that_is(target.stat(), inputs)
    if name == str(path):
        return "is an input of this command"
    if name:
        return f"is an input of this command ({name})"
    if not os.access(target, os.W_OK):
        return "is read-only"
    return None


def _files(name: str) -> Iterator[str | int]:
    """Yield every path that this input stands for."""
    if name == "-":
        yield 0  # the descriptor of standard input
        return
    matches = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
    for match in matches:
        yield match
        for folder, _, files in os.walk(match):
            yield from (os.path.join(folder, file) for file in files)
