import unicodedata

from hypothesis import given, strategies as st

from seqvat.data.text import composed, decomposed
from seqvat.data.tokenizers import Tokenizer


@given(st.text("ae= か\u3099\u0301\u0323\u0338\u1100\u1161\u0f73é", max_size=30))
def test_ordinary_text_is_composed_as_unicode_says(text):
    assert composed(text) == unicodedata.normalize("NFC", text)
    assert decomposed(text) == unicodedata.normalize("NFD", text)


def test_a_long_run_of_marks_never_reaches_the_quadratic_sort(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))
    pile = "e" + "\u0301\u0323" * 5_000
    assert composed(f"e\u0301 {pile} e\u0301") == f"é {pile} é"
    for style in ("spacy", "whitespace", "characters"):
        assert Tokenizer(style, marks=",").split(f"a {pile}") == ["a", pile]
    assert max(lengths) < 40


def test_every_combining_mark_counts_towards_a_long_run():
    for mark in filter(unicodedata.combining, map(chr, range(0x20000))):
        pile = "e" + (mark + "\u0301\u0323") * 11
        assert composed(pile) == decomposed(pile) == pile
