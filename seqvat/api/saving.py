"""`Predictor.save`: an archive alone, or a folder to share."""

import os
import tarfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from seqvat.common.atomic import claimed, replacing_in
from seqvat.common.errors import SeqvatError
from seqvat.common.model_paths import ARCHIVE_NAME, CARD_NAME, MARKER, is_export, is_on_hub
from seqvat.evaluation.scoring import Evaluation
from seqvat.inference.export_engine import ExportEngine
from seqvat.inference.predictor import BasePredictor
from seqvat.models.export_runtime import copy_export, package_name
from seqvat.reports.model_card import is_unedited_card, model_card


def save_model(
    write_archive: Callable[[Path], None], model: BasePredictor, path: Path, *, test: Evaluation | None, force: bool
) -> None:
    if is_on_hub(path):
        raise SeqvatError("save does not upload. Save to a folder, then run: hf upload OWNER/NAME FOLDER")
    path = path.expanduser()
    if path.name.endswith((".tar.gz", ".tgz")) and not path.is_dir():
        if test:
            raise SeqvatError(f"`test` is scored for a model card, which {path} cannot hold. Save to a folder.")
        _refuse_to_replace(path, force=force)
        with claimed(path):
            write_archive(path)
        return
    if path.is_file():
        raise SeqvatError(f"{path} is a file. Save to a folder, or to a name that ends in .tar.gz.")
    if is_export(path):
        raise SeqvatError(f"{path} holds an ONNX export, which would be loaded instead. Save to another folder.")
    for name in (ARCHIVE_NAME, CARD_NAME):
        _refuse_to_replace(path / name, force=force)
    with replacing_in(path) as draft:
        write_archive(draft / ARCHIVE_NAME)
        card = model_card(model, name=path.resolve().name, test=test)
        (draft / CARD_NAME).write_text(card, encoding="utf-8", newline="\n")


def save_export(export: ExportEngine, model: BasePredictor, folder: Path, *, test: Evaluation | None) -> None:
    copy_export(export, folder, card_of_export(model, folder, test))


def card_of_export(model: BasePredictor, folder: Path, test: Evaluation | None = None) -> str:
    """Return the card for an export in `folder`. If one there has been edited, that is the one."""
    earlier = folder / CARD_NAME
    if earlier.is_file() and not is_unedited_card(earlier.read_bytes()):
        return earlier.read_text(encoding="utf-8", errors="replace")
    return model_card(model, name=folder.resolve().name, test=test, package=package_name(folder))


def _refuse_to_replace(file: Path, *, force: bool) -> None:
    if file.name == ARCHIVE_NAME and (file.parent / MARKER).exists():
        raise SeqvatError(f"{file} belongs to the run in {file.parent}, so it is left as it is. Save elsewhere.")
    if file.is_dir():
        raise SeqvatError(f"{file} is a folder, so it is left as it is. Save elsewhere.")
    if force or not file.exists():
        return
    if not os.access(file, os.W_OK):
        problem = "is read-only"
    elif file.name == CARD_NAME:
        problem = "" if is_unedited_card(file.read_bytes()) else "holds text that seqvat did not write"
    else:
        problem = "" if _is_archive(file) else "is not a seqvat model"
    if problem:
        raise SeqvatError(f"{file} {problem}, so nothing was saved. Save elsewhere, or pass force=True.")


def _is_archive(file: Path) -> bool:
    with suppress(OSError, EOFError, zlib.error, tarfile.TarError), tarfile.open(file) as tar:
        return getattr(tar.next(), "name", "") == "meta.json"
    return False
