import dataclasses
import unicodedata

import pytest
from hypothesis import given, strategies as st

from seqvat.data.rule_tokenizer import RuleTokenizer
from seqvat.data.sentence import Sentence
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.data.tokenizers import Tokenizer, default_tokenizer
from seqvat.inference.spacy_rules import tokenizer_rules


def fit(labelled, raw=()):
    """As runs of format 2 choose, and must go on choosing."""
    return TokenizerSettings(revision=2).fit([Sentence(labelled.split(" "))], raw)


def test_spacy_is_chosen_where_it_agrees_with_the_labelled_words():
    tokenizer = fit("I do n't boil eggs , ever . " * 50 + "e-mail")
    assert (tokenizer.style, tokenizer.split("Don't e-mail, ever.")) == (
        "spacy",
        ["Do", "n't", "e-mail", ",", "ever", "."],
    )


def test_whitespace_is_chosen_where_spacy_would_cut_them():
    tokenizer = fit("what's at 7:30pm i'd like")
    assert (tokenizer.style, tokenizer.split("who's at 8pm, then?")) == ("whitespace", ["who's", "at", "8pm,", "then?"])


def test_marks_that_the_labelled_data_sets_apart_are_peeled_off_live_text():
    tokenizer = fit("A well-known man , in ( U.S. ) town . It is . So . And . More .")
    assert tokenizer.split("A far-off (U.S.) town, Mt. Ida.") == "A far-off ( U.S. ) town , Mt. Ida .".split()
    assert tokenizer.split("So , Acme Inc.") == ["So", ",", "Acme", "Inc."]


def test_tokenised_raw_text_is_left_alone():
    assert fit("he does not", ["He doesn 't , as well-off men do ."]).style == "whitespace"
    assert fit("he does not", ["He doesn't, as well-off men do."] * 9 + ["a – b ."]).style == "spacy"


def test_text_without_spaces_is_split_into_characters():
    assert fit("我 在 北 京").split("上海 ok") == ["上", "海", "o", "k"]


@pytest.mark.parametrize("labelled", ["我 在 北 京 " * 9 + "Blue Kettle", "明日 の 札幌", "the cat sat " * 9 + "北京"])
def test_latin_words_stay_whole_among_characters(labelled):
    assert fit(labelled).split("用Blue Kettle，Tea播放2008年") == "用 Blue Kettle ， Tea 播 放 2008 年".split()


def test_one_foreign_name_does_not_change_how_english_is_split():
    text = "the cat sat " * 99 + "北京"
    assert fit(text).split("上海") == default_tokenizer(text).split("上海") == ["上海"]


def test_thai_vowels_and_tone_marks_stay_with_their_letter():
    text = "วันนี้น้ำที่เชียงใหม่"
    expected = ["วั", "น", "นี้", "น้ำ", "ที่", "เชี", "ย", "ง", "ให", "ม่"]
    assert default_tokenizer(text).split(text) == fit(" ".join(text)).split(text) == expected


def test_a_released_tokenizer_splits_as_it_did():
    assert Tokenizer("spacy").split("用Blue 札幌。") == ["用Blue", "札幌", "。"]
    assert Tokenizer("characters").split("วันนี้") == ["ว", "ั", "น", "น", "ี้"]


def test_the_exported_rules_agree():
    tokenizer, text = fit("明日 の 札幌"), "用(Blue) don't，ภูเก็ตU.S.の3.5km"
    exported = RuleTokenizer(**dataclasses.asdict(tokenizer), **tokenizer_rules(tokenizer))
    assert exported.split(text) == tokenizer.split(text)


def test_a_no_break_space_joins_words_only_if_the_labelled_data_has_one():
    assert fit("1\u00a01/2 cup").split("2\u00a01/4 cups") == ["2\u00a01/4", "cups"]
    assert fit("one cup").split("two\u00a0cups") == ["two", "cups"]


@pytest.mark.parametrize(
    "tokenizer", [Tokenizer("spacy"), Tokenizer("whitespace", marks='.,("'), Tokenizer("characters")]
)
@given(text=st.text("aB1 .,(\"'-\u0301\u00a0\t🍳\ud83c北。เก\u0e47\u3099\u3000", max_size=20), unspaced=st.booleans())
def test_no_character_is_lost_and_no_word_is_empty(tokenizer, text, unspaced):
    words = dataclasses.replace(tokenizer, unspaced=unspaced).split(text)
    assert "".join(words) == "".join(text.split())
    assert all(words)


@pytest.mark.parametrize("style", ["spacy", "whitespace", "characters"])
def test_combining_accents_split_as_composed_ones_do(style):
    tokenizer, text = Tokenizer(style, keep=["é.g."], marks=",."), "sauté-purée, é.g. (Việt) café."
    words = tokenizer.split(unicodedata.normalize("NFD", text))
    assert words == [unicodedata.normalize("NFD", word) for word in tokenizer.split(text)]
