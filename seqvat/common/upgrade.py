"""The one migration: from what any release stored to what this one reads.

Archives, exports, checkpoints and the folders of runs and sweeps share one format number. A default may change with
it, since the old value is put into the configs of older formats here.
"""

import json
import logging
import re
from collections.abc import Iterator
from functools import reduce
from typing import Any

from seqvat.common.config import DATA_PATH_KEYS, Config, apply_overrides, differences
from seqvat.common.errors import SeqvatError

logger = logging.getLogger(__name__)

FORMAT = 4

_LIMITS = "max_steps num_epochs min_steps min_epochs max_minutes patience".split()
_BOOKKEEPING = "checkpoint_every_steps checkpoint_every_minutes callbacks".split()
MAY_CHANGE = (*(f"trainer.{name}" for name in _LIMITS + _BOOKKEEPING), "keep_example", *DATA_PATH_KEYS)
"""The keys that a run may go on with other values of. Data is compared by its content."""


def refuse_if_newer(version: int, what: object) -> None:
    if version > FORMAT:
        raise SeqvatError(f"{what} has format {version}, and this seqvat reads up to {FORMAT}. Upgrade seqvat.")


def upgrade(config: Config, version: int) -> Config:
    """Return a config of that format, with the values that its release took for the keys that it leaves out."""
    patch = {key: old for key, old in _old_defaults(config, version) if _get(config, key) is None}
    if version <= 2 and not re.fullmatch("[a-z]{2,3}", _get(config, "segmenter.language") or "en"):
        patch["language"] = patch["segmenter.language"] = "en"  # whose rules any other name got
    return apply_overrides(config, patch) if patch else config


def format_of_run(stamp: int, config: Config) -> int:
    """Return the format of a run from its stamp.

    Formats 1 and 2 both stamped a run with 1. Its config, which lists every key of its release, tells them apart.
    """
    return 2 if stamp == 1 and "hold_out" in config["sampling"] else stamp


def as_it_began(stored: Config, given: Config) -> Config:
    """Return the config with which a run or a sweep of an older format goes on.

    That is its stored one, since a recipe may have changed, with those of the given keys that may differ.
    """
    changed = (key for key in MAY_CHANGE if _get(given, key) not in (None, _get(stored, key)))
    config = apply_overrides(stored, {key: _get(given, key) for key in changed})
    passed_over = [key for key in differences(config, given) if _get(given, key) is not None]
    if passed_over:
        logger.warning(
            "An earlier seqvat began this, so it keeps its own settings, and not these: %s.",
            json.dumps({key: _get(given, key) for key in passed_over}),
        )
    return config


def _old_defaults(config: Config, version: int) -> Iterator[tuple[str, Any]]:
    if version <= 3:
        yield from {"model.span_threshold": None, "tokenizer.revision": version}.items()
        yield "vocabulary.keep_identifiers", True
        yield "language", _get(config, "segmenter.language") or "en"
        if (version == 3 or config.get("segmenter")) and _type(config.get("segmenter")) in ("sentences", None):
            yield "segmenter.at_tabs", False
        for name, augmentation in (config.get("augmentations") or {}).items():
            if _type(augmentation) == "case":
                yield f"augmentations.{name}.forms", ["lower", "upper"]
        for name, regularizer in (config.get("regularizers") or {}).items():
            if _type(regularizer) in ("seqvat", "vat"):
                yield f"regularizers.{name}.target", "same"
    if version <= 2:
        yield "segmenter", {"type": "whole"}
        yield from {"trainer.calibrate": False, "trainer.fit_consistency": False, "vocabulary.verbatim": True}.items()
        if _type(config.get("segmenter")) == "sentences":
            yield "segmenter.narrowest_page", 0
        if _type(_get(config, "model.decoder")) == "energy":
            yield from {"model.decoder.game_weight": 1.0, "model.decoder.likelihood_weight": 0.0}.items()
    if version <= 1:
        yield "sampling.hold_out", "shuffled"
        for name, embedder in (_get(config, "model.embedders") or {}).items():
            if _type(embedder) == "pretrained_transformer":
                yield f"model.embedders.{name}.word_piece", "first"


def _type(node: Any) -> Any:
    return node.get("type") if isinstance(node, dict) else node


def _get(config: Any, key: str) -> Any:
    return reduce(lambda node, name: node.get(name) if isinstance(node, dict) else None, key.split("."), config)
