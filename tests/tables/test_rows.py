import csv
import io
import textwrap

import pyarrow.parquet
import pytest

import seqvat
from tests.paths import FIXTURES

RECORDS = FIXTURES / "records"
WRAPPED = (RECORDS / "rows_wrapped.txt").read_text()
APART = [("Anna Kowalski", "Berlin"), ("Peter Brandt", "London")]


@pytest.fixture(scope="module")
def ruled(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ruled")
    people = "Anna Kowalski,PER,\nPeter Brandt,PER,\n"
    places = "Berlin,LOC,DE\nLondon,LOC,GB\nParis,LOC,FR\nParis,LOC,US\n"
    (folder / "names.csv").write_text(f"phrase,label,id\n{people}{places}")
    seqvat.load(model).extended(rules=folder / "names.csv").save(folder / "model.tar.gz")
    return folder / "model.tar.gz"


def pairs(ruled, text):
    return [(" ".join(row["text"].split()), row["LOC"]) for row in seqvat.load(ruled).rows_by("PER", [text])]


def test_a_hard_wrapped_document(ruled, cli):
    table = cli("predict", ruled, RECORDS / "rows_wrapped.txt", "--input-format", "document", "--rows-by", "PER").stdout
    assert [(row["text"], row["LOC"]) for row in csv.DictReader(io.StringIO(table))] == APART


@pytest.mark.parametrize("width", [35, 50, 64, 100])
@pytest.mark.parametrize("form", ["{}.", "{}", "Travel\r\n{}.\r\n\r\nEnd"])
def test_prose_has_the_same_rows_at_any_width(ruled, width, form):
    lines = textwrap.wrap(" ".join(WRAPPED.split()).rstrip("."), width)
    assert pairs(ruled, form.format("\r\n".join(lines))) == APART


@pytest.mark.parametrize(
    "text",
    [
        "Anna Kowalski, head of sales, office in Berlin\nPeter Brandt, head of audit, office in London",
        "- Anna Kowalski is flying to Berlin for the talks\n- Peter Brandt is staying in London for now.",
        "Anna Kowalski\tour head of sales\tBerlin\nPeter Brandt\tour head of audit\tLondon.",
        "1 doz. Anna Kowalski books, Berlin\nLondon, Peter Brandt",
    ],
)
def test_the_lines_of_a_list_stay_apart(ruled, text):
    assert pairs(ruled, text + "\n\nAnna Kowalski")[:2] == APART
    assert pairs(ruled, text.replace("London", "nowhere"))[1] == ("Peter Brandt", None)
    assert pairs(ruled, text.replace("Berlin", "nowhere"))[0] == ("Anna Kowalski", None)


def test_a_quantitys_full_stop_ends_nothing(model, write):
    ruled = seqvat.load(model).extended(rules=write("phrase,label\ntbsp,unit\nOlive oil,FAT\n", "names.csv"))
    assert [row["unit"] for row in ruled.rows_by("FAT", ["1 1/2 tbsp. Olive oil"])] == ["tbsp"]


def test_a_paragraph_needs_no_last_full_stop(ruled):
    text = (RECORDS / "rows_no_stop.txt").read_text().strip()
    assert pairs(ruled, ". ".join([text] * 30)) == [("Anna Kowalski", "Berlin; Paris"), APART[1]] * 30


def test_a_row_shows_the_similarity_and_the_candidates_of_each_id(ruled, cli, tmp_path):
    def table(by):
        cli(
            "predict", ruled, RECORDS / "rows_no_stop.txt", "--rows-by", by, "--output-file", tmp_path / f"{by}.parquet"
        )
        return pyarrow.parquet.read_table(tmp_path / f"{by}.parquet").to_pylist()

    fields = ["kb_id", "kb_similarity", "kb_candidates"]
    people = [[row[f"LOC_{field}"] for field in fields] for row in table("PER")]
    assert people == [["DE; ", "1.0; 1.0", "; FR or US"], ["GB", "1.0", None]]
    assert [table("LOC")[1][field] for field in fields] == [None, 1.0, "FR or US"]
