import csv
import io
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, strategies as st

from seqvat import DataError
from seqvat.formats.file_sample import FileSample
from seqvat.formats.findings import summarised
from seqvat.formats.readers.records.table import TableReader

ROWS = [{"id": "007", "body": "Hello, Anna\nsee [1]"}, {"id": "1e3", "body": ""}, {"id": "NA", "body": "['a']"}]


def rows(path, column=None, **options):
    with summarised() as findings:
        found = TableReader(text_field=column, **options).raw_records(FileSample(str(path)), findings)
        return [str(row) if isinstance(row, DataError) else row for _, row in found]


def as_csv(records, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, ["id", "body"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
def test_cells_stay_text(write, delimiter):
    assert rows(write(as_csv(ROWS, delimiter))) == ROWS
    assert rows(write("Exported on Monday\n\n" + as_csv(ROWS, delimiter))) == ROWS


@given(st.lists(st.text(' ,;"\tab\n', max_size=8), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, bodies, delimiter):
    records = [{"id": str(number), "body": body} for number, body in enumerate(bodies)]
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    path.write_bytes(as_csv(records, delimiter).encode())
    assert rows(path, column="body") == records


def test_a_bad_row_gives_an_error_in_its_place(write):
    found = rows(write('id,body\n1,a\n2,b,c\n3,\0\n4,"d"e\n5,f\n6,g\n'))
    assert [row["id"] for row in found if isinstance(row, dict)] == ["1", "5", "6"]
    assert [row.split(":")[1] for row in found if isinstance(row, str)] == ["3", "4", "5"]


def test_a_workbook_gives_what_its_cells_show(tmp_path, caplog):
    book = openpyxl.Workbook()
    book.create_sheet("Read me").append(["Exported on Monday"])
    sheet = book.create_sheet("mail")
    for row in (["Inbox"], [], ["id", "body"], [7, "a_x000D_\nb"], [8.0, None], [datetime(2020, 1, 2), True]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    for row in (["body"], ["yes, sir"]):
        (book["more"] if "more" in book else book.create_sheet("more")).append(row)
    book.save(path := tmp_path / "nameless")

    assert rows(path) == [
        {"id": "007", "body": "a\r\nb"},
        {"id": "8", "body": ""},
        {"id": "2020-01-02", "body": "TRUE"},
    ]
    assert "sheet passed over: 'more'" in caplog.text
    assert rows(path, sheet="more") == [{"body": "yes, sir"}]
    with pytest.raises(DataError, match="Did you mean 'mail'"):
        rows(path, sheet="Mail")


def test_parquet(tmp_path, write):
    import pyarrow
    from pyarrow import parquet

    parquet.write_table(pyarrow.table({"id": [7, 8], "body": ["a", None]}), tmp_path / "rows")
    assert rows(tmp_path / "rows") == [{"id": "7", "body": "a"}, {"id": "8", "body": ""}]
    with pytest.raises(DataError, match="cannot read this Parquet file"):
        rows(write(b"PAR1\x15 and nothing more"))
