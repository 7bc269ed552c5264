import json

import pytest

from seqvat.formats.reading import build_reader, read_labelled
from tests.paths import FIXTURES

TEXT = "Zoë Ng joined Norvale."
WORDS = ["Zoë", "Ng", "joined", "Norvale", "."]
PER, ORG = {"start": 0, "end": 6, "label": "PER"}, {"start": 14, "end": 21, "label": "ORG"}
EXPECTED = [("Zoë Ng", "works_for", "Norvale")]


def region(id, span):
    return {"id": id, "type": "labels", "to_name": "text", "value": span | {"labels": [span["label"]]}}


def label_studio(**relation):
    result = [region("a", PER), region("b", ORG), {"type": "relation", "labels": ["works_for"], **relation}]
    return {"data": {"text": TEXT}, "annotations": [{"result": result}]}


RECORDS = {
    "seqvat": {"text": TEXT, "spans": [ORG, PER], "relations": [{"head": 1, "tail": 0, "label": "works_for"}]},
    "doccano": {
        "text": TEXT,
        "entities": [
            {"id": 1, "start_offset": 0, "end_offset": 7, "label": "PER"},
            {"id": 0, "start_offset": 14, "end_offset": 21, "label": "ORG"},
        ],
        "relations": [{"id": 5, "from_id": 1, "to_id": 0, "type": "works_for"}],
    },
    "label studio": label_studio(from_id="a", to_id="b", direction="right"),
    "label studio, leftwards": label_studio(from_id="b", to_id="a", direction="left"),
    "prodigy": {
        "text": TEXT,
        "spans": [PER, ORG],
        "relations": [{"head": 1, "child": 3, "head_span": PER, "child_span": ORG, "label": "works_for"}],
        "answer": "accept",
    },
    "spert": {
        "tokens": WORDS,
        "entities": [{"type": "ORG", "start": 3, "end": 4}, {"type": "PER", "start": 0, "end": 2}],
        "relations": [{"type": "works_for", "head": 1, "tail": 0}],
    },
    "tags": {
        "tokens": WORDS,
        "tags": ["B-PER", "L-PER", "O", "U-ORG", "O"],
        "relations": [{"type": "works_for", "head": 0, "tail": 1}],
    },
    "dygie": {
        "doc_key": "d",
        "sentences": [["Hello", "."], WORDS],
        "ner": [[], [[2, 3, "PER"], [5, 5, "ORG"]]],
        "relations": [[], [[2, 3, 5, 5, "works_for"]]],
    },
    "quotes": {
        "text": TEXT,
        "entities": [{"text": "Zoë Ng", "type": "PER"}, {"text": "Norvale", "type": "ORG"}],
        "relations": [{"subject": "Zoë Ng", "relation": "works_for", "object": "Norvale"}],
    },
}


def read(path):
    return read_labelled(build_reader(None), str(path)).sentences


def relations(record):
    text, found = record.source.text, record.source.relations
    return found and [(text[head.start : head.end], label, text[tail.start : tail.end]) for head, tail, label in found]


def ids(record):
    return {record.source.text[start:end]: id for (start, end, _), id in (record.source.kb_ids or {}).items()}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("record", RECORDS.values(), ids=RECORDS)
def test_each_tools_relations_are_read_converted_and_read_back(cli, write, record):
    path = write(lines(record), "data.jsonl")
    assert relations(*read(path)) == EXPECTED
    converted = cli("data", "convert", path).stdout
    assert json.loads(converted)["relations"] == [{"label": "works_for", "head": 0, "tail": 1}]
    assert relations(*read(write(converted, "again.jsonl"))) == EXPECTED


def test_brat_gives_relations_event_arguments_and_ids(write, tmp_path, caplog):
    write("Boil eggs in water, then rest.", "a.txt"), write("Stir.", "b.txt"), write("T1\tAction 0 4\tStir\n", "b.ann")
    spans = "T1\tAction 0 4\tBoil\nT2\tFood 5 9\teggs\nT3\tFood 13 18\twater\nT4\tAction 25 29\trest\n"
    links = "E1\tAction:T1 On:T2 On2:T3\nE2\tAction:T4 \nR1\tBefore Arg1:E1 Arg2:E2\t\nR2\tOn Arg1:T9 Arg2:T2\n"
    write(spans + links + "N1\tReference T2 Shop:sku:7\teggs\n", "a.ann")
    first, second = read(tmp_path)
    assert relations(first) == [("Boil", "On", "eggs"), ("Boil", "On", "water"), ("Boil", "Before", "rest")]
    assert (relations(second), ids(first)) == ([], {"eggs": "sku:7"})
    assert "a.ann:8: relation passed over" in caplog.text


def test_webanno_gives_relations_and_identifiers(write):
    head = "#FORMAT=WebAnno TSV 3.3\n#T_SP=x.NamedEntity|identifier|value\n#T_RL=x.Link|label|BT_x.NamedEntity\n\n\n"
    rows = "1-1 0-3 Zoë *[1] PER[1] _ _\n1-2 4-6 Ng *[1] PER[1] _ _\n1-3 7-13 joined _ _ _ _\n"
    rows += "1-4 14-21 Norvale Q7 ORG works\\_for|owns 1-1[1_0]|1-1[1_0]\n1-5 21-22 . _ _ _ _\n"
    (record,) = read(write(f"{head}#Text={TEXT}\n" + rows.replace(" ", "\t"), "a.tsv"))
    assert (relations(record), ids(record)) == ([*EXPECTED, ("Zoë Ng", "owns", "Norvale")], {"Norvale": "Q7"})


def test_ids_are_read_from_spans_and_from_pubtator_and_survive_conversion(cli, write):
    pubtator = write("7|t|Aspirin and pain\n7|a|\n7\t0\t7\tAspirin\tDrug\tD1\n7\t12\t16\tpain\tIll\t-1\n")
    assert ids(*read(pubtator)) == {"Aspirin": "D1"}
    assert ids(*read(write(cli("data", "convert", pubtator).stdout, "again.jsonl"))) == {"Aspirin": "D1"}


def test_only_a_file_that_labels_relations_says_that_there_are_none(write):
    without, empty = {"text": TEXT, "spans": [PER, ORG]}, {"text": TEXT, "spans": [PER, ORG], "relations": []}
    assert list(map(relations, read(write(lines(empty, without), "a.jsonl")))) == [None, None]
    assert list(map(relations, read(write(lines(RECORDS["seqvat"], without), "b.jsonl")))) == [EXPECTED, []]
    assert list(map(relations, read(write(lines(RECORDS["seqvat"], empty, without), "c.jsonl")))) == [
        EXPECTED,
        [],
        None,
    ]


def test_data_check_counts_them_and_other_recipes_say_that_they_ignore_them(cli, tmp_path):
    path = FIXTURES / "formats/doccano_relations.jsonl"
    assert "2 spans, 1 relations" in (shown := cli("data", "check", path).stdout) and "relations: visits:1" in shown
    said = cli("train", "few_label", "-s", tmp_path, "--train", path, "--dev", path, "--dry-run").stderr
    assert "relations ignored" in said and "`relations` recipe" in said
    assert "relations left out" in cli("data", "convert", path, "--to", "conll").stderr
