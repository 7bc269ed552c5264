"""Choosing the weight of label consistency on dev."""

import logging
from collections.abc import Sequence

from seqvat.data.sentence import Sentence
from seqvat.evaluation.metrics import main_metric
from seqvat.inference.consistency import passages
from seqvat.models.tagger import Tagger
from seqvat.modules.structures import LinearChain
from seqvat.training.trainer import Trainer

logger = logging.getLogger(__name__)

WEIGHTS = (0.0, 1.0, 2.0, 4.0)


def consistency_matters(tagger: Tagger, sentences: Sequence[Sentence]) -> bool:
    has_documents = any(len(passage) > 1 for passage in passages(sentences))
    return has_documents and isinstance(next(tagger.predict_distributions(sentences[:1]))[1], LinearChain)


def fit_consistency(trainer: Trainer) -> None:
    """Leave the best weight in the tagger; of equals, the smallest. If dev cannot tell, the configured one stays."""
    tagger = trainer.tagger
    if not consistency_matters(tagger, list(trainer.predictor.segmenter.cut(trainer.dev))):
        return
    metric = main_metric(has_spans=tagger.vocabulary.tags.has_spans)
    scores = {}
    for weight in WEIGHTS:
        tagger.consistency = weight
        scores[weight] = trainer.evaluate(trainer.dev).metrics()[metric]
    tagger.consistency = best = max(WEIGHTS, key=scores.__getitem__)
    logger.info(
        "Label consistency has weight %g: %s on dev goes from %.4f to %.4f.", best, metric, scores[0], scores[best]
    )
