from seqvat import Sentence, Source, Tokenizer
from seqvat.data.segmenters import Sentences
from seqvat.data.spans import Span
from seqvat.data.tagset import TagSet
from seqvat.evaluation.gold import read_gold_records
from seqvat.inference.description import Description
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading


def predictor_of(style, check=lambda sentences: None):
    """It makes every word a span."""

    def engine(sentences, top_k):
        check(sentences)
        return [Reading(["B-x"] * len(s), {Span(n, n + 1, "x"): 1.0 for n in range(len(s))}) for s in sentences]

    return BasePredictor(
        Description(tokenizer=Tokenizer(style), segmenter=Sentences(), tagset=TagSet(["x"], "IOB2")), engine
    )


def test_a_model_gets_no_help_from_the_gold_spans():
    text = "add 200g of Port\n\nElwick salt"
    offsets = [(0, 3), (4, 7), (7, 8), (9, 11), (12, 16), (18, 24), (25, 29)]
    tags = [None, "B-x", "O", "O", "B-x", "I-x", "B-x"]
    source = Source(text=text, offsets=offsets, spans=[Span(4, 7, "x"), Span(12, 24, "x"), Span(25, 29, "x")])
    record = Sentence([text[start:end] for start, end in offsets], tags, source=source)

    def check(sentences):
        assert [(s.words, s.tags) for s in sentences] == [
            ("add 200g of Port".split(), None),
            (["Elwick", "salt"], None),
        ]

    gold, (reading,) = read_gold_records(predictor_of("whitespace", check), [record])
    assert reading.tags == ["B-x", "B-x", "I-x", "B-x", "B-x", "B-x", "B-x"]
    assert gold == [record]


def test_a_span_that_ends_inside_a_gold_word_is_no_match():
    source = Source(text="to U.K", offsets=[(0, 2), (3, 6)], spans=[Span(3, 6, "x")])
    gold, _ = read_gold_records(predictor_of("characters"), [Sentence(["to", "U.K"], ["O", "B-x"], source=source)])
    assert gold[0].tags == ["O", "O", "B-x", "I-x", "I-x"]
