"""Teachers that run on this machine."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

from seqvat.api.predictor import load
from seqvat.common.digests import digest
from seqvat.common.errors import ConfigError
from seqvat.data.prediction import Prediction
from seqvat.data.sentence import INTENT
from seqvat.data.spans import split_tag, to_spans
from seqvat.data.text import over_characters
from seqvat.data.tokenizers import Tokenizer
from seqvat.data.word_rule import is_mark
from seqvat.teaching.annotator import Annotation, Annotator
from seqvat.teaching.schema import Schema, named

logger = logging.getLogger(__name__)

_MAX_PIECES = 512
_WORDS = Tokenizer("standard", joins=("codes",), unspaced=True)


@Annotator.register("seqvat")
class SeqvatModel(Annotator):
    """A seqvat model, as `seqvat.load` names it. It gives those of its types and intents that the schema names."""

    batch_size = 256
    fingerprint = None  # it is as quick as the cache

    def __init__(self, *, schema: Schema, model: str, device: str = "auto") -> None:
        self._model = load(model, device=device)
        _compare(schema, [*self._model.span_labels, *self._model.labels.get(INTENT, ())], model)

    def annotate(self, texts: Sequence[str]) -> Iterator[tuple[str, Annotation]]:
        yield from zip(texts, map(annotation_of, self._model.predict_batch(texts)), strict=True)


def annotation_of(prediction: Prediction) -> Annotation:
    spans = [(span["start"], span["end"], span["label"]) for span in prediction["spans"]]
    intent = prediction.get("labels", {}).get(INTENT)
    return Annotation(spans, intent["label"] if intent else None)


@Annotator.register("transformers")
class TokenClassifier(Annotator):
    """A Hugging Face token-classification model, by hub name or folder. A word has the tag of its first piece."""

    def __init__(self, *, schema: Schema, model: str, device: str = "auto") -> None:
        from seqvat.modules.devices import choose_device
        from seqvat.modules.embedders.transformer import fast_tokenizer

        self._tokenizer = fast_tokenizer(model)
        network = _trained_classifier(model)
        self._tags = {number: tag if split_tag(tag) else f"I-{tag}" for number, tag in network.config.id2label.items()}
        _compare(schema, {span.label for span in to_spans(list(self._tags.values()))}, model)
        self.fingerprint = digest(model) or _digest_of_loaded(network, self._tokenizer)
        self._network = network.to(choose_device(device))
        positions = getattr(network.config, "max_position_embeddings", None) or -1  # XLNet's -1 means any number
        # RoBERTa spends two positions on its padding offset.
        self._max_pieces = min(positions - 2, _MAX_PIECES) if positions > 0 else _MAX_PIECES
        self._tokenizer.padding_side = "right"  # so that no word's position depends on the other texts
        self._tokenizer.truncation_side = "right"

    def annotate(self, texts: Sequence[str]) -> Iterator[tuple[str, Annotation]]:
        if self._tokenizer.pad_token is None:
            for text in texts:
                yield from self._annotate_together([text])
        else:
            yield from self._annotate_together(texts)

    def _annotate_together(self, texts: Sequence[str]) -> Iterator[tuple[str, Annotation]]:
        import torch

        encoded = self._tokenizer(
            list(texts), padding=len(texts) > 1, truncation=True, max_length=self._max_pieces, return_tensors="pt"
        )
        with torch.no_grad():
            best = self._network(**encoded.to(self._network.device)).logits.argmax(-1).tolist()
        for row, text in enumerate(texts):
            offsets = _WORDS.offsets(text)
            pieces = [encoded.char_to_token(row, start) for start, _ in offsets]  # None beyond the limit
            tags = [None if piece is None else self._tags[best[row][piece]] for piece in pieces]
            yield text, _annotation_from_tags(text, offsets, tags)


def _trained_classifier(model: str) -> Any:
    """Load a token classifier, and refuse a checkpoint that would leave any of its weights random."""
    from transformers import AutoModelForTokenClassification

    from seqvat.modules.embedders.transformer import loading

    with loading(model):
        network, report = AutoModelForTokenClassification.from_pretrained(
            model, trust_remote_code=False, output_loading_info=True, ignore_mismatched_sizes=True
        )
    untrained = sorted([*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])])
    if untrained:
        raise ConfigError(f"{model} is no trained token classifier: it has no fitting weights for {untrained[0]}")
    for architecture in network.config.architectures or ():
        if architecture.endswith(("SequenceClassification", "MultipleChoice")):  # whose weights have the same names
            raise ConfigError(f"{model} is no trained token classifier: it is a {architecture}")
    return network


def _digest_of_loaded(network: Any, tokenizer: Any) -> str:
    """Return a digest of a model's weights, tags and tokenizer, since a hub's name may come to mean another model."""
    import torch

    total = hashlib.sha256(f"{network.config.id2label}{tokenizer.backend_tokenizer.to_str()}".encode())
    for weight in network.state_dict().values():
        total.update(weight.flatten().view(torch.uint8).numpy())
    return total.hexdigest()


def _annotation_from_tags(text: str, offsets: Sequence[tuple[int, int]], tags: list[str | None]) -> Annotation:
    for word, ((_, previous_end), (start, _)) in enumerate(pairwise(offsets), start=1):
        tag = tags[word]
        # Many models repeat a word's B on all its pieces, as on the "." of "M. Smith".
        if tag and tag.startswith("B") and previous_end == start and text[start].isascii():
            tags[word] = "I" + tag[1:]
    unread = [place for place, tag in zip(offsets, tags, strict=True) if tag is None]
    spans = [span for span in over_characters(to_spans(tags), offsets) if not is_mark(text[span.start : span.end])]
    return Annotation(spans, unknown=unread)


def _compare(schema: Schema, known: Collection[str], model: str) -> None:
    wanted = [*schema.types, *schema.intents]
    lacking = [name for name in wanted if not named(name, known)]
    if lacking == wanted:
        raise ConfigError(f"{model} knows nothing that the schema names. It has: {', '.join(sorted(known)[:20])}")
    if lacking:
        logger.warning("%s does not know %s, so no such label will be given.", model, ", ".join(lacking))
