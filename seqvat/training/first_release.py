"""Going on with what the first release left: its runs keep their ways, and its models' dev sets are worked out."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from seqvat.common.config import LIBRARY, Config, apply_overrides
from seqvat.common.errors import SeqvatError
from seqvat.common.run_files import archive_path
from seqvat.common.schema import check
from seqvat.data.features import words_of
from seqvat.data.sentence import Sentence
from seqvat.data.splits import Split
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.loading import read_labelled
from seqvat.formats.readers import DatasetReader
from seqvat.models.archive import Archive
from seqvat.training.corpus import Corpus
from seqvat.training.experiment import DATA_PATH_KEYS
from seqvat.training.held_out import Halves, hold_out_shuffled, shuffled
from seqvat.training.replacement import aside_of

logger = logging.getLogger(__name__)

_BEFORE_RECIPES_CHANGED = {
    "regularizers.seqvat": None,
    "regularizers.cvt.learn_from_average": False,
    "regularizers.cvt.hide_words": None,
    "model.decoder.game_weight": 1.0,
    "model.decoder.likelihood_weight": 0.0,
    "model.decoder.inference": "network",
    "model.decoder.descent_steps": 20,
    "model.decoder.descent_lr": 2.0,
}
"""What `few_label` and the example energies ran with in the first release, where they now set something else."""


def with_old_defaults(config: Config) -> Config:
    """`config` as the first release would run it. A key that it sets stays."""
    return apply_overrides(config, {key: old for key, old in _old_defaults(config) if _get(config, key) is None})


def as_it_began(config: Config, folder: Path) -> Config:
    """`config` for going on with the run in `folder`. If the first release began it, what that lacked stays off."""
    try:
        stored = with_old_defaults(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError):
        return config  # a new run, or a damaged one, which is refused later
    if stored["sampling"]["hold_out"] != "shuffled":
        return config
    patch = {key: old for key, old in _old_defaults(config) if _get(stored, key) == old != _get(config, key)}
    for key, old in _BEFORE_RECIPES_CHANGED.items():
        if _get(stored, key) in (None, old) and _get(config, key) not in (None, old):
            patch[key] = old
    for key in DATA_PATH_KEYS:  # overriding the training data alone used to keep the sample's other files
        sample = Path(stored.get(key) or "").parts[-3:]
        if config[key] is None and sample[:2] == (LIBRARY.name, "cooking"):
            patch[key] = str(LIBRARY.joinpath(*sample[1:]))
    if patch:
        logger.info("This run goes on as it began, with %s.", json.dumps(patch))
    return apply_overrides(config, patch)


def tokenizer_it_began_with(folder: Path, corpus: Corpus) -> Tokenizer | None:
    """The first release left words of scripts without spaces whole. None unless that may be why `corpus` differs."""
    with suppress(OSError, ValueError, LookupError):
        config, run = (json.loads((folder / name).read_bytes()) for name in ("config.json", "run.json"))
        if corpus.tokenizer.unspaced and with_old_defaults(config)["sampling"]["hold_out"] == "shuffled":
            if all(run["data"][key]["sha256"] == now["sha256"] for key, now in corpus.fingerprints().items()):
                return None
            if archive_path(folder).exists():
                return Archive.load(folder).tokenizer
            return replace(corpus.tokenizer, unspaced=False)
    return None


def infer_split(archive: Archive, path: Path, records: Sequence[Sentence]) -> Split:
    """What trained a model that does not say. `records` are those that it is about to train on.

    Its vocabulary opens with its labelled words by frequency, which confirms or refutes a replay of its split.
    Failing that, any record whose words it all knows may have trained it.
    """
    words = archive.tagger.vocabulary.words
    for candidate in (_read_its_training_file(archive), records):
        for size in (*_numbers_of_records(archive, path), len(candidate)):
            train, dev = _replay(archive.config, candidate[:size])  # more may have been appended since
            by_frequency = [word for word, _ in Counter(words_of(train)).most_common()]
            if train and by_frequency == words[: len(by_frequency)]:
                return Split().extended(train, dev)
    known = set(words)
    return Split().extended((record for record in records if known.issuperset(record.words)), [])


def _old_defaults(config: Config) -> Iterator[tuple[str, Any]]:
    yield "sampling.hold_out", "shuffled"
    yield "segmenter", {"type": "whole"}
    yield "trainer.fit_consistency", False
    for name, embedder in (_get(config, "model.embedders") or {}).items():
        if _get(embedder, "type") in ("pretrained_transformer", "frozen_transformer"):
            yield f"model.embedders.{name}.context", 0
        if _get(embedder, "type") == "pretrained_transformer":
            yield f"model.embedders.{name}.word_piece", "first"


def _get(config: Any, key: str) -> Any:
    return reduce(lambda node, name: node.get(name) if isinstance(node, dict) else None, key.split("."), config)


def _replay(config: Config, records: Sequence[Sentence]) -> Halves:
    sampling, train, dev = config["sampling"], list(records), list[Sentence]()
    if records and not config["validation_data_path"]:
        train, dev = hold_out_shuffled(records, sampling["validation_share"], sampling["seed"])
    if sampling["labeled"]:
        train = shuffled(train, f"labelled:{sampling['seed']}")[: sampling["labeled"]]
    return train, dev


def _read_its_training_file(archive: Archive) -> list[Sentence]:
    path = archive.config["train_data_path"]
    with suppress(SeqvatError):
        if Path(path).exists():  # never a download
            reader = check(archive.config["dataset_reader"], DatasetReader).build(tokenizer=archive.tokenizer)
            return list(filter(None, read_labelled(reader, path).sentences))
    return []


def _numbers_of_records(archive: Archive, path: Path) -> Iterator[int]:
    """How long its training file may have been, from the folder of its run, even one that is being replaced."""
    keys = ["train_data_path"] if archive.config["validation_data_path"] else DATA_PATH_KEYS[:2]
    for folder in (archive_path(path).parent, aside_of(archive_path(path).parent)):
        with suppress(OSError, ValueError, LookupError):
            data = json.loads((folder / "run.json").read_bytes())["data"]
            yield sum(data[key]["sentences"] for key in keys)
