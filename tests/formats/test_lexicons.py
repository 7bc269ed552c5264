import gzip
import json

import pytest

from seqvat import DataError, SeqvatError
from seqvat.formats.lexicons import read_lexicon, reading

CITIES = {("city", "New York"), ("city", "Austin, TX")}
BOTH = CITIES | {("name", "Ann")}
RASA = """version: "3.1"
nlu:
- intent: greet
  examples: |
    - hi [Bob](name)
- synonym: NY
  examples: |
    - big apple
- lookup: city
  examples: |
    - New York
    - Austin, TX
- regex: zip
  examples: |
    - 1....
"""


def entries(*paths, **options):
    """Patterns stand between slashes, and a rule's label ends in `!`."""
    return {
        (each.label + "!" * each.are_rules, text)
        for each in read_lexicon(paths, **options).lists
        for text in [*each.phrases, *(f"/{pattern}/" for pattern in each.patterns)]
    }


def json_lines(*records):
    return "\n".join(map(json.dumps, records))


FILES = [
    ("city.txt", "# Where we ship\nNew York\n\n Austin, TX \n", CITIES),
    ("city.txt", "Austin, TX\nDallas, TX\n", {("city", "Austin, TX"), ("city", "Dallas, TX")}),
    ("city.txt.gz", gzip.compress(b"New York\r\nAustin, TX", mtime=0), CITIES),
    ("city.csv", 'name\nNew York\n"Austin, TX"\n', CITIES),
    ("city.csv", "City\nNew York\nAustin, TX\n", CITIES),
    ("city.csv", 'id,name,size\n1,New York,8\n2,"Austin, TX",1\n', CITIES),
    ("city.json", '["New York", "Austin, TX"]', CITIES),
    ("city.yml", "- New York\n- Austin, TX\n", CITIES),
    ("a.txt", "city\tNew York\ncity\tAustin, TX\nname\tAnn\n", BOTH),
    ("a.tsv", "New York\tcity\nAustin, TX\tcity\nAnn\tname\n", BOTH),
    ("a.tsv", "Ann\tname\nBob\tname\n", {("name", "Ann"), ("name", "Bob")}),
    ("a.tsv", "egg\tfood\npan\ttool\n", {("food", "egg"), ("tool", "pan")}),
    ("a.tsv", "Paris\tLOC\n", {("LOC", "Paris")}),
    ("a.csv", "Our lists\n\nLabel;Phrase\ncity;New York\ncity;Austin, TX\n;\nname;Ann\n", BOTH),
    ("a.csv", 'product,category\nNew York,city\n"Austin, TX",city\nAnn,name\n', BOTH),
    ("a.txt", 'term,type\nNew York,city\n"Austin, TX",city\nAnn,name\n', BOTH),
    ("a.json", '{"city": ["New York", "Austin, TX"],\n "name": ["Ann"]}', BOTH),
    ("a.json", '{"New York": "city", "Austin, TX": "city", "Ann": "name"}', BOTH),
    ("a.json", '[["New York", "city"], ["Austin, TX", "city"], ["Ann", "name"]]', BOTH),
    ("a.yaml", "city: [New York, 'Austin, TX']\nname:\n- Ann\n", BOTH),
    ("a.jsonl", json_lines(*({"label": label, "pattern": text, "id": "x"} for label, text in BOTH)), BOTH),
    (
        "a.jsonl",
        json_lines({"label": "c", "pattern": [{"LOWER": "new", "OP": "?"}, {"ORTH": {"IN": ["York", "Delhi"]}}]}),
        {("c", "new York"), ("c", "new Delhi"), ("c", "York"), ("c", "Delhi")},
    ),
    ("nlu.md", "## intent:hi\n- hi\n## lookup:city\n- New York\n- Austin, TX\n", CITIES),
    ("nlu.yml", RASA, CITIES | {("zip", "/1..../")}),
    (
        "nlu.json",
        '{"rasa_nlu_data": {"regex_features": [{"name": "zip", "pattern": "1...."}],\n'
        '"lookup_tables": [{"name": "city", "elements": ["New York", "Austin, TX"]}]}}',
        CITIES | {("zip", "/1..../")},
    ),
    ("zip.regex", "1....\n2.{2,4}\n", {("zip", "/1..../"), ("zip", "/2.{2,4}/")}),
    (
        "zip.txt",
        "/a./i\n\\d{5}\nC++\n[1-14C]\n",
        {("zip", text) for text in ("/(?i)a./", "/\\d{5}/", "C++", "[1-14C]")},
    ),
    ("a.csv", "label,regex\nzip,1....\n", {("zip", "/1..../")}),
    ("a.csv", "name,regex\nzip,1....\n", {("zip", "/1..../")}),
    ("a.csv", "phrase,label,regex,rule\na.,x,yes,\nb.,x,,TRUE\n", {("x", "/a./"), ("x!", "b.")}),
    ("a.jsonl", json_lines({"label": "zip", "regex": "1....", "rule": True}), {("zip!", "/1..../")}),
]


@pytest.mark.parametrize(("name", "content", "expected"), FILES)
def test_each_kind_of_list_is_read(write, name, content, expected):
    assert entries(write(content, name)) == expected


def test_workbooks_and_parquet_files_are_tables(tmp_path):
    import openpyxl
    import pyarrow.parquet

    book = openpyxl.Workbook()
    for row in sorted(BOTH):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    rows = [{"type": label, "text": text} for label, text in BOTH]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert entries(str(tmp_path / "a.xlsx")) == entries(str(tmp_path / "a.parquet")) == BOTH


def test_the_types_of_the_data_find_the_labels_and_spell_them(write):
    assert entries(write("food,egg\ntool,pan\n"), types=["FOOD", "TOOL"]) == {("FOOD", "egg"), ("TOOL", "pan")}


def test_a_folder_holds_lists_and_all_its_entries_may_be_rules(write, tmp_path):
    write("Ann", "lists/name.txt"), write("Paris", "lists/city.txt"), write("About", "lists/README.md")
    assert entries(rule_paths=[str(tmp_path / "lists")]) == {("name!", "Ann"), ("city!", "Paris")}


def test_a_rasa_project_gives_the_lists_of_its_data_folder(write, tmp_path):
    write("intents: [greet]", "domain.yml"), write("stories:\n- story: a\n  steps: []", "data/stories.yml")
    write(RASA, "data/nlu/all.yml")
    assert entries(str(tmp_path)) == CITIES | {("zip", "/1..../")}


def test_what_cannot_be_used_is_passed_over_with_a_warning(write, caplog):
    assert entries(write("phrase,label\negg,food\npan,\n", "a.csv")) == {("food", "egg")}
    assert "a.csv:3: passed over, as it has no label: 'pan'" in caplog.text
    content = json_lines({"label": "a", "pattern": "egg"}, {"label": "a", "pattern": [{"POS": "NOUN"}]})
    assert entries(write(content, "a.jsonl")) == {("a", "egg")}
    assert "a.jsonl:2: token pattern passed over" in caplog.text


@pytest.mark.parametrize("pattern", [r"(?<!\d)\d{5}", r"(\d)\1"])
def test_a_rasa_regex_may_use_all_that_python_has(write, pattern):
    expected = CITIES | {("zip", "/1..../"), ("zip", f"/{pattern}/")}
    assert entries(write(f"{RASA}    - {pattern}\n", "nlu.yml")) == expected


def test_lists_that_an_archive_could_not_hold_are_refused(write, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 150)
    assert entries(write("a" * 50))
    with pytest.raises(SeqvatError, match="the limit is 150"):
        entries(write("a" * 150))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "\n", "a.txt: holds no phrases"),
        ("a.tsv", "egg\tfood\t1\npan\ttool\t2\n", "a.tsv: cannot tell which cell"),
        ("a.csv", "phrase,label\negg,food,raw\n", "a.csv:2: this row has 3 cells"),
        ("a.csv", "phrase,label,rule\negg,food,maybe\n", "a.csv:2: `rule` must be true, false or empty"),
        ("a.regex", "a\n(b\n", r"a.regex:2: bad regular expression \(b: missing \)"),
        ("a.regex", "(?<=ab\n", "a.regex:1: bad regular expression"),
        ("a.yml", RASA.replace("1....", "[1"), "a.yml:15: bad regular expression"),
        ("a.jsonl", '{"label": "a", "pattern": "b"}\n{"label": "a"}', "a.jsonl:2: expected"),
        ("a.txt", "egg\n" + "long " * 300, "a.txt:2: a phrase is longer than the limit"),
        ("a.csv", "phrase,label\n" + "".join(f"a,{n}\n" for n in range(1_100)), "a.csv:1002: there are over 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_list_is_refused_with_its_place(write, name, content, message):
    with pytest.raises(DataError, match=message):
        entries(write(content, name))
