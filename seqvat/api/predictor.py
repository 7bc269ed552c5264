"""The model that `seqvat.load` and `seqvat.fit` give, to Python programs and to the commands alike."""

from __future__ import annotations

import logging
import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqvat.api.gpus import torch_has_a_gpu
from seqvat.common.errors import MissingPackage, SeqvatError, needs_extra, needs_whole_install
from seqvat.common.model_paths import is_export
from seqvat.common.plugins import import_plugins
from seqvat.data.renaming import Renames, Renaming
from seqvat.inference.archive_file import ArchiveFile, only_an_export
from seqvat.inference.cutting import Query
from seqvat.inference.export_engine import ExportEngine
from seqvat.inference.graph_engine import GraphEngine
from seqvat.inference.numpy_engine import NumpyEngine
from seqvat.inference.onnx_network import import_onnxruntime
from seqvat.redaction.redactor import RedactingPredictor

if TYPE_CHECKING:  # methods import what they need, so that loading and tagging start at once
    from seqvat.evaluation.metrics import Metrics
    from seqvat.formats.readers.records.memory import Data
    from seqvat.formats.reading import Node
    from seqvat.models.archive import Archive
    from seqvat.models.tagger import Tagger

logger = logging.getLogger(__name__)

Paths = str | Path | Sequence[str | Path]


class Predictor(RedactingPredictor):
    """A trained model, ready to tag. `seqvat.fit` and `seqvat.load` make one."""

    def __init__(self, archive: Archive | NumpyEngine | GraphEngine | ExportEngine) -> None:
        super().__init__(archive.description, archive.read)
        self.stored = archive

    @cached_property
    def archive(self) -> Archive:
        """The model in torch. To tag with changes that you make to it, use `Predictor(model.archive)`."""
        if isinstance(self.stored, ExportEngine):
            raise only_an_export(self.stored.folder)
        if isinstance(self.stored, NumpyEngine | GraphEngine):
            return _in_torch(self.stored.file, device=self.stored.device)
        return self.stored

    @property
    def savable(self) -> Archive | ArchiveFile:
        """What writes the model as an archive. That needs no torch, unless `archive` was read and may have changed."""
        if isinstance(self.stored, NumpyEngine | GraphEngine) and "archive" not in vars(self):
            return self.stored.file
        return self.archive

    @property
    def tagger(self) -> Tagger:
        """The torch network of `archive`."""
        return self.archive.tagger

    def evaluate(self, test: Data, *, reader: Node | None = None) -> Metrics:
        """Return the scores on labelled data, as `seqvat evaluate` prints them. `reader` patches the model's own
        reader.
        """
        from seqvat.evaluation.scoring import evaluate

        return evaluate(self, test, reader).metrics()

    def classification_report(
        self, test: Data, *, reader: Node | None = None, digits: int = 2, output_dict: bool = False
    ) -> Any:
        """Return seqeval's `classification_report` of the spans that `evaluate` scores, as text or as a dict."""
        from seqvat.evaluation.scoring import evaluate
        from seqvat.evaluation.seqeval_report import classification_report

        return classification_report(evaluate(self, test, reader), digits=digits, output_dict=output_dict)

    def calibrated_on(self, dev: Data) -> Predictor:
        """Return a copy of the model whose `redact` keeps its recall on text like this labelled data."""
        from seqvat.evaluation.held_out import measured_on
        from seqvat.evaluation.scoring import read_scored

        _, records = read_scored(self, dev)
        return Predictor(self.stored.with_description(measured_on(self, records)))

    def tag_table(self, table: Any, text_column: str = "text") -> Any:
        """Return an Arrow table or batch, or a DataFrame, with the columns of `table_schema` added.

        A null has no spans. A row that cannot be read has an `error`, and fails nothing else.
        """
        with needs_extra("tables"):
            from seqvat.tables.arrow import tag_table

        return tag_table(self, table, text_column)

    @property
    def table_schema(self) -> Any:
        """The Arrow schema of `spans` and `error`, and of `labels` and `relations` if the model has them."""
        with needs_extra("tables"):
            from seqvat.tables.arrow import schema_of

        return schema_of(self)

    def rows_by(self, label: str, texts: Iterable[Query]) -> list[dict[str, Any]]:
        """Return the table of `seqvat predict --rows-by`, as a dict a row.

        A text with no `id` has its place, from 0.
        """
        from seqvat.tables.rows import Rows

        rows_of = Rows(self, label)
        table = []
        for place, prediction in enumerate(self.predict_batch(texts)):
            table += [{"id": prediction.get("id", place), **row} for row in rows_of(prediction)]
        return table

    def save(self, path: str | Path, *, test: Data | None = None, force: bool = False) -> None:
        """Write what `seqvat.load` reads: one file if `path` ends in `.tar.gz`, and otherwise a folder.

        A folder also gets a model card, with the scores on dev and on any `test` data. An earlier model or card is
        replaced. Anything else in the way, such as a card that was edited, is replaced only with `force`.
        An export is written as an export, to a new folder.
        """
        from seqvat.api.saving import save_export, save_model
        from seqvat.evaluation.scoring import evaluate

        scores = None if test is None else evaluate(self, test)
        if isinstance(self.stored, ExportEngine):
            save_export(self.stored, self, Path(path), test=scores)
        else:
            save_model(self.savable.save, self, Path(path), test=scores, force=force)

    def extended(
        self,
        *,
        lexicon: Paths = (),
        rules: Paths = (),
        replace: bool = False,
        encoding: str | None = None,
        rename: Renames = (),
    ) -> Predictor:
        """Return a copy that also has the lists and rules in these files, or with `replace` only these.

        `rename` gives types new names first, as in `{"PER": "person"}`, and merges those that then share one.
        Nothing is trained.
        """
        from seqvat.inference.more_lists import with_more_lists
        from seqvat.inference.renamed_types import types_of, with_renamed_types

        renaming = Renaming.of(rename)
        renaming.refuse_unknown(types_of(self.description), "the model")
        extended = with_renamed_types(self.description, renaming)
        if lexicon or rules or replace:
            extended = with_more_lists(extended, as_list(lexicon), as_list(rules), replaces=replace, encoding=encoding)
        return Predictor(self.stored.with_description(extended))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (pickle.dumps(self.stored), os.getpid())

    def __repr__(self) -> str:
        return f"<seqvat model of {', '.join([*self.span_labels, *self.labels])}>"


def load(
    model: str | Path,
    *,
    device: str = "auto",
    overrides: str | Mapping[str, Any] = "",
    include_package: str | Iterable[str] = (),
    threads: int = 0,
) -> Predictor:
    """Load `model.tar.gz`, a folder that holds it, an exported folder, or `hf://OWNER/NAME` from the Hugging Face hub.

    On the CPU and with no `overrides`, it tags without torch: in NumPy, or else in ONNX Runtime, on `threads` threads
    or with 0 on every core.
    """
    import_plugins(include_package)
    if is_export(model):
        return Predictor(_open_export(Path(model), overrides, threads))
    file = ArchiveFile.read(model)
    if not overrides and device in ("auto", "cpu") and NumpyEngine.can_run(file):
        logger.debug("%s runs in NumPy.", model)
        return Predictor(NumpyEngine(file, device))
    reason = _reason_for_torch(file, overrides, device)
    if not reason:
        logger.debug("%s runs in ONNX Runtime.", model)
        return Predictor(GraphEngine(file, device, threads))
    try:
        archive = _in_torch(file, overrides, device)
    except MissingPackage as error:
        raise MissingPackage(f"{model} runs in torch, since {reason}. So {error}") from None
    was_asked_for = overrides or device not in ("auto", "cpu")
    logger.log(logging.DEBUG if was_asked_for else logging.INFO, "%s runs in torch, since %s.", model, reason)
    return Predictor(archive)


def _reason_for_torch(file: ArchiveFile, overrides: object, device: str) -> str:
    """Return why torch is needed, or an empty string. A graph that fails to run is an error, and not a reason."""
    if overrides:
        return "its config is overridden"
    if device not in ("auto", "cpu"):
        return f"the device is {device}"
    if not file.graph:
        return "its archive has no ONNX graph"
    if device == "auto" and torch_has_a_gpu():
        return "there is a GPU"
    return ""


def _in_torch(file: ArchiveFile, overrides: str | Mapping[str, Any] = "", device: str = "cpu") -> Archive:
    with needs_whole_install():
        from seqvat.models.archive import Archive

    return Archive.from_file(file, overrides, device)


def _unpickled(content: bytes, pickling_process: int) -> Predictor:
    if pickling_process == os.getpid():
        return Predictor(pickle.loads(content))
    return _in_a_worker(content)


@lru_cache(maxsize=2)
def _in_a_worker(content: bytes) -> Predictor:
    """Load a model once, to run on one thread. A cluster sends it with every task, and has a worker for each core."""
    from threadpoolctl import ThreadpoolController

    predictor = Predictor(pickle.loads(content))
    predictor._engine = ThreadpoolController().wrap(limits=1)(predictor._engine)
    return predictor


def as_list(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))


def _open_export(folder: Path, overrides: object, threads: int) -> ExportEngine:
    if overrides:
        raise SeqvatError(f"{folder} is an export, which has no config to override. Export again with -o.")
    with needs_extra("onnx"):
        import_onnxruntime()
    try:
        return ExportEngine(folder, threads=threads)
    except Exception as error:  # JSON, NumPy and onnxruntime each have their own
        raise SeqvatError(f"{folder}: cannot load this export: {error}") from None
