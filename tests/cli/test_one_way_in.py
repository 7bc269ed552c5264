"""What one command reads, all read; and `predict` gives one answer for each row."""

import json
import zipfile

import openpyxl
import pytest
from hypothesis import given, strategies as st

import seqvat
from seqvat import DataError
from seqvat.formats.lexicons import read_lexicon
from seqvat.formats.texts_to_tag import TextsToTag
from seqvat.testing import check_reader
from tests.cli.test_predict import save_table
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

CASES = FIXTURES / "cases"
TEXTS = ["boil two eggs now", "fry the rice"]


def texts(path, **options):
    queries = [record.query for record in TextsToTag(**options).read(str(path))]
    return [query.get("text") if query.get("text") is not None else " ".join(query["words"]) for query in queries]


def answers(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
@given(
    cells=st.lists(
        st.sampled_from(["", " ", "text", "=> a b", "[1]", "a, b", '"a', 'b"', "a\nb", "a;b", "O O"]), max_size=6
    ),
    has_id=st.booleans(),
)
def test_any_table_gives_one_query_a_row(tmp_path_factory, suffix, cells, has_id):
    cells = [*cells, "the end"]  # a workbook does not show empty rows at its end
    rows = [[str(number), cell][not has_id :] for number, cell in enumerate(cells)]
    assert (
        texts(save_table(tmp_path_factory.mktemp("table") / f"a{suffix}", ["id", "text"][not has_id :], rows)) == cells
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "".join(json.dumps({"utterance": text, "intent": "cook"}) + "\n" for text in TEXTS)),
        (
            "a.jsonl",
            "".join(json.dumps({"tokens": t.split(), "ner_tags": ["O"] * len(t.split())}) + "\n" for t in TEXTS),
        ),
        ("a.json", json.dumps({"data": [{"text": text} for text in TEXTS]}, indent=1)),
        ("a.json", json.dumps([{"data": {"review": text}, "annotations": []} for text in TEXTS])),
        ("a.csv", "ticket,remark\n" + "".join(f"T-1,{text}\n" for text in TEXTS)),
        ("a.conll", "\n\n".join("\n".join(f"{word}\tB-x" for word in text.split()) for text in TEXTS)),
        ("a.yml", "nlu:\n- intent: cook\n  examples: |\n" + "".join(f"    - {text}\n" for text in TEXTS)),
    ],
    ids=["utterance", "tokens", "wrapped", "tasks", "unusual column", "columns", "rasa"],
)
def test_predict_reads_what_training_reads(cli, model, write, name, content):
    path = write(content, name)
    assert [each["text"] for each in answers(cli("predict", model, path))] == TEXTS
    raw = seqvat.DatasetReader.by_name("auto")().read_raw(path)
    assert [" ".join(sentence.words) for sentence in raw] == TEXTS


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (f"empty_cell.{suffix}", ["Go to Paris", "", "=> Anna Jones is in Berlin", "Go to London"])
            for suffix in ("csv", "xlsx", "parquet")
        ),
        ("equals.xlsx", ["=> Anna Jones is in Berlin", "Go to London"]),
        ("onecol.csv", ["Peter Smith lives in London", "Hello, Anna Jones", "Hi, John Major", "Dear Sir, go to Paris"]),
        (
            "stray_quote.tsv",
            ['"Peter Smith lives in London', "Anna Jones lives in Paris", 'John Major is 6 ft 2"', "Go to Berlin"],
        ),
        ("far_col.xlsx", ["Go to Paris", *["Go to Berlin"] * 1_000]),
    ],
)
def test_no_row_is_lost(name, expected):
    assert texts(CASES / name) == expected


def test_a_sheet_and_one_of_two_columns_can_be_chosen(cli, model):
    book = openpyxl.load_workbook(CASES / "two_sheets.xlsx")
    second = book.worksheets[1]
    assert len(answers(cli("predict", model, CASES / "two_sheets.xlsx", "--sheet", second.title))) == second.max_row - 1
    assert "two columns are named 'text'" in cli("predict", model, CASES / "dup.csv", fails=True).stderr
    assert texts(CASES / "dup.csv", text_column="text (2)") == ["Go to Paris"]


def test_a_merged_cell_stands_in_each_of_its_rows():
    sentences = check_reader("auto", CASES / "merged.xlsx")
    assert [each.labels["intent"] for each in sentences] == [each.words[0] for each in sentences]
    assert len(sentences) == 18


def test_a_percentage_is_read_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["text"]), book.active.append([0.15])
    book.active["A2"].number_format = "0%"
    book.save(tmp_path / "a.xlsx")
    assert texts(tmp_path / "a.xlsx") == ["15%"]


def test_a_workbook_that_unpacks_to_far_more_than_its_size_is_refused(tmp_path):
    with zipfile.ZipFile(save_table(tmp_path / "a.xlsx", ["text"], [["a"]]), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/more.xml", b"a" * 51_000_000)
    with pytest.raises(DataError, match="more than the limit of 50,000,000 bytes"):
        texts(tmp_path / "a.xlsx")


@pytest.mark.parametrize("kind", ["csv", "jsonl", "html"])
def test_earlier_predictions_in_a_folder_are_not_data(cli, model, write, tmp_path, kind):
    write("how do I boil eggs", "in/a.txt")
    cli("predict", model, tmp_path / "in", "--output-format", kind, "--output-file", tmp_path / f"in/entities.{kind}")
    assert [each["id"] for each in answers(cli("predict", model, tmp_path / "in"))] == ["a.txt"]


def test_a_file_that_cannot_be_read_is_one_skipped_record(cli, model, write, tmp_path):
    write(b"PK\x03\x04", "in/a.docx"), write("x,y\n1,2\n", "in/b.csv"), write("boil eggs", "in/c.txt")
    found = answers(cli("predict", model, tmp_path / "in", "--on-error", "skip"))
    assert ["error" in each for each in found] == [True, True, False]


@pytest.mark.parametrize(("name", "first"), [("LOC.csv", "Austin, TX"), ("LOC.tsv", "Oslo")])
def test_a_list_that_is_named_for_a_type_has_that_label(name, first):
    (entries,) = read_lexicon([str(CASES / name)], types=["LOC"]).lists
    assert (entries.label, entries.phrases[0]) == ("LOC", first)


def test_a_column_of_a_list_that_is_not_read_is_named(write, caplog):
    read_lexicon([write("phrase,label,note\nOslo,LOC,cold\n", "a.csv")])
    assert "column passed over: 'note'" in caplog.text


def test_each_text_of_a_task_keeps_its_own_spans():
    title, body, *_ = check_reader("auto", CASES / "ls_two_texts.json")
    assert (title.words[0], title.tags) == ("Rome", ["B-LOC", "O"])
    assert [word for word, tag in zip(body.words, body.tags, strict=True) if tag != "O"] == ["Oslo"]


@pytest.mark.parametrize("name", ["argilla.json", "ground_truth.manifest", "ontonotes.gold_conll"])
def test_a_strict_check_fails_on_labels_that_no_reader_takes(cli, name):
    assert "that were not read" in cli("data", "check", "--strict", CASES / name, fails=True).output


def test_to_rasa_a_colon_in_brackets_is_text(write):
    (sentence,) = check_reader(
        "auto", write("nlu:\n- intent: a\n  examples: |\n    - [note: urgent] see [Oslo](city)\n", "a.yml")
    )
    assert sentence.source.text == "[note: urgent] see Oslo"


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.csv",
            'text,label\n"Hi Bob,\nsee you",pos\n' + "Ann left,pos\n" * 5,
            ["Hi Bob,\nsee you", *["Ann left"] * 5],
        ),
        ("a.csv", "text,label\n我在北京。,POS\n他住在上海。,NEG\n", ["我在北京。", "他住在上海。"]),
        ("a.csv", ",Review\n0,Good hotel\n1,Bob went out\n", ["Good hotel", "Bob went out"]),
        ("a.csv", "id,text,label,label\n1,Bob went out,a,b\n", ["Bob went out"]),
        ("a.jsonl", '{"message": "Ann went home", "data": {"host": "web1"}}', ["Ann went home"]),
        ("a.json", '["Ann left", "Bob came"]', ["Ann left", "Bob came"]),
    ],
    ids=["line break", "short texts", "row numbers", "two labels", "inner object", "strings"],
)
def test_what_resembles_another_shape_keeps_its_records(write, name, content, expected):
    assert texts(write(content, name)) == expected


def test_a_null_text_does_not_give_way_to_another_field(write):
    path = write('{"user": "ann", "body": null}\n{"user": "bob", "body": "Ann went home"}', "a.jsonl")
    assert [record.query["text"] for record in TextsToTag().read(path)] == [None, "Ann went home"]


def test_a_named_column_is_found_below_rows_of_metadata(tmp_path):
    path = save_table(
        tmp_path / "a.xlsx", ["Created", "today"], [["By", "me"], [], ["id", "Comment", "x"], [1, "Hi", 2]]
    )
    assert texts(path, text_column="Comment") == ["Hi"]


def test_right_offsets_stay_though_the_entitys_name_stands_elsewhere(write):
    span = {"start": 20, "end": 25, "label": "PER", "name": "Barack Obama"}
    (sentence,) = check_reader("auto", write(json.dumps({"text": "Barack Obama spoke. Obama left.", "spans": [span]})))
    assert sentence.tags.index("B-PER") == 4


def test_a_task_with_no_spans_has_the_text_that_others_label(write):
    result = [{"to_name": "review", "value": {"start": 0, "end": 3, "text": "Ann", "labels": ["PER"]}}]
    tasks = [
        {"data": {"title": "A b", "review": "Ann left"}, "annotations": [{"result": each}]} for each in (result, [])
    ]
    assert [each.tags for each in check_reader("auto", write(json.dumps(tasks)))] == [["B-PER", "O"], ["O", "O"]]
