"""The model that `seqvat.load` and `seqvat.fit` give, to Python programs and to the commands alike."""

from __future__ import annotations

import dataclasses
import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seqvat.common.errors import SeqvatError, needs_extra
from seqvat.common.model_paths import is_export
from seqvat.common.plugins import import_plugins
from seqvat.data.vocabulary import HELD_OUT, PROFILE
from seqvat.inference.onnx_engine import OnnxEngine
from seqvat.inference.predictor import BasePredictor, Query
from seqvat.models.archive_file import ArchiveFile, only_an_export
from seqvat.models.numpy_engine import NumpyEngine
from seqvat.redaction.redactor import RedactingPredictor

if TYPE_CHECKING:  # methods import what they need, so that loading and tagging start at once
    from seqvat.evaluation.metrics import Metrics
    from seqvat.formats.readers.records.memory import Data
    from seqvat.formats.reading import Node
    from seqvat.models.archive import Archive
    from seqvat.models.tagger import Tagger

Paths = str | Path | Sequence[str | Path]


class Predictor(RedactingPredictor):
    """A trained model, ready to tag. `seqvat.fit` and `seqvat.load` make one."""

    def __init__(self, archive: Archive | NumpyEngine | OnnxEngine) -> None:
        super().__init__(archive.description, archive.read)
        self.stored = archive

    @cached_property
    def archive(self) -> Archive:
        """The model in torch. To tag with changes that you make to it, use `Predictor(model.archive)`."""
        from seqvat.models.archive import Archive

        if isinstance(stored := self.stored, OnnxEngine):
            raise only_an_export(stored.folder)
        return Archive.from_file(stored.file, device=stored.device) if isinstance(stored, NumpyEngine) else stored

    @property
    def tagger(self) -> Tagger:
        """The torch network of `archive`."""
        return self.archive.tagger

    def evaluate(self, test: Data, *, reader: Node | None = None) -> Metrics:
        """The scores on labelled data, as `seqvat evaluate` prints them. `reader` patches the model's own reader."""
        from seqvat.evaluation.scoring import evaluate

        return evaluate(self, test, reader).metrics()

    def classification_report(
        self, test: Data, *, reader: Node | None = None, digits: int = 2, output_dict: bool = False
    ) -> Any:
        """Return seqeval's `classification_report` of the spans that `evaluate` scores, as text or as a dict."""
        from seqvat.evaluation.scoring import evaluate
        from seqvat.evaluation.seqeval_report import classification_report

        return classification_report(evaluate(self, test, reader), digits=digits, output_dict=output_dict)

    def calibrated_on(self, dev: Data) -> RedactingPredictor:
        """The same model for this process, whose `redact` keeps its recall on text like this labelled data."""
        from seqvat.evaluation.held_out import remembered
        from seqvat.evaluation.scoring import read_scored

        unwatched = BasePredictor(dataclasses.replace(self.description, profile={}), self.stored.read)
        kept = remembered(unwatched, read_scored(self, dev)[1])
        return RedactingPredictor(
            dataclasses.replace(self.description, held_out=kept[HELD_OUT], profile=kept[PROFILE]), self.stored.read
        )

    def tag_table(self, table: Any, text_column: str = "text") -> Any:
        """An Arrow table or batch, or a DataFrame, with the columns of `table_schema` added.

        A null has no spans. A row that cannot be read has an `error`, and fails nothing else.
        """
        from seqvat.inference.arrow import tag_table

        return tag_table(self, table, text_column)

    @property
    def table_schema(self) -> Any:
        """The Arrow schema of `spans` and `error`, and of `labels` and `relations` if the model has them."""
        from seqvat.inference.arrow import schema_of

        return schema_of(self)

    def rows_by(self, label: str, texts: Iterable[Query]) -> list[dict[str, Any]]:
        """The table of `seqvat predict --rows-by`, as a dict a row. A text with no `id` has its place, from 0."""
        from seqvat.inference.rows import Rows

        rows, predictions = Rows(self, label), enumerate(self.predict_batch(texts))
        return [{"id": each.get("id", place), **row} for place, each in predictions for row in rows(each)]

    def save(self, path: str | Path, *, test: Data | None = None, force: bool = False) -> None:
        """Write what `seqvat.load` reads: one file if `path` ends in `.tar.gz`, and otherwise a folder.

        A folder also gets a model card, with the scores on dev and on any `test` data. An earlier model or card is
        replaced. Anything else in the way, such as a card that was edited, is replaced only with `force`.
        An export is written as an export, to a new folder.
        """
        if isinstance(self.stored, OnnxEngine):
            from seqvat.models.export_runtime import copy_export

            if test is not None:
                raise SeqvatError("`test` is scored for a model card, which an ONNX export does not have")
            copy_export(self.stored, Path(path))
            return
        from seqvat.api.saving import save_model
        from seqvat.evaluation.scoring import evaluate

        save_model(self.archive, Path(path), test=None if test is None else evaluate(self, test), force=force)

    def extended(
        self, *, lexicon: Paths = (), rules: Paths = (), replace: bool = False, encoding: str | None = None
    ) -> Predictor:
        """A copy that also has the lists and rules in these files, or with `replace` only these. Nothing is trained."""
        from seqvat.models.more_lists import MoreLists

        more = MoreLists(as_list(lexicon), as_list(rules), replaces=replace, encoding=encoding)
        return Predictor(
            more.in_export(self.stored) if isinstance(self.stored, OnnxEngine) else more.in_archive(self.archive)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """As what is stored, and not what was built from it, so that a pickle is small. An export goes by its path."""
        stored = self.stored
        if isinstance(stored, OnnxEngine):
            return _unpickled, (pickle.dumps((stored.folder.absolute(), stored.stored)), os.getpid())
        return _unpickled, (pickle.dumps(stored.file if isinstance(stored, NumpyEngine) else stored), os.getpid())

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

    An export runs on the CPU, on `threads` threads or with 0 on every core.
    """
    import_plugins(include_package)
    if is_export(model):
        return Predictor(_open_export(Path(model), overrides, threads))
    file = ArchiveFile.read(model)
    if not overrides and (in_numpy := NumpyEngine.if_possible(file, device)):
        return Predictor(in_numpy)
    from seqvat.models.archive import Archive

    return Predictor(Archive.from_file(file, overrides, device))


def _unpickled(content: bytes, process: int) -> Predictor:
    return _from_pickle(content) if process == os.getpid() else _in_a_worker(content)


@lru_cache(maxsize=2)
def _in_a_worker(content: bytes) -> Predictor:
    """A cluster sends the model with every task, and has a worker for each core."""
    from threadpoolctl import ThreadpoolController

    predictor = _from_pickle(content)
    predictor._engine = ThreadpoolController().wrap(limits=1)(predictor._engine)
    return predictor


def _from_pickle(content: bytes) -> Predictor:
    stored = pickle.loads(content)
    if isinstance(stored, tuple):
        return Predictor(OnnxEngine(*stored))
    return Predictor(NumpyEngine(stored, "cpu") if isinstance(stored, ArchiveFile) else stored)


def as_list(paths: Paths) -> list[str]:
    return [str(paths)] if isinstance(paths, str | Path) else list(map(str, paths))


def _open_export(folder: Path, overrides: object, threads: int) -> OnnxEngine:
    if overrides:
        raise SeqvatError(f"{folder} is an export, which has no config to override. Export again with -o.")
    with needs_extra("onnx"):
        import onnxruntime  # noqa: F401
    try:
        return OnnxEngine(folder, threads=threads)
    except Exception as error:  # JSON, NumPy and onnxruntime each have their own
        raise SeqvatError(f"{folder}: cannot load this export: {error}") from None
