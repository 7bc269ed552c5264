"""Each file in fixtures/annotations has labels that are easy to misread, or to drop without a word."""

import json

import pytest

from tests.paths import FIXTURES

CASES = FIXTURES / "annotations"
WORKS_FOR = ("Mira Tolan", "works_for", "Norvale Mills")


@pytest.fixture
def convert(cli):
    def records_and_warnings(name):
        result = cli("data", "convert", CASES / name)
        return [json.loads(line) for line in result.stdout.splitlines()], result.stderr

    return records_and_warnings


def spans(record):
    return [(span["label"], span["text"]) for span in record["spans"]]


def triples(record):
    texts = [span["text"] for span in record["spans"]]
    return [(texts[each["head"]], each["label"], texts[each["tail"]]) for each in record["relations"]]


@pytest.mark.parametrize("name", ["relation_head_tail_ids.jsonl", "relation_none_label.jsonl"])
def test_a_relation_joins_the_spans_that_it_names(convert, name):
    (record,), _ = convert(name)
    assert triples(record) == [WORKS_FOR]


def test_a_relation_of_webanno_is_named_by_its_label_and_not_by_another_feature(convert):
    (record,), _ = convert("webanno_two_features.tsv")
    assert triples(record) == [("Anna Berg", "works", "Acme")]


def test_a_relation_given_by_strings_joins_the_mentions_in_one_sentence(convert):
    (record,), _ = convert("relation_by_text_repeated.jsonl")
    assert triples(record) == [("Mira Tolan", "lives_in", "Ashby")]
    assert record["spans"][record["relations"][0]["tail"]]["start"] == 48


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("relations_other_field.jsonl", "'links'"),
        ("dygie_events.jsonl", "'events'"),
        ("brat_equiv", "Alias"),
        ("brat_negated", "E1 is marked as negated"),
        ("webanno_across_sentences.tsv", "crosses sentences"),
        *((name, "XML") for name in ("bioc.xml", "i2b2.xml", "parserator.xml", "uima.xmi")),
    ],
)
def test_a_strict_check_names_the_labels_that_were_not_read(cli, name, named):
    report = cli("data", "check", "--strict", CASES / name, fails=True).output
    assert named in report.replace(name, "")
    assert "paired_tags" not in report


def test_ids_of_two_databases_stay_apart(convert):
    (record,), _ = convert("brat_two_databases")
    assert {span["kb_id"] for span in record["spans"] if "kb_id" in span} == {"EntrezGene:4932", "Taxonomy:4932"}


def test_a_few_stray_spans_do_not_cost_the_file(convert):
    records, warnings = convert("doccano_stray_spans.jsonl")
    assert len(records) == len((CASES / "doccano_stray_spans.jsonl").read_bytes().splitlines())
    assert spans(records[0]) == [("PER", "Mira Tolan"), ("ORG", "Norvale Mills")]
    assert "Warning" in warnings


def test_a_note_on_each_region_is_no_label(convert):
    records, _ = convert("ls_textarea.json")
    assert spans(records[0]) == [("PER", "Anna Berg"), ("ORG", "Acme")]


def test_a_straight_apostrophe_in_a_quote_finds_a_curly_one(convert):
    records, _ = convert("llm_straight_apostrophe.jsonl")
    assert spans(records[1]) == [("PER", "Nella O’Dell")]
