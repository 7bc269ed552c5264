"""New labelled sentences, made by putting the spans of one sentence into another."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from seqvat.common.schema import Probability
from seqvat.data.sentence import Sentence, tags_of
from seqvat.data.spans import Span, from_spans, to_spans
from seqvat.models.tagger import Pass, Tagger
from seqvat.modules.decoders.base import gold_log_prob
from seqvat.modules.structures.reading import read_distribution
from seqvat.regularizers.base import Regularizer, Target

_NEAR_IN_LENGTH = 10

SpansByType = defaultdict[str, list[tuple[Sentence, Span]]]


@Regularizer.register("swap_spans")
class SwapSpans(Regularizer):
    """Trains on made-up sentences, in which each span has been swapped for another of its type.

    They number a `share` of the batch. A share `from_raw_text` of the sentences and spans come from the batch itself,
    where the model, or its moving average if there is one, gives them a probability of `threshold` or more. The rest
    come from the labelled data. With plain tags there is nothing to swap, and it is left out.
    """

    def __init__(
        self,
        *,
        tagger: Tagger,
        average: Tagger | None = None,
        labelled: Sequence[Sentence] = (),
        share: Probability = 0.5,
        from_raw_text: Probability = 0.6,
        threshold: Probability = 0.9,
        apply_to: Target = "unlabeled",
        **schedule: Any,
    ) -> None:
        super().__init__(apply_to=apply_to, **schedule)
        self._teach = average.forward if average else None
        self.share = share
        self.from_raw_text = from_raw_text
        self.threshold = threshold
        self._labelled = sorted((each for each in labelled if None not in tags_of(each)), key=len)
        if not (tagger.vocabulary.tags.has_spans and self._labelled and share):
            self.weight, self._labelled = 0.0, []
        self._labelled_spans: SpansByType = defaultdict(list)
        for sentence in self._labelled:
            for span in to_spans(tags_of(sentence)):
                self._labelled_spans[span.label].append((sentence, span))

    def forward(self, clean: Pass) -> Tensor:
        made_up = clean.tagger.batch(self.make_sentences(clean, Random(int(torch.randint(2**62, ())))))
        run = replace(clean.tagger(made_up), opponent=self.opponent)
        return pad(-gold_log_prob(run.distribution, made_up), (0, len(clean.batch) - len(made_up)))

    def make_sentences(self, clean: Pass, chance: Random) -> list[Sentence]:
        """Return the made-up sentences for one batch."""
        teacher = clean.by_teacher(self._teach) if self._teach else clean.undamaged()
        sentences = teacher.batch.sentences
        readings = read_distribution(teacher.distribution, teacher.batch.tagset, top_k=1)
        raw_spans: SpansByType = defaultdict(list)
        for sentence, reading in zip(sentences, readings, strict=True):
            for span, probability in reading.spans.items():
                if probability >= self.threshold:
                    raw_spans[span.label].append((sentence, span))

        made_up = []
        for place in chance.sample(range(len(sentences)), math.ceil(self.share * len(sentences))):
            tags, probability = readings[place].alternatives[0]
            if probability >= self.threshold and chance.random() < self.from_raw_text:
                frame = replace(sentences[place], tags=tags, types=None)
            else:
                frame = self._labelled_of_length(len(tags), chance)
            spans = to_spans(tags_of(frame))
            made_up.append(swapped(frame, {span: self._draw(frame, span, raw_spans, chance) for span in spans}))
        return made_up

    def _labelled_of_length(self, length: int, chance: Random) -> Sentence:
        """Return a labelled sentence of about this length, so that the batch needs little padding."""
        middle = bisect_left(self._labelled, length + chance.randint(0, 1), key=len)
        return chance.choice(self._labelled[max(0, middle - _NEAR_IN_LENGTH) : middle + _NEAR_IN_LENGTH])

    def _draw(self, frame: Sentence, span: Span, raw_spans: SpansByType, chance: Random) -> tuple[Sentence, Span]:
        if raw_spans[span.label] and chance.random() < self.from_raw_text:
            return chance.choice(raw_spans[span.label])
        return chance.choice(self._labelled_spans[span.label] or [(frame, span)])


def swapped(frame: Sentence, fillers: dict[Span, tuple[Sentence, Span]]) -> Sentence:
    """Return `frame` with a span of another sentence in place of each of its own, which `fillers` lists in order."""
    pieces: list[tuple[Sentence, slice]] = []
    spans, length, done = [], 0, 0
    for span, (source, filler) in fillers.items():
        pieces += [(frame, slice(done, span.start)), (source, slice(filler.start, filler.end))]
        start = length + span.start - done
        length, done = start + filler.end - filler.start, span.end
        spans.append(Span(start, length, span.label))
    pieces.append((frame, slice(done, None)))

    words = [word for source, part in pieces for word in source.words[part]]
    columns = {name: [each for source, part in pieces for each in source.columns[name][part]] for name in frame.columns}
    return Sentence(words, from_spans(spans, len(words)), columns, types=frame.types)
