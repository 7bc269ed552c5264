import pytest
from hypothesis import given, strategies as st

from seqvat.data.retokenizing import recut, warn_if_split_otherwise
from seqvat.data.sentence import Location, Sentence, Source
from seqvat.data.spans import to_spans
from seqvat.data.tokenizer_settings import TokenizerSettings
from seqvat.data.tokenizers import Tokenizer

MIXED = Tokenizer(unspaced=True)


def labelled(words, tags):
    return Sentence(words.split(), [None if tag == "?" else tag for tag in tags.split()], location=Location("f", 3))


def test_words_are_cut_into_characters_with_their_tags_and_columns():
    sentence = Sentence(["札幌", "仙台", "で", "Tシャツ", "e-mail", "探す"], ["B-c", "B-c", "O", "B-x", "I-x", None])
    cut = recut(sentence, MIXED)
    assert cut == labelled("札 幌 仙 台 で T シ ャ ツ e-mail 探 す", "B-c I-c B-c I-c O B-x I-x I-x I-x I-x ? ?")
    assert recut(cut, MIXED) is cut
    assert recut(Sentence(["札幌", "で"], columns={"pos": "NP"}), MIXED).columns == {"pos": ["N", "N", "P"]}


def test_the_source_gives_the_place_of_each_new_word():
    source = Source(id=7, text="«カ\u3099ス  Tea代»", offsets=[(1, 4), (6, 10)])
    cut = recut(Sentence(["ガス", "Tea代"], source=source), MIXED)
    assert cut.words == ["ガ", "ス", "Tea", "代"]
    assert cut.source == Source(id=7, text=source.text, offsets=[(1, 3), (3, 4), (6, 9), (9, 10)])


def test_plain_tags_are_repeated():
    assert recut(labelled("札幌 で", "B-x ADP"), MIXED, has_spans=False).tags == ["B-x", "B-x", "ADP"]


def test_thai_cut_by_code_point_gets_its_marks_back():
    sentence = Sentence(list("ไปภูเก็ต"), ["O", "O", "B-c", "I-c", "I-c", "I-c", "I-c", "I-c"])
    assert recut(sentence, MIXED) == labelled("ไป ภู เก็ ต", "O B-c I-c I-c")


def test_a_span_outlives_a_word_of_spaces():
    assert recut(Sentence(["北", " ", "京"], ["B-c", "B-c", "I-c"]), MIXED) == labelled("北 京", "B-c B-c")


def test_the_tokenizer_of_a_released_model_leaves_words_alone():
    sentence = labelled("札幌 で", "B-c O")
    assert recut(sentence, Tokenizer("characters")) is sentence


WORDS = st.sampled_from(["เชียงใหม่", "น้ำ", "ไป", "札幌", "𠮷田", "ｶﾞｽ", "ភ្នំពេញ", "ວຽງຈັນ", "မြို့", "。", "の", "A型"])


@given(st.lists(st.tuples(WORDS, st.sampled_from(["O", "B-a", "B-b"])), min_size=1, max_size=8))
def test_labelled_words_are_cut_as_their_live_text_is_and_spans_keep_their_text(pairs):
    words, tags = zip(*pairs, strict=True)
    tokenizer = TokenizerSettings().fit([Sentence([*words, "札幌"])])
    cut = recut(Sentence(words, tags), tokenizer)
    assert list(cut.words) == tokenizer.split("".join(words))
    spans = [("".join(cut.words[start:end]), f"B-{label}") for start, end, label in to_spans(cut.tags)]
    assert spans == [pair for pair in pairs if pair[1] != "O"]


@pytest.mark.parametrize(
    ("words", "tokenizer", "warning"),
    [
        ("札幌 で", Tokenizer("whitespace"), "f:3: the word '札幌' would be read as ['札幌で']"),
        ("i'd go", Tokenizer("spacy"), "cuts 50% of the labelled words otherwise"),
        ("i'd go", Tokenizer("whitespace"), None),
        ("札 Blue Kettle 幌", MIXED, None),
    ],
)
def test_a_tokenizer_that_cannot_give_the_labelled_words_draws_a_warning(caplog, words, tokenizer, warning):
    warn_if_split_otherwise([labelled(words, "")], tokenizer)
    assert warning in caplog.text if warning else not caplog.text
