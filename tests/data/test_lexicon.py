import copy
import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st

from seqvat import DataError, Sentence, Source, Tokenizer
from seqvat.data.lexicon import Entries, Lexicon, MatchFeatures

WORDS = st.lists(st.sampled_from(["new", "New", "york", "newyork", "yo", "rk", "café", "Café"]), min_size=1, max_size=8)


def from_text(text):
    offsets = Tokenizer().offsets(text)
    return Sentence([text[start:end] for start, end in offsets], source=Source(text=text, offsets=offsets))


def found(sentence, **entries):
    spans = Lexicon([Entries("x", **entries)]).spans(sentence)
    return [" ".join(sentence.words[start:end]) for start, end, _ in spans]


@given(st.lists(WORDS.map(lambda words: words[:2]), min_size=1, max_size=6), WORDS)
def test_phrases_match_where_a_plain_loop_finds_them(phrases, words):
    lexicon = Lexicon(Entries(str(number), phrases=[" ".join(each)]) for number, each in enumerate(phrases))
    expected = {
        (start, end, str(number), all(a == b or a.islower() for a, b in zip(phrase, words[start:end], strict=True)))
        for start, end in combinations(range(len(words) + 1), 2)
        for number, phrase in enumerate(phrases)
        if [word.lower() for word in words[start:end]] == [word.lower() for word in phrase]
    }
    assert set(lexicon.matches(Sentence(words))) == expected


@pytest.mark.parametrize(
    ("phrase", "words", "matches"),
    [
        ("( R)-alpha - methylhistamine", "(R)-alpha-methylhistamine", True),
        ("Coca-Cola", "Coca - Cola", True),
        ("don't stop", "Do n’t stop", True),
        ("5mg", "5 mg", True),
        ("北京大学", "北京 大学", True),
        ("IBM", "I B M", True),
        ("London", "LONDON", True),
        ("US", "us", False),
        ("ina", "in a", False),
        ("12", "11 2", False),
        ("york", "yorkshire", False),
        ("x", "\ud800", False),
    ],
)
def test_a_phrase_matches_however_punctuation_is_split(phrase, words, matches):
    assert found(Sentence(words.split()), phrases=[phrase]) == [words] * matches


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\d{3}-\d{4}", "call 555-1234, not 555 - 1234", ["555 - 1234"]),
        (r"\d{5}", "10115 or 101159", ["10115"]),
        (r"cat|cats", "cats and a cat", ["cats", "cat"]),
        (r"\b\w+é\b", "un café très serré", ["café", "serré"]),
        (r"[\w.]+@[\w.]+\w", "ask zoë@example.org.", ["zoë@example.org"]),
        (r"\u20ac ?\d{,3}", "it is €25", ["€ 25"]),
        (r"[^\W\d_]{4}", "café 1234", ["café"]),
        (r"^\d*", "7 of 9", ["7"]),
        (r"hard\swrapped", "hard\nwrapped", ["hard wrapped"]),
    ],
)
def test_a_pattern_reads_the_text_as_written_and_covers_whole_words(pattern, text, expected):
    assert found(from_text(text), patterns=[pattern]) == expected


def test_a_pattern_finds_its_text_among_words_that_come_without_one():
    assert found(Sentence("call 555 - 1234 .".split()), patterns=[r"\d{3}-\d{4}"]) == ["555 - 1234"]
    assert found(Sentence(["(10115),"]), patterns=[r"\d{5}"]) == ["(10115),"]


def test_patterns_match_all_through_a_long_sentence_as_in_python():
    words = [f"{'ab' if number % 431 else 'no'} {number}".split() for number in range(3_000)]
    sentence = Sentence([word for pair in words for word in pair])
    for pattern in (r"no \d+", r"ab \d+ ab \d+"):
        assert found(sentence, patterns=[pattern]) == re.findall(pattern, " ".join(sentence.words))


def test_a_pattern_that_would_backtrack_for_ever_ends_with_its_name(monkeypatch):
    monkeypatch.setattr("seqvat.data.matchers._SPARE_SECONDS", 0.05)
    lexicon = Lexicon([Entries("x", patterns=[r"(a|aa)+$"])])
    with pytest.raises(DataError, match=r"the pattern \(a\|aa\)\+\$ takes too long"):
        lexicon.spans_in_text("a" * 100 + "b", [])
    with pytest.raises(DataError, match="takes too long"):  # each is quick enough alone
        for _ in range(100_000):
            lexicon.spans_in_text("a" * 18 + "b", [])
    assert lexicon.spans_in_text("aaa", []) == [(0, 3, "x")]


def ruled(text, **entries):
    spans = Lexicon([Entries("x", **entries)]).spans_in_text(text, Tokenizer("whitespace").offsets(text))
    return [text[start:end] for start, end, _ in spans]


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\bМосква\b|\bКиев\b", r"\d+\s*(?:руб\b|€)", r"[^\W_]+ \d+", r"\€\d+", r"[\U0001F600-\U0001F64F]"),
        *(r"(?x) ORD - \d+  # a ticket", r"\d++", r"(?<=#)\w+", r"(\d)\1", r"(?m)^\w+", r"\d{3}", r"\D\d\b"),
    ],
)
def test_a_rules_pattern_means_what_it_means_in_python(pattern):
    text = "Москва, Киевская 5 руб, 7 рублей\n€55 😀#ORD-5521,ORD-5522 ٣٤€ Киев"
    assert ruled(text, patterns=[pattern]) == [match[0] for match in re.finditer(pattern, text)] != []


@pytest.mark.parametrize(
    ("phrases", "text", "expected"),
    [
        (["Acme"], "Acme's (Acme) Acmes Acme2", ["Acme", "Acme"]),
        (["c++", "C#"], "C++/C#", ["C++", "C#"]),
        (["ışıklı", "izmit"], "IŞIKLI, İzmit'te", ["IŞIKLI", "İzmit"]),
        (["Tarn-Orlin"], "Tarn\u2011Orlin Tarn\u00ad-\nOrlin", ["Tarn\u2011Orlin", "Tarn\u00ad-\nOrlin"]),
        (["東京"], "明日は東京へ", ["東京"]),
        (["café"], "cafe\u0301", ["cafe\u0301"]),
    ],
)
def test_a_rules_phrase_matches_whatever_the_words_are(phrases, text, expected):
    assert ruled(text, phrases=phrases) == expected


def test_a_pattern_finds_a_letter_whose_accent_is_written_apart():
    assert ruled("e\u0301te\u0301 cafe\u0301!", patterns=["café"]) == ["cafe\u0301"]


def test_the_longest_match_gives_the_span_and_a_phrase_with_two_labels_gives_none():
    lexicon = Lexicon([Entries("city", phrases=["new york", "paris"]), Entries("name", phrases=["york", "paris"])])
    sentence = Sentence("paris new york york".split())
    assert lexicon.spans(sentence) == [(1, 3, "city"), (3, 4, "name")]
    assert lexicon.spans(sentence, {"name"}) == [(0, 1, "name"), (2, 3, "name"), (3, 4, "name")]


def test_features_mark_each_label_apart_and_tell_whether_the_case_fits():
    lexicon = Lexicon([Entries("city", phrases=["New York", "York"]), Entries("name", phrases=["York", "May"])])
    marks = MatchFeatures(lexicon, ["city", "name"])([Sentence(["may"]), Sentence(["in", "New", "York"])])["matches"]
    expected = ["000 000 111 000", "000 000 000 000", "000 110 000 000", "000 101 000 111"]
    assert np.array_equal(marks, [[int(mark) for mark in row.replace(" ", "")] for row in expected])


def test_copies_of_a_model_share_its_lists():
    features = MatchFeatures(Lexicon([Entries("city", phrases=["paris"])]), ["city"])
    assert copy.deepcopy(features).lexicon is features.lexicon
