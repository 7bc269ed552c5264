import json
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

from seqvat.common.errors import DataError
from seqvat.data.segmenters import Sentences
from seqvat.data.sentence import Sentence
from seqvat.data.spans import MAX_LAYERS, Span, from_layers, to_layers, to_spans
from seqvat.formats.targets import keep_targets
from tests.formats.readers.records import lines, read

TEXT = "the Bank of Oslo left"
WORDS, OUTER, INNER = TEXT.split(), ["O", "B-org", "I-org", "I-org", "O"], ["O", "O", "O", "B-loc", "O"]
SPAN = st.builds(
    lambda start, size, label: Span(start, start + size, label), *[st.integers(1, 5)] * 2, st.sampled_from("xy")
)


def columns(*each):
    return "".join("\t".join(row) + "\n" for row in zip(*each, strict=True))


FILES = {
    "spans": lines({"text": TEXT, "spans": [[12, 16, "loc"], [4, 16, "org"]]}),
    "tags and spans": lines({"text": TEXT, "words": WORDS, "tags": OUTER, "spans": [[12, 16, "loc"], [4, 16, "org"]]}),
    "two fields": lines({"tokens": WORDS, "ner_tags": OUTER, "nested_ner_tags": INNER}),
    "inner column first": columns(WORDS, INNER, OUTER, ["O"] * 5),
    "outer column first": columns(WORDS, OUTER, INNER),
    "paired tags": "the <org>Bank of <loc>Oslo</loc></org> left\n",
    "pubtator": f"1|t|{TEXT}\n1|a|\n1\t4\t16\tBank of Oslo\torg\n1\t12\t16\tOslo\tloc\n",
}


@given(st.sets(SPAN, max_size=12))
def test_layers_hold_every_span_and_each_is_kept_down_by_a_longer_one(spans):
    layers = to_layers(spans, 10)
    assert sorted(from_layers(layers)) == sorted(spans) == sorted(span for tags in layers for span in to_spans(tags))
    for above, below in pairwise(layers):
        for start, end, _ in to_spans(below):
            assert any(s < end and start < e and e - s >= end - start for s, e, _ in to_spans(above))


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("to", [None, "jsonl", "spacy"])
def test_every_reader_and_writer_keeps_the_inner_span(cli, write, tmp_path, name, to):
    path = write(FILES[name])
    if to:
        assert "Warning" not in cli("data", "convert", path, "--to", to, "--output-file", tmp_path / "out").stderr
    (sentence,), findings = read(tmp_path / "out" if to else path)
    assert (sentence.words, sentence.tags, sentence.inner_tags, findings) == (WORDS, OUTER, [INNER], "")


def test_a_flat_model_drops_inner_spans_and_names_the_recipe(write, caplog):
    sentences, _ = read(write(FILES["spans"]))
    assert keep_targets(sentences, nested=True) == sentences
    assert "overlap" not in caplog.text
    assert keep_targets(sentences) == [Sentence(WORDS, OUTER)]
    assert "data.txt:1: overlapping span: loc 'Oslo'" in caplog.text and "`nested`" in caplog.text


def test_an_inner_span_splits_no_word(write):
    (sentence,), _ = read(write(lines({"text": "IL2-like cells", "spans": [[0, 14, "cell"], [0, 3, "protein"]]})))
    assert (sentence.words, sentence.inner_tags) == (["IL2-like", "cells"], [["B-protein", "O"]])


def test_a_span_that_crosses_another_is_kept_and_never_cut(write):
    (record,), _ = read(write(lines({"text": "a b c\n\nd e", "spans": [[0, 5, "x"], [4, 8, "y"]]})))
    assert from_layers([record.tags, *record.inner_tags]) == [(0, 3, "x"), (2, 4, "y")]
    assert len(list(Sentences().cut([record]))) == 1
    assert record.part(4, 5).inner_tags == ()


def test_layers_past_the_limit_are_reported(write):
    spans = [[0, 1, f"type{number}"] for number in range(MAX_LAYERS + 1)]
    (sentence,), findings = read(write(json.dumps({"text": "a", "spans": spans})))
    assert len(sentence.inner_tags) == MAX_LAYERS - 1
    assert f"past the limit of {MAX_LAYERS} layers" in findings


def test_columns_that_agree_are_no_layers_unless_named(write):
    path = write(columns(WORDS, OUTER, [tag.replace("org", "bank") for tag in OUTER]))
    with pytest.raises(DataError, match="the tags could be in column 1"):
        read(path)
    assert from_layers(read(path, tag_column=[1, 2])[0][0].inner_tags) == [(1, 4, "bank")]


def test_a_slip_in_an_inner_column_is_refused(write):
    with pytest.raises(DataError, match=r"data\.txt:4: the tag 'loc'"):
        read(write(columns(WORDS, OUTER, ["B-x", "O", "O", "loc", "O"])))
