import json

import datasets
import pandas
import pyarrow as pa
import pyarrow.parquet
import pytest

import seqvat

TEXTS = [None, "", "Ada works for Tolan.", "nothing \U0001f373 here"]


def listed(spans):
    return [(span["label"], span["text"], span["start"], span["end"]) for span in spans]


@pytest.mark.parametrize("kind", [pa.table, pa.record_batch, pandas.DataFrame])
def test_a_table_comes_back_as_its_kind_with_the_spans_of_predict(relation_model, kind):
    model, table = seqvat.load(relation_model), kind({"key": range(4), "body": TEXTS})
    tagged = model.tag_table(table, "body")
    with pytest.raises(seqvat.DataError, match="has a column 'spans' already"):
        model.tag_table(tagged, "body")
    assert type(tagged) is type(table)
    rows = tagged.to_dict("records") if kind is pandas.DataFrame else tagged.to_pylist()
    assert [list(row) for row in rows] == [["key", "body", "spans", "error", "relations"]] * 4
    for row, expected in zip(rows, model.predict_batch([text or "" for text in TEXTS]), strict=True):
        assert (listed(row["spans"]), row["relations"], row["error"]) == (
            listed(expected["spans"]),
            expected["relations"],
            None,
        )
    assert rows[2]["spans"][1]["kb_id"] == "F3"


def test_the_schema_does_not_depend_on_the_rows_and_a_bad_row_spoils_no_other(relation_model):
    model = seqvat.load(relation_model)
    for texts in ([], [None], [7], TEXTS):
        assert model.tag_table(pa.table({"text": texts})).drop_columns("text").schema == model.table_schema
    frame = model.tag_table(pandas.DataFrame({"text": [7, "Ada left \ud800"]}, index=["a", "b"], dtype=object))
    assert "got int" in frame.error["a"] and frame.spans["b"][0]["text"] == "Ada"
    with pytest.raises(seqvat.DataError, match=r"no column 'text'\. Did you mean 'texts'"):
        model.tag_table(pa.table({"texts": ["a"]}))


def test_datasets_map_survives_a_first_batch_with_no_span(relation_model):
    data = datasets.Dataset.from_dict({"text": TEXTS}).with_format("arrow")
    tagged = data.map(seqvat.load(relation_model).tag_table, batched=True, batch_size=2).with_format(None)
    assert [span["text"] for span in tagged[2]["spans"]] == ["Ada", "Tolan"]


def test_predict_writes_parquet_and_keeps_what_was_finished(cli, relation_model, write, tmp_path):
    lines = [json.dumps({"text": text}) for text in (TEXTS[2], 7, TEXTS[3])]
    command = ["predict", relation_model, write("\n".join(lines), "a.jsonl"), "--output-file", tmp_path / "out.parquet"]
    cli(*command, fails=True)
    assert pyarrow.parquet.read_table(tmp_path / "out.unfinished.parquet")["text"].to_pylist() == [TEXTS[2]]
    cli(*command, "--on-error", "skip", "--output-format", "parquet")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    assert table.drop_columns(["id", "text"]).schema == seqvat.load(relation_model).table_schema
    assert [(row["id"], bool(row["error"]), bool(row["relations"])) for row in table.to_pylist()] == [
        ("1", False, True),
        ("2", True, False),
        ("3", False, False),
    ]
