"""Teachers that run on this machine."""

import logging
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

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
        from transformers import AutoModelForTokenClassification

        from seqvat.modules.devices import choose_device
        from seqvat.modules.embedders.transformer import fast_tokenizer, loading

        self._tokenizer = fast_tokenizer(model)
        with loading(model):
            network = AutoModelForTokenClassification.from_pretrained(model, trust_remote_code=False)
        self._network = network.to(choose_device(device))
        self._tags = {number: tag if split_tag(tag) else f"I-{tag}" for number, tag in network.config.id2label.items()}
        _compare(schema, {span.label for span in to_spans(list(self._tags.values()))}, model)
        self.fingerprint = digest(model) or getattr(network.config, "_commit_hash", None) or ""

    def annotate(self, texts: Sequence[str]) -> Iterator[tuple[str, Annotation]]:
        import torch

        positions = getattr(self._network.config, "max_position_embeddings", _MAX_PIECES)
        limit = min(positions - 2, _MAX_PIECES)  # RoBERTa spends two on its padding offset
        encoded = self._tokenizer(list(texts), padding=True, truncation=True, max_length=limit, return_tensors="pt")
        with torch.no_grad():
            best = self._network(**encoded.to(self._network.device)).logits.argmax(-1).tolist()
        for row, text in enumerate(texts):
            offsets = _WORDS.offsets(text)
            pieces = [encoded.char_to_token(row, start) for start, _ in offsets]  # None beyond the limit
            tags = [None if piece is None else self._tags[best[row][piece]] for piece in pieces]
            for word, ((_, end), (start, _)) in enumerate(pairwise(offsets), start=1):
                # Many models repeat a word's B on all its pieces, as on the "." of "M. Smith".
                if end == start and (tag := tags[word] or "").startswith("B") and text[start].isascii():
                    tags[word] = "I" + tag[1:]
            unread = [place for place, tag in zip(offsets, tags, strict=True) if tag is None]
            spans = [
                span for span in over_characters(to_spans(tags), offsets) if not is_mark(text[span.start : span.end])
            ]
            yield text, Annotation(spans, unknown=unread)


def _compare(schema: Schema, known: Collection[str], model: str) -> None:
    wanted = [*schema.types, *schema.intents]
    lacking = [name for name in wanted if not named(name, known)]
    if lacking == wanted:
        raise ConfigError(f"{model} knows nothing that the schema names. It has: {', '.join(sorted(known)[:20])}")
    if lacking:
        logger.warning("%s does not know %s, so no such label will be given.", model, ", ".join(lacking))
