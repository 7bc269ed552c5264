import csv
import gzip
import json

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

import seqvat

pytestmark = pytest.mark.slow

RECORDS = [
    {"id": "=1+1", "text": "how do I boil eggs"},
    {"id": "-5", "text": "how do I fry rice"},
    {"id": "007", "text": "how do I bake bread"},
]


@pytest.fixture(scope="module")
def predictor(model):
    return seqvat.load(model)


@pytest.fixture
def source(write):
    return write("".join(json.dumps(record) + "\n" for record in RECORDS), "inbox/messages.jsonl")


@pytest.fixture(scope="module")
def expected(predictor):
    rows = [
        [each["id"], span["label"], span["text"]] for each in predictor.predict_batch(RECORDS) for span in each["spans"]
    ]
    assert {row[0] for row in rows} == {record["id"] for record in RECORDS}
    return rows


@pytest.mark.parametrize(("name", "delimiter"), [("e.csv", ","), ("e.TSV", "\t")])
def test_the_suffix_of_a_table_decides_its_delimiter(predictor, source, expected, tmp_path, name, delimiter):
    seqvat.predict_files(predictor, source, tmp_path / name)
    with open(tmp_path / name, encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header[:3] == ["id", "label", "text"]
    assert [row[:3] for row in rows] == [[id.replace("=", "'="), *rest] for id, *rest in expected]


@pytest.mark.parametrize("flags", [[], ["--output-format", "csv"]])
def test_a_workbook_holds_text_and_numbers_and_no_formula(cli, model, source, expected, tmp_path, flags):
    cli("predict", model, source, "--output-file", tmp_path / "e.xlsx", *flags)
    _, *rows = openpyxl.load_workbook(tmp_path / "e.xlsx").active.iter_rows()
    assert [[cell.value for cell in row[:3]] for row in rows] == expected
    assert {"".join(cell.data_type for cell in row) for row in rows} == {"sssnnn"}


def test_a_compressed_name_gets_compressed_content(predictor, source, tmp_path):
    seqvat.predict_files(predictor, source, tmp_path / "e.jsonl.gz")
    lines = gzip.decompress((tmp_path / "e.jsonl.gz").read_bytes()).splitlines()
    assert [json.loads(line)["id"] for line in lines] == [record["id"] for record in RECORDS]


def test_a_name_that_promises_another_format_is_refused_unless_the_format_is_given(cli, model, source, tmp_path):
    command = ["predict", model, source, "--output-file", tmp_path / "e.xls"]
    assert "would hold jsonl" in cli(*command, fails=True).stderr
    assert not (tmp_path / "e.xls").exists()
    cli(*command, "--output-format", "jsonl")
    assert len((tmp_path / "e.xls").read_text().splitlines()) == len(RECORDS)


def test_convert_follows_the_suffix_too(cli, write, tmp_path):
    data = write('{"words": ["eggs"], "tags": ["B-food"]}')
    cli("data", "convert", data, "--output-file", tmp_path / "e.conll")
    assert (tmp_path / "e.conll").read_text() == "eggs\tB-food\n\n"
    assert "would hold jsonl" in cli("data", "convert", data, "--output-file", tmp_path / "e.csv", fails=True).stderr


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "tsv", "xlsx", "parquet", "conll", "html"])
def test_earlier_output_in_the_folder_is_not_tagged_again(predictor, source, tmp_path, caplog, suffix):
    seqvat.predict_files(predictor, tmp_path / "inbox", tmp_path / f"inbox/earlier.{suffix}")
    seqvat.predict_files(predictor, tmp_path / "inbox", tmp_path / "again.parquet")
    assert parquet.read_table(tmp_path / "again.parquet")["id"].to_pylist() == [record["id"] for record in RECORDS]
    assert "earlier predictions" in caplog.text


def test_redacted_copies_in_the_folder_are_not_tagged(predictor, source, tmp_path):
    seqvat.redact_files("patterns", tmp_path / "inbox", tmp_path / "copies")
    (tmp_path / "copies").rename(tmp_path / "inbox/copies")
    seqvat.predict_files(predictor, tmp_path / "inbox", tmp_path / "e.parquet")
    assert parquet.read_table(tmp_path / "e.parquet").num_rows == len(RECORDS)


def test_a_bad_record_names_the_argument_that_skips_it(predictor, write, tmp_path):
    source = write("boil eggs\nn\0l\n")
    with pytest.raises(seqvat.DataError, match=r'data\.txt:2: .*on_error="skip"'):
        seqvat.predict_files(predictor, source, tmp_path / "e.jsonl")
    seqvat.predict_files(predictor, source, tmp_path / "e.jsonl", on_error="skip")
    assert ["error" in json.loads(line) for line in (tmp_path / "e.jsonl").read_text().splitlines()] == [False, True]


def test_two_columns_of_one_name_are_refused(predictor):
    with pytest.raises(seqvat.DataError, match="2 columns called 'text'"):
        predictor.tag_table(pyarrow.table([["a"], ["b"]], names=["text", "text"]))
