"""What is fitted on dev after training: the temperatures that make probabilities honest, and label consistency."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqvat.data.sentence import Sentence, labels_type, tags_of
from seqvat.data.spans import Span, Tags, to_spans, to_units
from seqvat.data.tagset import TagSet
from seqvat.evaluation.metrics import main_metric
from seqvat.inference.consistency import passages
from seqvat.inference.readings import Reading, expected_calibration_error
from seqvat.models.tagger import Tagger
from seqvat.modules.batch import Batch
from seqvat.modules.decoders.base import gold_log_prob
from seqvat.modules.heads.base import as_target
from seqvat.modules.heads.relations import Relations
from seqvat.modules.structures import LinearChain, TagDistribution
from seqvat.modules.structures.reading import read_distribution
from seqvat.training.trainer import Trainer

Judge = tuple[Tagger, Sequence[Sentence]]
"""A model, and labelled sentences that it was not trained on."""

_MAX_SENTENCES = 1_000
_MIN_SPANS = 20
_MIN_OF_A_HEAD = 5
_CLEAR_LOSS = 0.01  # of F1


logger = logging.getLogger(__name__)

CONSISTENCY_WEIGHTS = (0.0, 1.0, 2.0, 4.0)


class _Group(NamedTuple):
    """What one output of a model makes of some sentences, and their gold tags."""

    distribution: TagDistribution
    tagset: TagSet
    gold: Sequence[Sentence]


def calibrate(tagger: Tagger, judges: Iterable[Judge]) -> None:
    """Set the temperatures of `tagger` to those that suit the judges, which must be uncalibrated, all together.

    That of the tags minimises the expected calibration error of the best sequences' spans. A head has far fewer
    answers to go by, too few to sort into bins, so its temperature minimises a log loss. The tagger's `span_threshold`
    is dropped if the best sequences then score clearly better.
    """
    tags, heads = _predict(judges)
    temperature = _fit(tags, expected_calibration_error, _MIN_SPANS)
    tagger.temperature.fill_(temperature)
    if tagger.span_threshold and tagger.vocabulary.tags.has_spans:
        # A weak model that is honestly unsure has few spans that reach the threshold.
        loss = _f1(tags, temperature, None) - _f1(tags, temperature, tagger.span_threshold)
        if loss > _CLEAR_LOSS:
            tagger.span_threshold = None
    for name, head in tagger.heads.items():
        groups = heads.get(name, [])
        if head.labels_sentences():
            head.temperature.fill_(_fit(groups, _smoothed_log_loss, _MIN_OF_A_HEAD))
        else:
            head.temperature.fill_(_fit_layer(groups))


def fitted_keys(tagger: Tagger) -> dict[str, float | None]:
    """Return the keys of the config whose values were fitted on dev, as overrides."""
    return {"model.consistency": tagger.consistency, "model.span_threshold": tagger.span_threshold}


def _f1(groups: Sequence[_Group], temperature: float, span_threshold: float | None) -> float:
    """Return the F1 of the spans that are predicted at this temperature and with this threshold."""
    right = total = 0
    for distribution, tagset, gold in groups:
        readings = read_distribution(distribution.sharpen(1 / temperature), tagset, span_threshold=span_threshold)
        for reading, sentence in zip(readings, gold, strict=True):
            gold_spans, predicted = _judged(sentence, reading, tagset)
            right += len(gold_spans.intersection(predicted))
            total += len(gold_spans) + len(predicted)
    return 2 * right / max(total, 1)


def _judged(gold: Sentence, reading: Reading, tagset: TagSet) -> tuple[set[Span], dict[Span, float]]:
    """Return the gold answers and the predicted ones, of the types that are labelled. An unknown tag leaves none."""
    tags = tags_of(gold)
    if None in tags:
        return set(), {}
    right = {span for span in to_units(tags, has_spans=tagset.has_spans) if labels_type(gold, span.label)}
    return right, {span: probability for span, probability in reading.spans.items() if labels_type(gold, span.label)}


def _predict(judges: Iterable[Judge]) -> tuple[list[_Group], dict[str, list[_Group]]]:
    """Return what the judges make of their sentences: for the tags, and for each head by its name."""
    tags: list[_Group] = []
    heads: dict[str, list[_Group]] = {}
    for tagger, dev in judges:
        dev = [each for each in dev if None not in tags_of(each) or (tagger.heads and each.labels)][:_MAX_SENTENCES]
        for places, distribution, distributions in tagger.predict_with_heads(dev):
            sentences = [dev[place] for place in places]
            tags.append(_Group(distribution, tagger.vocabulary.tags, sentences))
            for name, head in tagger.heads.items():
                if isinstance(head, Relations):
                    gold = _gold_of_pairs(head, sentences, [reading.tags for reading in tagger.read(distribution)])
                else:
                    gold = list(map(head.gold, sentences))
                targets = [as_target(*pair, head.tagset) for pair in zip(gold, sentences, strict=True)]
                heads.setdefault(name, []).append(_Group(distributions[name], head.tagset, targets))
    return tags, heads


def _gold_of_pairs(head: Relations, sentences: Sequence[Sentence], predicted: Sequence[Tags]) -> Sequence[Tags]:
    """Return the gold relation of each pair of predicted spans. It is unknown if either span is wrong."""
    pairs = head.pairs(sentences, list(map(to_spans, predicted)))
    targets, right = head.targets(sentences, pairs), [set(to_spans(tags_of(each))) for each in sentences]
    positions = np.arange(len(pairs.sentence)) - np.searchsorted(pairs.sentence, pairs.sentence)
    for row, position, *ends in zip(pairs.sentence, positions, pairs.head, pairs.tail, strict=True):
        if not right[row].issuperset(pairs.spans[end] for end in ends):
            targets[row][position] = None
    return targets


def _fit(groups: Sequence[_Group], error: Callable[[list[float], list[bool]], float], min_answers: int) -> float:
    """Return the temperature at which the best sequences' answers have the least `error`, or 1 if they are too few."""

    def outcomes(temperature: float) -> tuple[list[float], list[bool]]:
        probabilities, correct = list[float](), list[bool]()
        for distribution, tagset, gold in groups:
            readings = read_distribution(distribution.sharpen(1 / temperature), tagset)
            for reading, sentence in zip(readings, gold, strict=True):
                right, predicted = _judged(sentence, reading, tagset)
                probabilities += predicted.values()
                correct += [span in right for span in predicted]
        return probabilities, correct

    answers, _ = outcomes(1)
    if len(answers) < min_answers:
        return 1.0
    return _search(lambda temperature: error(*outcomes(temperature)))


def _fit_layer(groups: Sequence[_Group]) -> float:
    """Return the temperature that makes the gold tags likeliest. Spans off the best sequence matter here too."""

    def loss(temperature: float) -> float:
        total = 0.0
        for distribution, tagset, gold in groups:
            known = [
                replace(each, tags=[tag if tag in tagset.index else None for tag in tags_of(each)]) for each in gold
            ]
            batch = Batch(known, tagset, distribution.mask.device)
            total -= float(gold_log_prob(distribution.sharpen(1 / temperature), batch).sum())
        return total

    answers = (to_units(tags_of(each), has_spans=group.tagset.has_spans) for group in groups for each in group.gold)
    return _search(loss) if sum(map(len, answers)) >= _MIN_OF_A_HEAD else 1.0


def _search(error_at: Callable[[float], float]) -> float:
    """Return the temperature with the least error on a grid, since an error may be jagged.

    The grid has thirds of a doubling from 1/2 to 8, and then twelfths around the best.
    """
    rough = min((2 ** (step / 3) for step in range(-3, 10)), key=error_at)
    return min((rough * 2 ** (step / 12) for step in range(-3, 4)), key=error_at)


def _smoothed_log_loss(probabilities: Sequence[float], correct: Sequence[bool]) -> float:
    """Return the log loss with Platt's targets, by which a small, flawless dev set proves little.

    Each of n right answers counts as (n + 1) / (n + 2) right.
    """
    right, wrong = sum(correct), len(correct) - sum(correct)
    targets = ((right + 1) / (right + 2) if is_right else 1 / (wrong + 2) for is_right in correct)
    bounded = (min(max(probability, 1e-12), 1 - 1e-12) for probability in probabilities)
    return -sum(t * math.log(p) + (1 - t) * math.log(1 - p) for t, p in zip(targets, bounded, strict=True))


def consistency_matters(tagger: Tagger, sentences: Sequence[Sentence]) -> bool:
    """Return whether label consistency could change the tags of these sentences."""
    has_documents = any(len(passage) > 1 for passage in passages(sentences))
    return has_documents and isinstance(next(tagger.predict_distributions(sentences[:1]))[1], LinearChain)


def fit_consistency(trainer: Trainer) -> None:
    """Give the tagger the weight of label consistency that scores best on dev, and of equals the smallest."""
    tagger = trainer.tagger
    if not consistency_matters(tagger, list(trainer.predictor.segmenter.cut(trainer.dev))):
        return
    metric = main_metric(has_spans=tagger.vocabulary.tags.has_spans)
    scores = {}
    for weight in CONSISTENCY_WEIGHTS:
        tagger.consistency = weight
        scores[weight] = trainer.evaluate(trainer.dev).metrics()[metric]
    tagger.consistency = best = max(CONSISTENCY_WEIGHTS, key=scores.__getitem__)
    logger.info(
        "Label consistency has weight %g: %s on dev goes from %.4f to %.4f.", best, metric, scores[0], scores[best]
    )
