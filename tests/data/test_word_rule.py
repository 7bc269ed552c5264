"""The standard rule, and what `auto` makes of it for some labelled data."""

import random
import unicodedata

import pytest
from hypothesis import given, strategies as st

from seqvat import Sentence, Tokenizer
from seqvat.data.lexicon import Lexicon
from seqvat.data.retokenizing import cut_live_text, recut
from seqvat.data.sentence import Location
from seqvat.data.spans import Span, to_spans
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.data.word_rule import JOINS, plain, word_pattern
from seqvat.formats.findings import Findings
from seqvat.formats.offsets.to_tags import tag_words
from seqvat.formats.readers.markup import parse_markup


def marked(*texts):
    """Records from texts such as `boil [eggs](food)`, as a reader gives them."""
    reader, records = TokenizerSettings().before_data(), []
    for written in texts:
        text, entities = parse_markup(written, Location("f", 1))
        spans = [each.span for each in entities]
        records.append(tag_words(text, reader.offsets(text), spans, Location("f", 1), Findings()))
    return records


def fit(*texts):
    return TokenizerSettings().fit(marked(*texts))


def read(text, tokenizer):
    return list(cut_live_text(text, tokenizer, Lexicon()).words)


USUAL = fit("[Ann](x) won 6-4 in the 1990s.")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("London. Why ? Paris?", "London . Why ? Paris ?"),
        ("Brant's, Brant’s, the Brants' dog", "Brant 's , Brant ’s , the Brants ' dog"),
        ("Don't, CAN’T", "Do n't , CA N’T"),
        ("“Germany”—and Kelsow…", "“ Germany ” — and Kelsow …"),
        ("Ashby,Kelsow.[4] Ashby²", "Ashby , Kelsow . [ 4 ] Ashby ²"),
        ("\u200bAshby\u200e. \ufeffOdo\u200bBrant Kel\u00adsow", "Ashby . Odo Brant Kel\u00adsow"),
        ("U.S. e.g. 3.50, 1,000 7:30 25mcg 6-4.", "U.S. e.g. 3.50 , 1,000 7:30 25mcg 6-4 ."),
        (
            "mail:ana@example.org, (https://example.org/a?b=1).",
            "mail : ana@example.org , ( https://example.org/a?b=1 ) .",
        ),
        ("l'Europe «İzmir'de» ¿Dónde?", "l ' Europe « İzmir ' de » ¿ Dónde ?"),
        ("भारत में। می\u200cروم، القاهرة؟", "भारत में । می\u200cروم ، القاهرة ؟"),
        ("用Blue札幌。", "用 Blue 札 幌 。"),
        ("hi👍🏽🇩🇪👨\u200d👩\u200d👧", "hi 👍🏽 🇩🇪 👨\u200d👩\u200d👧"),
    ],
)
def test_the_rule(text, words):
    assert USUAL.split(text) == words.split(" ")


def test_a_model_reads_plain_typography():
    assert read("“Odo’s” ``Kel\u00adsow''—é", USUAL) == ['"', "Odo", "'s", '"', '"', "Kelsow", '"', "--", "é"]
    assert read(unicodedata.normalize("NFD", "Việt É.U."), USUAL) == ["Việt", "É.U."]


TEXTS = st.text("aBn t1.,'’\"-—[\u0301\u200b\u00ad\n@:/🍳\ud83c北เก", max_size=25)


@given(TEXTS)
def test_only_what_is_invisible_is_left_out(text):
    def visible(characters):
        return [each for each in characters if not each.isspace() and unicodedata.category(each) != "Cf"]

    words = USUAL.split(text)
    assert visible("".join(words)) == visible(text)
    assert all(word[0] not in "\u200b\u00ad" and word[-1] not in "\u200b\u00ad" for word in words)


@given(TEXTS, TEXTS, TEXTS)
def test_a_sentences_words_do_not_change_with_the_rest_of_its_record(before, sentence, after):
    assert USUAL.split(f"{before} {sentence}\n{after}") == [
        word for part in (before, sentence, after) for word in USUAL.split(part)
    ]


WORDS = st.sampled_from("Odo U.S. Corp. well-known 3.50 25mcg 6-4 O'Brien do Việt AT&T".split())
CLINGING = st.sampled_from(["", "", ".", ",", "?", ")", "'s", "n't", "%", '"'])


@given(st.lists(st.tuples(st.sampled_from(["", "(", "$"]), WORDS, CLINGING, st.booleans()), min_size=1, max_size=6))
def test_labelled_words_are_cut_as_their_typed_form_is_and_spans_keep_their_text(parts):
    parts = [(left, word, "" if right == "n't" and word != "do" else right, mark) for left, word, right, mark in parts]
    tagged = [
        pair
        for left, word, right, is_span in parts
        for pair in ((left, "O"), (word, "B-x" if is_span else "O"), (right, "O"))
        if pair[0]
    ]
    cut = recut(Sentence(*zip(*tagged, strict=True)), USUAL)
    assert list(cut.words) == read(" ".join("".join(part[:3]) for part in parts), USUAL)
    assert ["".join(cut.words[start:end]) for start, end, _ in to_spans(cut.tags)] == [p[1] for p in parts if p[3]]
    assert recut(cut, USUAL) == cut


@pytest.mark.parametrize(
    ("labelled", "text", "words"),
    [
        (["[25](dose)[mcg](unit) of B2"], "10ml 3x400m 3.5", "10 ml 3 x 400 m 3.5"),
        (["[well-known](x) a - b"], "far-off", "far-off"),
        (["[a](x) - b - c - d - e-mail"], "far-off", "far - off"),
        (["[drug](x)-induced well-known"], "far-off", "far - off"),
        (["[25mcg](dose)"], "10ml", "10ml"),
        (["[25](dose) [mcg](unit)"], "10ml", "10 ml"),
        (["[3](a)-[4](b) at [7](hour):30"], "5-6 8:15", "5 - 6 8 : 15"),
        (["גר ב[חיפה](city)", "ו[עכו](city)"], "ובאילת ב", "ו ב אילת ב"),
        (["[서울](city)에서 [부산](city)도"], "대전에서도 간다", "대전 에서 도 간다"),
        (["[Londo](city)n", *["[Lyon](city) [Bern](city)"] * 5], "Boston", "Boston"),
    ],
)
def test_the_rule_is_as_fine_as_the_labels_need(labelled, text, words):
    assert fit(*labelled).split(text) == words.split()


def test_line_breaks_are_read_only_where_the_labelled_text_has_them():
    lists = fit(*["[Tea](x)\r\n[green\nbean](x)\nrice"] * 2)
    assert (read("Tea \r\n\n rice\n", lists), read("Tea\nrice", USUAL)) == (["Tea", "\n", "rice"], ["Tea", "rice"])
    (record,) = marked("[Tea](x)\r\n[green\nbean](x)\nrice")
    cut = recut(record, lists)
    assert to_spans(cut.tags) == [Span(0, 1, "x"), Span(2, 5, "x")]
    assert recut(cut, lists) == cut
    assert not fit(*["[Tea](x)\n\nrice"] * 9).sees_lines


def test_a_model_that_saw_no_capital_reads_none():
    assert read("Play ABBA", fit("play [abba](band)")) == ["play", "abba"]


def test_plain_tags_keep_their_words_but_not_their_punctuation():
    tweet = Sentence("i'm at @home :) well-off , Mr. y'all #fun http://t.co/a".split())
    tokenizer = TokenizerSettings().fit([tweet], has_spans=False)
    assert recut(tweet, tokenizer, has_spans=False) is tweet
    expected = "Why ? @you far-off , Mr. Li !!! :-( don't .".split()
    assert tokenizer.split("Why ? @you far-off, Mr. Li!!! :-( don't.") == expected


def test_spacys_rules_leave_out_footnotes_and_invisible_characters():
    tokenizer = TokenizerSettings(type="spacy").fit(marked("[a](x)"))
    assert tokenizer.split("\u200bAshby.[4] Mr. Li\u200e.") == "Ashby . [ 4 ] Mr. Li .".split()


@pytest.mark.parametrize("unit", ["a.", "a-", "1a", "a@", "'", "\u00ad", "\u0301", "www.", "🇩"])
def test_no_text_makes_the_rule_backtrack(unit):
    tokenizer = Tokenizer("standard", joins=USUAL.joins, prefixes=["a"], suffixes=["a"], keep=["a.a"])
    assert tokenizer.offsets("a" + unit * 50_000 + "(")[-1][1] == 50_000 * len(unit) + 2  # or hours would pass


@pytest.mark.parametrize("lowers", [False, True])
def test_the_cached_cut_is_the_pattern_over_the_whole_text(lowers):
    tokenizer, chance = Tokenizer("standard", joins=JOINS, recuts=True, lowers=lowers), random.Random(0)
    parts = ["a", "Odo", "n't", "3", "é", *".,?!-'’", " ", " ", "  ", "\n", "\u200e", "\x07"]
    for _ in range(2_000):
        text = "".join(chance.choices(parts, k=chance.randint(0, 8)))
        wanted = [match.span() for match in word_pattern(JOINS, unspaced=False).finditer(text)]
        words, offsets = tokenizer.cut(text)
        assert offsets == wanted and offsets[1:-1] == wanted[1:-1], repr(text)
        assert [offsets[place] for place in range(-len(wanted), len(wanted))] == 2 * wanted
        assert words == [plain(text[start:end]).lower() if lowers else plain(text[start:end]) for start, end in wanted]
