import textwrap

import pytest
from hypothesis import given, strategies as st

from seqvat import ConfigError, Sentence, Source, Tokenizer
from seqvat.data.lexicon import Entries, Lexicon
from seqvat.data.retokenizing import cut_live_text
from seqvat.data.segmenters import Sentences, Whole
from seqvat.data.spans import to_iob2, to_spans
from seqvat.data.tokenizer_settings import TokenizerSettings


def record(text, tags=None, **source):
    offsets = Tokenizer("whitespace").offsets(text)
    return Sentence(text.split(), tags, source=Source(text=text, offsets=offsets, **source))


def cut(text, **settings):
    return [" ".join(sentence.words) for sentence in Sentences(**settings).cut([record(text)])]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_blank_line_is_a_boundary_and_a_wrapped_line_is_not(newline):
    text = "Lease\n \nDr. Ng of Port\nElwick signs. She pays \ud83c rent.\n".replace("\n", newline)
    assert cut(text, whole_up_to=0) == ["Lease", "Dr. Ng of Port Elwick signs.", "She pays \ud83c rent."]


def test_a_tab_ends_a_cell_but_not_where_it_indents_a_wrapped_line():
    assert cut("Odo Brant\tAshby \t Norvale") == ["Odo Brant", "Ashby", "Norvale"]
    assert cut("\tThe lease is signed by our Odo\n\tBrant today.") == ["The lease is signed by our Odo Brant today."]
    assert cut("Odo Brant\tAshby", at_tabs=False) == ["Odo Brant Ashby"]


def test_a_model_of_forms_reads_a_tab_as_a_word_and_keeps_a_value_with_its_heading():
    tokenizer = TokenizerSettings().fit([record("Name\tOdo", ["O", "B-x"])] * 5)
    sentences = Sentences().cut_alone(cut_live_text("Name\tMira Grale", tokenizer, Lexicon()))
    assert [each.words for each in sentences] == [["Name", "\n", "Mira", "Grale"]]


def test_what_is_in_sentences_already_is_left_alone():
    assert cut("Hi. Book a table. Thanks!") == ["Hi. Book a table. Thanks!"]
    words = Sentence("He left . She came .".split() * 20)
    assert list(Sentences().cut([words])) == [words]
    assert list(Whole().cut([record("One.\n\nTwo.")])) == [record("One.\n\nTwo.")]


def test_text_with_no_full_stop_is_cut_at_its_clearest_pauses():
    assert cut("a b c\nd e f, g h i j k l", max_words=4) == ["a b c", "d e f,", "g h i j", "k l"]


@given(st.lists(st.tuples(st.sampled_from(["a ", "No. ", "So! ", "b\n\n"]), st.sampled_from(["O", "B-x", "I-x"]))))
def test_no_word_is_lost_and_no_span_is_cut(pairs):
    whole = record("".join(word for word, _ in pairs), to_iob2([tag for _, tag in pairs]))
    sentences = list(Sentences(whole_up_to=0, max_words=3).cut([whole]))
    assert [whole.source.text[start:end] for s in sentences for start, end in s.source.offsets] == whole.words
    assert [tag for sentence in sentences for tag in sentence.tags] == whole.tags
    assert sum(len(to_spans(sentence.tags)) for sentence in sentences) == len(to_spans(whole.tags))


def test_neighbours_come_from_the_same_document_alone():
    records = [record("a b", document="1"), record("c", document="1"), record("d"), record("e\n\nf"), record("g\n\nh")]
    sentences = list(Sentences().cut(records))
    assert ["".join(s.source.before) + "|" + "".join(s.source.after) for s in sentences] == [
        *("|c", "ab|", "|", "|f", "e|", "|h", "g|")
    ]
    assert len({sentence.source.document for sentence in sentences}) == 4


def cut_text(text, rules=Lexicon(), **options):  # noqa: B008
    record = cut_live_text(text, Tokenizer("standard"), rules)
    return [" ".join(each.words) for each in Sentences(**options).cut([record])]


def test_the_short_lines_of_a_signature_or_a_list_are_apart_and_wrapped_prose_is_not():
    assert cut_text("Peter Brant\nLondon") == ["Peter Brant", "London"]
    assert cut_text("tea\ngreen beans\r\nrice") == ["tea", "green beans", "rice"]
    assert len(cut_text("We met Mira\nTolan in Port\nElwick.")) == 1
    assert len(cut_text(textwrap.fill("We met Mira Tolan and Odo Brant in Port Elwick " * 4, 30))) == 1


def test_a_rules_match_is_never_cut():
    rules = Lexicon([Entries("x", patterns=[r"BEGIN\s+END"])])
    assert cut_text("a BEGIN\n\nEND b\n\nc", rules) == ["a BEGIN END b", "c"]


def test_a_language_is_a_code_whose_region_does_not_matter():
    text = "Er kam am 3. Oktober bzw. Anfang November. Dann ging er."
    german = cut_text(text, language="de", whole_up_to=0)
    assert cut_text(text, language="de-DE", whole_up_to=0) == german != cut_text(text, whole_up_to=0)
    with pytest.raises(ConfigError, match="must be a code"):
        Sentences(language="German")


def test_a_long_paragraph_reaches_the_library_in_stretches_and_loses_no_cut(monkeypatch):
    import sentencex

    sizes, cut = [], sentencex.get_sentence_boundaries
    monkeypatch.setattr(
        sentencex, "get_sentence_boundaries", lambda code, text: sizes.append(len(text)) or cut(code, text)
    )
    assert cut_text("The rain fell all day. " * 3000) == ["The rain fell all day ."] * 3000
    assert max(sizes) <= 20_000
