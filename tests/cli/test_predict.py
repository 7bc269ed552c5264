"""Documents and tables in; lines, a table of spans or a page out."""

import csv
import html
import io
import json
import re
from pathlib import Path

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

import seqvat
from seqvat.api.prediction_formats import output_format_of
from seqvat.reports.pages import highlight

pytestmark = pytest.mark.slow

ROWS = [("007", 'how do I boil eggs, "fast"\nplease'), ("b", ""), ("c", "🍳 how do I fry rice")]
BAD_LINES = b'{"text": "boil eggs"}\n{"text": null}\n{"tex\n\0\n{"text": "fry rice"}\n'


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def save_table(path, header, rows=ROWS):
    if path.suffix == ".parquet":
        parquet.write_table(pyarrow.table(list(map(list, zip(*rows, strict=True))), names=header), path)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in (header, *rows):
            book.active.append(row)
        book.save(path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows([header, *rows])
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_a_table_has_one_record_a_row(cli, model, tmp_path, suffix):
    usual = lines(cli("predict", model, save_table(tmp_path / f"a{suffix}", ["id", "text"])))
    assert [(each["id"], each["text"]) for each in usual] == ROWS
    other = save_table(tmp_path / f"b{suffix}", ["Ticket", "Body"])
    assert lines(cli("predict", model, other, "--text-column", "Body", "--id-column", "Ticket")) == usual
    assert "Did you mean 'Body'" in cli("predict", model, other, "--text-column", "Bdy", fails=True).stderr


def test_a_table_with_no_usual_column_is_told_what_to_do(cli, model, write):
    path = write("boil eggs\nfry rice\n", "texts.csv")
    assert "--input-format text" in cli("predict", model, path, fails=True).stderr
    assert len(lines(cli("predict", model, path, "--input-format", "text"))) == 2


def test_each_file_of_a_folder_is_a_record(cli, model, write, tmp_path):
    texts = {"a.txt": "how do I\r\nboil eggs\r\n\r\nfry rice\r\n", "empty.txt": "", "old/b.txt": "how do I fry rice"}
    for name, text in texts.items():
        write(text, f"my texts/{name}")
    for named in ("my texts", "my texts/**/*.txt"):
        found = lines(cli("predict", model, tmp_path / named))
        assert {each["id"]: each["text"] for each in found} == texts
    (alone,) = lines(cli("predict", model, tmp_path / "my texts/a.txt", "--input-format", "document"))
    assert [alone[key] for key in ("id", "text", "tags")] == [found[0][key] for key in ("id", "text", "tags")]
    write(b"%PDF\0", "my texts/b.pdf")
    assert "b.pdf" in lines(cli("predict", model, tmp_path / "my texts", "--on-error", "skip"))[1]["error"]


def test_a_text_file_in_a_folder_is_a_document_though_it_opens_like_json(cli, model, write, tmp_path):
    text = '{"status": 500} came back.\n\nHow do I boil eggs?'
    write(text, "tickets/a.txt")
    assert [(each["id"], each["text"]) for each in lines(cli("predict", model, tmp_path / "tickets"))] == [
        ("a.txt", text)
    ]


def test_what_is_no_text_is_named(model):
    with pytest.raises(seqvat.SeqvatError, match="got float"):
        seqvat.load(model).predict_batch(["boil eggs", float("nan")])


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_list_has_one_record_an_item(cli, model, write, indent):
    path = write(json.dumps([{"key": key, "body": text} for key, text in ROWS] + [7], indent=indent), "a.json")
    *good, bad = lines(cli("predict", model, path, "--text-column", "body", "--id-column", "key", "--on-error", "skip"))
    assert [(each["id"], each["text"]) for each in good] == ROWS
    assert "a.json, item:4" in bad["error"]


@pytest.mark.parametrize(("kind", "content"), [("document", "boil\neggs"), ("table", 'text\n"boil\neggs"\n')])
def test_standard_input_may_be_a_document_or_a_table(cli, model, kind, content):
    (prediction,) = lines(cli("predict", model, "-", "--input-format", kind, input=content))
    assert prediction["text"] == "boil\neggs"


def test_links_and_system_files_in_a_folder_neither_stop_the_job_nor_vanish(cli, model, write, tmp_path):
    write("boil eggs", "folder/z.txt"), write(b"\0", "folder/Thumbs.db"), write("fry rice", "other/a.txt")
    (tmp_path / "folder/broken.txt").symlink_to("nowhere")
    (tmp_path / "folder/more").symlink_to(tmp_path / "other")
    result = cli("predict", model, tmp_path / "folder", "--on-error", "skip")
    assert [each.get("id") for each in lines(result)] == [None, "z.txt"]
    assert "more is a link to a folder" in result.stderr


def test_an_encoding_can_be_named_and_a_stray_cr_ends_no_line(cli, model, write):
    path = write("Москва\rи Тверь\nрис\n".encode("cp1251"))
    found = lines(cli("predict", model, path, "--encoding", "cp1251"))
    assert [each["text"] for each in found] == ["Москва\rи Тверь", "рис"]


def test_a_skipped_record_leaves_its_error_in_its_place(cli, model, write):
    result = cli("predict", model, write(BAD_LINES), "--on-error", "skip")
    first, *bad, last = lines(result)
    assert (first["text"], last["text"]) == ("boil eggs", "fry rice")
    assert [(list(each), re.search(r"txt:(\d)", each["error"])[1]) for each in bad] == [(["error"], n) for n in "234"]
    assert "Records skipped: 3" in result.stderr


def test_stopping_keeps_the_finished_part_and_names_the_flag(cli, model, write, tmp_path):
    message = cli("predict", model, write(BAD_LINES), "--output-file", tmp_path / "o.jsonl", fails=True).stderr
    kept = Path(re.search(r"is in (.*)\.$", message)[1])
    assert "--on-error skip" in message and not (tmp_path / "o.jsonl").exists()
    assert json.loads(kept.read_text())["text"] == "boil eggs"


def test_the_span_table_has_the_spans_with_ids_or_line_numbers(cli, model, write, tmp_path):
    path = write('how do I boil eggs\n\n{"id": "é", "text": "how do I fry rice"}\n')
    printed = cli("predict", model, path, "--output-format", "csv").stdout_bytes
    header, *rows = csv.reader(io.StringIO(printed.decode()))
    assert header == ["id", "label", "text", "start", "end", "probability"]
    assert [row[:5] for row in rows] == [
        ["1", "method", "boil", "9", "13"],
        ["1", "food", "eggs", "14", "18"],
        ["é", "method", "fry", "9", "12"],
        ["é", "food", "rice", "13", "17"],
    ]
    cli("predict", model, path, "--output-format", "csv", "--output-file", tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_bytes() == b"\xef\xbb\xbf" + printed


def test_no_cell_of_the_span_table_is_a_formula(model):
    span = {"label": "@a", "text": "=1+1\r2", "start": 0, "end": 6, "probability": 0.5}
    written = output_format_of("csv", seqvat.load(model), is_file=True).text_of("-x", {"spans": [span]})
    assert list(csv.reader(io.StringIO(written, newline=""))) == [["'-x", "'@a", "'=1+1\r2", "0", "6", "0.5"]]


@pytest.mark.parametrize("which", ["model", "plain_model"])
def test_the_page_shows_the_original_text_as_text(cli, request, which):
    text, model = "<b>how</b> do  I\nboil eggs &amp; rice", request.getfixturevalue(which)
    drawn = highlight(seqvat.load(model).predict(text))
    assert "<mark" in drawn and html.unescape(re.sub("<[^>]*>", "", drawn)) == text
    page = cli("predict", model, "-", "--output-format", "html", input=json.dumps({"id": "<b>", "text": text})).stdout
    assert drawn in page and "<b>" not in page and page.rstrip().endswith("</html>")
