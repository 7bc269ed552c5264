from random import Random

import seqvat
from seqvat import Sentence
from seqvat.data.spans import Span, to_spans
from seqvat.regularizers.swap_spans import SwapSpans, swapped
from seqvat.testing import SENTENCES, tiny_tagger


def test_spans_take_their_words_and_columns_into_the_frame():
    frame = Sentence("from Rome to New York now".split(), columns={"case": list("lUlUUl")})
    other = Sentence("San Luis Obispo or Bath".split(), columns={"case": list("ABCDE")})
    fillers = {Span(1, 2, "from"): (other, Span(0, 3, "from")), Span(3, 5, "to"): (other, Span(4, 5, "to"))}
    assert swapped(frame, fillers) == Sentence(
        "from San Luis Obispo to Bath now".split(),
        ["O", "B-from", "I-from", "I-from", "O", "B-to", "O"],
        {"case": list("lABClEl")},
    )


def phrases(sentences):
    return {(" ".join(each.words[start:end]), label) for each in sentences for start, end, label in to_spans(each.tags)}


def test_spans_come_from_the_labels_and_from_raw_text_that_the_model_is_sure_of(model):
    tagger = seqvat.load(model).archive.tagger
    raw = [Sentence(text.split()) for text in ("how long do i boil three potatoes", "can i bake the salmon")]
    predicted = phrases(Sentence(each.words, tags) for each, tags in zip(raw, tagger.tag(raw), strict=True))

    def made_up(**options):
        swap = SwapSpans(tagger=tagger, labelled=SENTENCES, share=1, **options)
        return [each for seed in range(20) for each in swap.make_sentences(tagger(tagger.batch(raw)), Random(seed))]

    mixed = made_up(threshold=0)
    assert len(mixed) == 40
    assert phrases(mixed) == phrases(SENTENCES) | predicted > phrases(SENTENCES)
    assert phrases(made_up(threshold=1)) == phrases(made_up(from_raw_text=0)) == phrases(SENTENCES)
    assert any(each.words[0] == "Boil" and each.words != SENTENCES[0].words for each in mixed)


def test_it_is_left_out_without_whole_labels():
    partial = [Sentence(["two", "eggs"], [None, "B-food"])]
    assert SwapSpans(tagger=tiny_tagger(), labelled=partial).weight_at(10) == 0
