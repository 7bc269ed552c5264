"""Starting a session from what the user has: raw text, and perhaps earlier answers, labels, lists or a model."""

import logging
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from seqvat.common.atomic import locked
from seqvat.common.config import DATA_PATH_KEYS, READER_KEYS, Config, anchor_paths, apply_overrides, read_config
from seqvat.common.errors import SeqvatError, flag_or_argument
from seqvat.common.model_paths import download_archive, is_on_hub
from seqvat.common.plugins import import_plugins
from seqvat.data.sentence import INTENT
from seqvat.formats.lexicons import read_lexicon
from seqvat.formats.readers.records.memory import Data
from seqvat.formats.texts_to_tag import BadRecords, InputRecord, OnError
from seqvat.inference.archive_file import ArchiveFile
from seqvat.labelling.choosing import PassagePool
from seqvat.labelling.examples import read_given_labels
from seqvat.labelling.jobs import Recipe
from seqvat.labelling.learner import Learner
from seqvat.labelling.passages import id_of, sample_passages
from seqvat.labelling.session import Session, check_type_name
from seqvat.labelling.store import HISTORY, Named, Store
from seqvat.labelling.teacher_ahead import TeacherAhead
from seqvat.teaching import annotating
from seqvat.teaching.schema import Schema
from seqvat.teaching.teacher import CachingTeacher, TeacherSource

logger = logging.getLogger(__name__)

_LOCK, _SCRATCH = ".lock", ".training"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `seqvat label` that say what to start from."""

    schema: Schema | None = None
    train: Data | None = None
    model: str | Path | None = None
    teacher: TeacherSource | None = None
    base_url: str | None = None
    max_tokens: int | None = None
    lexicon: Sequence[str] = ()
    rules: Sequence[str] = ()
    config: str | Path | Mapping[str, Any] | None = None
    device: str = "auto"
    include_package: Sequence[str] = ()
    on_error: OnError = "stop"


class _InitialModel(NamedTuple):
    path: Path
    file: ArchiveFile


@contextmanager
def open_session(
    records: Iterable[InputRecord],
    folder: Path,
    settings: Settings,
    executor: Executor,
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[Session]:
    """Hold a folder for the block, and give its session. The history is not touched until all the input is read."""
    import_plugins(settings.include_package)
    _refuse_if_taken(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / _LOCK, f"another `seqvat label` is using {folder}. Several people can share its page."):
        store = Store(folder)
        schema = _whole_schema(store.schema, settings.schema)
        initial = _initial_model(settings.model) if settings.model else None
        config = _config(settings, schema, initial)
        recipe = Recipe(config, folder / _SCRATCH, settings.device, settings.include_package)
        lists = read_lexicon(settings.lexicon, settings.rules, schema.types)
        given = [] if settings.train is None else read_given_labels(settings.train, schema)
        labelled = {id_of(example.text) for example in given}
        if initial:  # a text that it has trained on would raise the score
            labelled |= initial.file.split.train
        passages = PassagePool(sample_passages(records, BadRecords(settings.on_error), excluded=labelled))
        teacher = _teacher(settings, schema)
        learner = Learner(folder, recipe, passages, executor, clock)

        if (schema.types, schema.intents) != (store.schema.types, store.schema.intents):
            store.add(Named(schema.types, schema.intents))
        store.write_labels()
        shutil.rmtree(recipe.scratch, ignore_errors=True)
        recipe.scratch.mkdir(exist_ok=True)
        session = Session(store, passages, learner, given=given, lists=lists, teacher=teacher)
        session.ask_teacher()
        logger.info(
            "%s sentences to choose from, and %s answered.", f"{len(passages.all):,}", f"{len(store.answers):,}"
        )
        yield session


def _refuse_if_taken(folder: Path) -> None:
    if folder.is_file():
        raise SeqvatError(f"{folder} is a file, not a folder")
    if folder.is_dir() and not (folder / HISTORY).exists() and any(each.name != _LOCK for each in folder.iterdir()):
        raise SeqvatError(f"{folder} holds files that `seqvat label` did not write. Choose an empty or new folder.")


def _whole_schema(stored: Schema, given: Schema | None) -> Schema:
    """Return the types and intents that the folder has, followed by any new ones."""
    if given is None:
        if not (stored.types or stored.intents):
            raise SeqvatError(f"name what to label, with {flag_or_argument('--types A,B or --schema FILE', 'schema')}")
        return stored
    for name in given.types:
        check_type_name(name)
    added = [name for name in given.types if name not in stored.types]
    if added and stored.types:
        logger.info("Adding %s, which the earlier answers say nothing of.", ", ".join(added))
    types = {**stored.types, **given.types}
    intents = {**stored.intents, **given.intents}
    # A name without a description keeps the one that it had.
    return replace(
        given,
        types={name: about or stored.types.get(name, "") for name, about in types.items()},
        intents={name: about or stored.intents.get(name, "") for name, about in intents.items()},
    )


def _initial_model(model: str | Path) -> _InitialModel:
    path = download_archive(model) if is_on_hub(model) else Path(model)
    return _InitialModel(path.absolute(), ArchiveFile.read(path))


def _config(settings: Settings, schema: Schema, initial: _InitialModel | None) -> Config:
    """Return the config that trains every model, without its data. Training goes on from any given model."""
    config = read_config(settings.config or "few_label") | dict.fromkeys(DATA_PATH_KEYS)
    config = {key: value for key, value in config.items() if key not in READER_KEYS}
    if initial:
        config["initial_model_path"] = str(initial.path)
        if not settings.config:
            config["model"] = initial.file.config["model"]
    heads = (config.get("model") or {}).get("heads") or {}
    if schema.intents and INTENT not in heads:
        config = apply_overrides(config, {f"model.heads.{INTENT}": {"type": "sentence_label"}})
    lists = {"lexicon_path": list(settings.lexicon), "rules_path": list(settings.rules)}
    config |= anchor_paths({key: paths for key, paths in lists.items() if paths}, Path.cwd())
    if settings.config:
        _check(config)
    return config


def _check(config: Config) -> None:
    """Raise any objection to a user's config now, and not at the first training. That takes torch's import."""
    from seqvat.training.experiment import Experiment

    Experiment.from_config(config | {"train_data_path": "answers"})


def _teacher(settings: Settings, schema: Schema) -> TeacherAhead | None:
    if settings.teacher is None:
        return None
    examples = annotating.read_examples(settings.train)
    teacher = CachingTeacher(
        settings.teacher, schema, base_url=settings.base_url, examples=examples, max_tokens=settings.max_tokens
    )
    return TeacherAhead(teacher)
