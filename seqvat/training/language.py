"""The language of a run's text, and the settings that follow from it."""

from collections.abc import Iterator, Sequence
from typing import Any

from seqvat.common.config import Config, apply_overrides
from seqvat.common.errors import flag_or_argument
from seqvat.data.segmenters import primary_language
from seqvat.data.sentence import Sentence

AUTO = "auto"
"""The `model_name` that leaves the choice of a pretrained model to the language."""

_ENGLISH_MODELS = {
    "static_vectors": "sentence-transformers/all-MiniLM-L6-v2",
    "frozen_transformer": "distilbert/distilbert-base-uncased",
    "pretrained_transformer": "distilbert/distilbert-base-uncased",
}
_MULTILINGUAL_MODEL = "FacebookAI/xlm-roberta-base"

_SAMPLE_RECORDS = 200
_SAMPLE_WORDS_A_RECORD = 200


def detect_language(records: Sequence[Sentence]) -> str:
    """Return the code of the language that a sample from all over the records is written in."""
    import py3langid

    sample = records[:: len(records) // _SAMPLE_RECORDS + 1]
    text = "\n".join(" ".join(record.words[:_SAMPLE_WORDS_A_RECORD]) for record in sample)
    language: str = py3langid.classify(text)[0]
    return language


def with_language(config: Config, language: str) -> Config:
    """Return a checked config with this language, and with the sentence rules and models that it left open."""
    patch: dict[str, Any] = {"language": language}
    if config["segmenter"]["type"] == "sentences" and config["segmenter"]["language"] is None:
        patch["segmenter.language"] = language
    for name, kind in embedders_without_a_model(config):
        is_english = primary_language(language) == "en"
        patch[f"model.embedders.{name}.model_name"] = _ENGLISH_MODELS[kind] if is_english else _MULTILINGUAL_MODEL
    return apply_overrides(config, patch)


def describe_language(config: Config) -> str:
    """Return a sentence for the log on what a run's language is, and which rules and models it uses."""
    parts = []
    rules = config["segmenter"].get("language")
    if rules:
        parts.append(f"Sentences are cut by the rules for {rules!r}.")
    for embedder in config["model"]["embedders"].values():
        if "model_name" in embedder:
            parts.append(f"The pretrained model is {embedder['model_name']}.")
    how = flag_or_argument("--language", "the `language` key")
    return " ".join([f"The language is {config['language']!r} ({how} sets it).", *parts])


def embedders_without_a_model(config: Config) -> Iterator[tuple[str, str]]:
    """Yield the name and type of each embedder whose pretrained model the language has yet to choose."""
    for name, embedder in config["model"]["embedders"].items():
        if embedder["type"] in _ENGLISH_MODELS and embedder["model_name"] == AUTO:
            yield name, embedder["type"]
