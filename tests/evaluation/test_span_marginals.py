import itertools

import pytest
import torch
from pytest import approx

from seqvat.data.sentence import Sentence
from seqvat.data.spans import Span, to_units
from seqvat.evaluation.suspects import span_marginals
from seqvat.testing import tiny_tagger


@pytest.mark.parametrize("patch", [{}, {"vocabulary.scheme": "BIOES"}, {"model.decoder": "softmax"}])
def test_the_probability_of_any_span_is_the_sum_over_the_sequences_that_hold_it(patch):
    tagger, sentences = tiny_tagger(patch).eval(), [Sentence(["boil", "two", "eggs"]), Sentence(["two", "eggs"])]
    tagset = tagger.vocabulary.tags
    spans = [
        [Span(*ends, label) for ends in itertools.combinations(range(len(each) + 1), 2) for label in ("food", "new")]
        for each in sentences
    ]
    for sentence, asked, marginals in zip(sentences, spans, span_marginals(tagger, sentences, spans), strict=True):
        ((_, distribution),) = tagger.predict_distributions([sentence])
        paths = list(itertools.product(range(len(tagset)), repeat=len(sentence)))
        chances = distribution.log_prob(torch.tensor([paths]))[0].exp().tolist()
        sequences = list(zip(map(tagset.decode, paths), chances, strict=True))
        for span in asked:
            holding = sum(chance for tags, chance in sequences if span in to_units(tags, has_spans=True))
            outside = sum(chance for tags, chance in sequences if set(tags[span.start : span.end]) == {"O"})
            assert (marginals.of(span), marginals.nothing_at(span)) == approx((holding, outside), abs=1e-5)
