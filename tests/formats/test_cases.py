"""Each file in fixtures/cases stands for a kind of input, and `expected.json` says what it holds."""

import json

import pytest

from seqvat.data.spans import to_spans
from tests.paths import FIXTURES

CASES = FIXTURES / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())
LABELLED = [name for name, expected in EXPECTED.items() if "spans" in expected and "train_on" not in expected]
# The advice that a warning gives, and the reader that follows it.
OPTIONS = {
    "misc": "{tag_column: 'misc'}",
    "classes": "{tags: 'classes'}",
    "role": "{roles: true}",
    "spans_field": "{spans_field: 'entities'}",
}


def parse(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def squeezed(spans):
    return [(label, "".join(text.split())) for label, text in spans]


def spans_in_tags(record):
    return squeezed((label, "".join(record["words"][start:end])) for start, end, label in to_spans(record["tags"]))


def convert(cli, name):
    """With no option, or with the one that the warning names."""
    result = cli("data", "convert", CASES / name)
    if option := EXPECTED[name].get("or_a_warning_that_names"):
        assert option in result.stderr.partition("Warning:")[2].replace(name, "")
        result = cli("data", "convert", CASES / name, "--reader", OPTIONS[option])
        assert "Warning" not in result.stderr
    return result


@pytest.mark.parametrize("name", LABELLED)
def test_a_file_gives_its_spans(cli, name):
    expected, records = EXPECTED[name], parse(convert(cli, name))
    assert list(map(spans_in_tags, records)) == list(map(squeezed, expected["spans"]))
    if "words" in expected:
        assert [record["words"] for record in records] == expected["words"]
    for record in (record for record in records if "spans" in record):
        held = [(span["label"], record["text"][span["start"] : span["end"]]) for span in record["spans"]]
        assert squeezed(held) == spans_in_tags(record)


@pytest.mark.parametrize("name", LABELLED)
def test_convert_reads_its_own_output_back(cli, write, name):
    first = convert(cli, name)
    second = cli("data", "convert", write(first.stdout))
    assert parse(second) == parse(first)
    assert "Warning" not in second.stderr


def test_overlapping_spans_survive_two_conversions(cli, write):
    record = {"id": "007", "text": "Bank of  Ashby's", "spans": [[0, 14, "ORG"], [9, 14, "LOC"], [5, 16, "X"]]}
    first = cli("data", "convert", write(json.dumps(record), "first"))
    (converted,) = parse(first)
    assert (converted["id"], converted["text"]) == (record["id"], record["text"])
    assert sorted([span["start"], span["end"], span["label"]] for span in converted["spans"]) == sorted(record["spans"])
    assert parse(cli("data", "convert", write(first.stdout, "second"))) == [converted]


def test_the_other_words_of_a_yes_or_no_task_are_unknown(cli):
    (record,) = parse(convert(cli, "prodigy_binary.jsonl"))
    assert record["tags"] == ["B-PER", None, None, "B-LOC"]


def test_an_export_that_is_mostly_unlabelled_names_the_way_out(cli):
    warning = convert(cli, "doccano_mostly_unlabelled.jsonl").stderr
    assert "39 of 40 records have no span" in warning
    assert "without_spans: 'unlabeled'" in warning
    path = CASES / "doccano_mostly_unlabelled.jsonl"
    assert len(parse(cli("data", "convert", path, "--reader", "{without_spans: 'unlabeled'}"))) == 1


def test_a_header_alone_is_refused(cli):
    assert "holds no records" in cli("data", "convert", CASES / "header_only.csv", fails=True).stderr


def test_a_strict_check_fails_on_copies_of_a_sentence(cli):
    assert "repeated sentence (18)" in cli("data", "check", "--strict", CASES / "duplicates.conll", fails=True).stdout


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if "or_a_warning_that_names" in expected])
def test_a_strict_check_fails_on_labels_that_were_not_read(cli, name):
    report = cli("data", "check", "--strict", CASES / name, fails=True).stdout
    assert "labels ignored" in report or "no B- or I- prefixes" in report


def test_a_null_text_is_skipped_and_a_stray_carriage_return_ends_no_line(cli):
    model = FIXTURES / "format_1/run"
    skipped = parse(cli("predict", model, CASES / "null_line.jsonl", "--on-error", "skip"))
    assert ["error" in record for record in skipped] == [False, True, False]
    assert [record["text"] for record in parse(cli("predict", model, CASES / "stray_cr.txt"))] == [
        "boil\reggs",
        "fry ham",
    ]
