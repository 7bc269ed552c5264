import json
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st

from seqvat.cli import main
from seqvat.data.spans import to_iob2

pytestmark = pytest.mark.slow

WORD = st.sampled_from(
    ["a", "The", "#", '"', ",", ";", "1", "2", "é", "😀", "1\u00a01/2", "O", "B-x", "[", "{", "a b", "word"]
)
SPAN_TAG = st.sampled_from(["O", "B-x", "I-x", "B-long name", "I-long name"])
RECORDS = st.lists(st.lists(st.tuples(WORD, SPAN_TAG), min_size=1, max_size=5), min_size=1, max_size=4)


@pytest.mark.parametrize("to", ["jsonl", "conll", "spacy"])
@settings(max_examples=60)
@given(sentences=RECORDS)
def test_convert_round_trips(to, sentences):
    records = [
        {"words": ["so", "it", "is", *(w for w, _ in s)], "tags": to_iob2(["O"] * 3 + [t for _, t in s])}
        for s in sentences
    ]
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "first"), Path(folder, "second")
        first.write_text("".join(json.dumps(record) + "\n" for record in records))
        assert (
            CliRunner()
            .invoke(main, ["data", "convert", str(first), "--to", to, "--output-file", str(second)])
            .exit_code
            == 0
        )
        back = CliRunner().invoke(main, ["data", "convert", str(second)])
    read_back = map(json.loads, back.stdout.splitlines())
    assert [{key: record[key] for key in ("words", "tags")} for record in read_back] == records, back.stderr


def test_convert_keeps_an_empty_record(cli, write):
    result = cli("data", "convert", write('{"text": "", "spans": []}\n{"text": "a", "spans": [[0, 1, "x"]]}\n'))
    span = {"label": "x", "text": "a", "start": 0, "end": 1, "token_start": 0, "token_end": 1}
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"text": "", "words": [], "tags": [], "spans": []},
        {"text": "a", "words": ["a"], "tags": ["B-x"], "spans": [span]},
    ]


def test_check_finds_each_kind_of_fault_with_its_line(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("in\tO\nOslo\tB-city\n\nin\tO\nOslo\tB-City\n\nto\tO\nRome\tI-city\n\nat\tO\nBern\tB-city\n", "train")
    write("at\tO\nBern\tB-city\n\nby\tO\nbus\tB-vehicle\n", "dev")
    write("something new here\nby bus\n", "raw")
    report = cli("data", "check", "train", "dev", "raw").stdout
    for expected in (
        "scheme: IOB2\n  counts: 4 sentences, 8 words, 4 spans, 2 labels\n  labels: city:3, City:1",
        "labelled two ways (1)\n    train:4: 'in Oslo' has other tags at train:1",
        "illegal tag sequence (1)\n    train:8: I-city after O",
        "near-duplicate type (1)\n    train:5: 'City' beside 'city'",
        "train:5: 'City' has only 1",
        "unseen type (1)\n    dev:5: 'vehicle' is not in train",
        "overlap with train (1)\n    dev:1: 'at Bern' is also at train:10",
        "overlap with dev (1)\n    raw:2: 'by bus' is also at dev:4",
    ):
        assert expected in report
    cli("data", "check", "--strict", "train", fails=True)


def test_check_lists_misaligned_spans_and_goes_on_after_a_bad_file(cli, write):
    result = cli("data", "check", "gone.conll", write('{"text": "abc", "spans": [[0, 2, "x"]]}\n' * 2), fails=True)
    assert "misaligned span (2)" in result.stdout
    assert result.stderr == "Error: gone.conll: no such file or directory\n"


def test_check_takes_prose_with_commas_or_brackets_for_raw_text(cli, write):
    report = cli("data", "check", write("yes, I do\nno, I do not\n" * 20 + "a fire, [Photo: AP]\n")).stdout
    assert "format: raw text\n  counts: 41 texts" in report


def test_check_reports_the_other_files_after_bad_raw_text(cli, write):
    files = write("a\tB-x\n", "train"), write("play some jazz\nn\0l\n", "raw")
    result = cli("data", "check", *files, fails=True)
    assert "scheme: IOB2" in result.stdout
    assert "raw:2: this is binary data" in result.stderr
    assert "--on-error skip" in result.stderr
    assert "bad record, skipped (1)" in cli("data", "check", *files, "--reader", "{on_error: 'skip'}").stdout


def test_a_strict_check_fails_on_labels_that_were_not_read(cli, write):
    cli(
        "data",
        "check",
        "--strict",
        write("B-cell counts fell\nthe I-95 is shut\n" + "no more\nnor is it here\nnone at all\n" * 3),
    )
    report = cli("data", "check", "--strict", write("[PER Anna] left [LOC Rome]\n[PER Bo] stayed\n"), fails=True).stdout
    assert "labels ignored" in report
    assert "--reader" not in report


def test_prose_with_a_rare_label_is_read_once_its_reader_is_named(cli, write):
    path = write("nothing at all here\nnor in this line of ours\nnone\n" * 20 + "then <PER>Anna</PER> left\n")
    assert "name their reader" in cli("data", "convert", path, fails=True).stderr
    assert "B-PER" in cli("data", "convert", path, "--reader", "paired_tags").stdout


def test_auto_hands_an_option_to_the_reader_that_it_chooses(cli, write):
    path = write("the\tDT\tB-x\ndog\tNN\tO\n")
    assert "tag_column: 1 would read DT, NN" in cli("data", "convert", path).stderr
    assert '["DT", "NN"]' in cli("data", "convert", path, "--reader", "{tag_column: 1}").stdout
    for patch, message in {
        "{layer: 'x'}": "is read as 'columns', which has no option `layer`",
        "{skip_lines: -1}": "dataset_reader.skip_lines: must be at least 0",
        "{tag_colum: 1}": "dataset_reader.tag_colum: unknown key",
    }.items():
        assert message in cli("data", "convert", path, "--reader", patch, fails=True).stderr


def test_convert_never_replaces_its_input(cli, write):
    text, labels = write("to Oslo", "a.txt"), write("T1\tLOC 3 7\tOslo\n", "a.ann")
    for file, target in [(text, text), (text, labels), (labels, text)]:
        cli("data", "convert", file, "--output-file", target, fails=True)
    assert (Path(text).read_text(), Path(labels).read_text()) == ("to Oslo", "T1\tLOC 3 7\tOslo\n")
