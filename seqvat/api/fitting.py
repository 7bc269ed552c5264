"""`seqvat.fit`: `seqvat train`, from data in memory to a model in memory."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from seqvat.api.predictor import Paths, Predictor, as_list, load
from seqvat.common.config import DATA_PATH_KEYS, Config
from seqvat.common.errors import DataError, SeqvatError
from seqvat.common.logs import logging_unless_set_up
from seqvat.common.plugins import import_plugins
from seqvat.common.schema import configurable_arguments
from seqvat.common.torchrun import is_one_of_several
from seqvat.data.renaming import Renames, as_pairs
from seqvat.formats.readers.records.memory import Data, as_path, is_in_memory
from seqvat.formats.reading import reader_for_memory
from seqvat.reports.terminal import headline
from seqvat.training import run
from seqvat.training.checkpoints import Interrupted
from seqvat.training.data_sources import DataSource
from seqvat.training.experiment import Overrides, assemble_config

logger = logging.getLogger(__name__)

_READER_OF = {
    "train_data_path": "dataset_reader",
    "validation_data_path": "validation_dataset_reader",
    "unlabeled_data_path": "unlabeled_dataset_reader",
    "weak_data_path": "weak_dataset_reader",
}


def fit(
    train: Data | None,
    dev: Data | None = None,
    unlabeled: Data | None = None,
    config: str | Path | Mapping[str, Any] = "few_label",
    overrides: Overrides = "",
    *,
    serialization_dir: str | Path | None = None,
    recover: bool = False,
    force: bool = False,
    device: str = "auto",
    include_package: str | Iterable[str] = (),
    weak: Data | None = None,
    lexicon: Paths = (),
    rules: Paths = (),
    language: str | None = None,
    rename: Renames = (),
) -> Predictor:
    """Train a model on labelled data and any raw text, and return it.

    `config` is a recipe's name, a Jsonnet file or a mapping, whose own data is dropped. Without `dev`, a share of
    `train` is held out. Either may be a list of files, as in a config's `train_data_path`.
    Nothing stays on disk, unless `serialization_dir` names a folder for the run.
    `weak` has labels that are partly wrong, or is raw text for the lists to label; with it, `train` may be None.
    `lexicon` and `rules` name files of lists, as the flags do. `language`, a code such as "de", is detected if it is
    not given. `rename`, such as `{"PER": "person"}`, gives types new names in the data, the lists and an initial model.
    """
    import_plugins(include_package)
    with ExitStack() as stack:
        stack.enter_context(logging_unless_set_up())
        given: dict[str, AbstractContextManager[Any] | None] = {
            "train_data_path": None if train is None else _as_paths(train, "train"),
            "validation_data_path": None if dev is None else _as_paths(dev, "dev"),
            "unlabeled_data_path": None if unlabeled is None else as_path(unlabeled, "unlabeled", is_raw=True),
            "weak_data_path": None if weak is None else as_path(weak, "weak"),
        }
        lists = {key: as_list(files) for key, files in (("lexicon_path", lexicon), ("rules_path", rules)) if files}
        paths = {key: stack.enter_context(opened) for key, opened in given.items() if opened}
        settings = {key: value for key, value in (("language", language), ("rename", as_pairs(rename))) if value}
        patched = assemble_config(config, dict.fromkeys(DATA_PATH_KEYS), overrides, paths, lists, settings)
        if not (patched["train_data_path"] or patched["weak_data_path"]):
            raise DataError("", "`train` is None: pass the labelled data, or its path")
        folder = serialization_dir or stack.enter_context(_scratch_folder())
        patched = _with_readers_for_memory(patched)
        _, evaluations = run.train_and_score(patched, folder, recover=recover, force=force, device=device)
        if "dev" in evaluations:
            logger.info("Dev %s.", headline(evaluations["dev"]))
        return load(folder, device=device)


def _as_paths(data: Data, argument: str) -> AbstractContextManager[Any]:
    """Give a list of files as it is, and any other data as one path."""
    if isinstance(data, list | tuple) and data and all(map(_names_a_file, data)):
        return nullcontext(data)
    return as_path(data, argument)


def _names_a_file(item: object) -> bool:
    if isinstance(item, Mapping):
        return "path" in item and item.keys() <= configurable_arguments(DataSource).keys()
    return isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.exists(item))


@contextmanager
def _scratch_folder() -> Iterator[str]:
    if is_one_of_several():
        raise SeqvatError("several processes need one folder to share: pass serialization_dir")
    with tempfile.TemporaryDirectory(prefix="seqvat-") as folder:
        try:
            yield folder
        except Interrupted:  # whose advice is to go on from a folder that is about to go
            raise KeyboardInterrupt("to be able to go on after a stop, pass serialization_dir") from None


def _with_readers_for_memory(config: Config) -> Config:
    """Give each data set in memory a reader for that. Of a file format's reader, only the options are kept."""
    config = dict(config)
    shared = config.get("dataset_reader") or "auto"
    if is_in_memory(config["train_data_path"]) and reader_for_memory(shared) != shared:
        for key in ("validation_dataset_reader", "test_dataset_reader", "weak_dataset_reader"):  # they would follow it
            config[key] = config.get(key) or shared
    for path_key, key in _READER_OF.items():
        node = config.get(key) or ("auto" if key == "unlabeled_dataset_reader" else shared)
        if is_in_memory(config[path_key]):
            changed = reader_for_memory(node, key)
            if changed != node:
                config[key] = changed
    return config
