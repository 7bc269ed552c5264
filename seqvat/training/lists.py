"""The lists and rules of a run: what they add to its config and to its vocabulary."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from seqvat.common.config import Config, apply_overrides
from seqvat.common.digests import digest
from seqvat.common.errors import ConfigError, shorten
from seqvat.data.lexicon import Lexicon
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.formats.lexicons import BUILT_IN
from seqvat.formats.readers.rasa import rasa_files

logger = logging.getLogger(__name__)

LIST_KEYS = ("lexicon_path", "rules_path")


def with_lexicon_embedder(config: Config) -> Config:
    """Return the config with an embedder that reads lists, if it names lists and has none.

    A single path is also turned into a list of one.
    """
    config = config | {key: [config[key]] for key in LIST_KEYS if isinstance(config.get(key), str)}
    model = config.get("model")
    embedders = model.get("embedders") if isinstance(model, Mapping) else None
    if not any(map(config.get, LIST_KEYS)) or not isinstance(embedders, Mapping):
        return config
    return config if _list_embedders(config) else apply_overrides(config, {"model.embedders.lexicon.type": "lexicon"})


def with_lists_of(initial: Config, config: Config) -> Config:
    """Return a config that reads lists if and only if the model that it goes on from, with config `initial`, did."""
    earlier, now = _list_embedders(initial), _list_embedders(config)
    if now and not earlier:
        problem = "that model was trained without lists, and cannot learn to read them now"
        raise ConfigError(f"{problem}. Train afresh, or add rules with `seqvat extend`.", key="initial_model_path")
    return config if now or not earlier else apply_overrides(config, {"model": {"embedders": earlier}})


def _list_embedders(config: Config) -> dict[str, Any]:
    return {
        name: each
        for name, each in config["model"]["embedders"].items()
        if (each.get("type") if isinstance(each, Mapping) else each) == "lexicon"
    }


def digest_of(key: str, path: str) -> str | None:
    """Return the hash of the data that a config key names.

    Of lists, only the files that are read count: a Rasa project may hold the run's own folder.
    """
    if not key.startswith(LIST_KEYS) or path.startswith(BUILT_IN):
        return digest(path)
    return hashlib.sha256(repr(list(map(digest, rasa_files(path)))).encode()).hexdigest()


def with_lexicon(vocabulary: Vocabulary, lexicon: Lexicon, labelled: Sequence[Sentence]) -> Vocabulary:
    """Return the vocabulary with these lists and rules.

    A rule may bring a type that the labelled data lacks. What an earlier model had keeps its number.
    """
    if not lexicon:
        return vocabulary
    if vocabulary.lexicon.rules and not lexicon.rules:
        logger.warning("The lists that are named replace the initial model's, so its rules are gone. Name those too.")
    tags = vocabulary.tags
    new_types = lexicon.rules_beyond(tags)
    for label in new_types:
        labelled_types = shorten(", ".join(tags.labels))
        logger.warning("Only its rules will give the type %r, since the data has others: %s.", label, labelled_types)
    if len(lexicon) > len(lexicon.rules) and not any(match for each in labelled for match in lexicon.matches(each)):
        logger.warning("No list matches anything in the labelled data, so the model cannot learn to trust one.")
    return replace(vocabulary, tags=replace(tags, labels=[*tags.labels, *new_types]), lexicon=lexicon)
