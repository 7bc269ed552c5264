import bz2
import json
import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from fastapi.testclient import TestClient

import seqvat
from seqvat import DataError, TagSet, Tokenizer
from seqvat.data.lexicon import Entries, Lexicon
from seqvat.data.segmenters import Sentences
from seqvat.data.spans import to_spans
from seqvat.inference.predictor import BasePredictor, Description
from seqvat.inference.readings import Reading
from seqvat.inference.redaction import threshold_for
from seqvat.serving.server import create_app
from tests import workplaces
from tests.documents_on_disk import docx, paragraph, pdf
from tests.formats.test_documents import PNG, mail
from tests.test_docs import follow

TAGS = TagSet(["ORG", "PER"], "IOB2")
TEXT, MASKED = "Ada works for Quill Mills.", "[PER] works for [ORG]."


def model_of(chances, **description):
    """It gives the words after "Dr" these probabilities of being a person, and knows that Tolan is a firm."""

    def read(sentence):
        marginals = np.zeros((len(sentence), len(TAGS)))
        for place, word in enumerate(sentence.words):
            chance = chances.get(word, 0) * ("Dr" in sentence.words[max(0, place - 2) : place])
            tag = "B-PER" if sentence.words[place - 1] == "Dr" else "I-PER"
            marginals[place, [0, TAGS.index[tag]]] = 1 - chance, chance
            marginals[place, 1] = 2 * (word == "Tolan")
        tags = TAGS.decode(marginals.argmax(1))
        return Reading(tags, dict.fromkeys(to_spans(tags), 0.9), marginals=marginals)

    held_out = [("PER", [{"PER": n / 100}], n) for n in range(1, 100)]
    parts = Description(
        tokenizer=Tokenizer("standard"), segmenter=Sentences(), tagset=TAGS, held_out=held_out, words=["the", "rose"]
    )
    return BasePredictor(replace(parts, **description), lambda sentences, top_k: list(map(read, sentences)))


@pytest.mark.parametrize(("recall", "n"), [(0.9, 9), (0.9, 25), (0.98, 60)])
def test_the_threshold_keeps_its_promise_and_little_more(recall, n):
    chance, covered = random.Random(0), []
    for _ in range(3000):
        held_out = [("a", [{"a": chance.random() / 4, "b": 0.5}, {"a": 1}], i) for i in range(n)] + [
            ("b", [{"b": 0}], 0)
        ]
        covered.append(1 - 4 * threshold_for(recall, held_out, ["a"]))  # the exact chance for a new span
    assert recall - 0.005 <= np.mean(covered) < recall + 1 / (n + 1)


def test_the_promise_holds_when_the_spans_of_a_record_are_hard_together():
    chance, covered = random.Random(0), []
    for _ in range(2000):
        held_out = [("a", [{"a": score}], record) for record in range(25) for score in [chance.random() / 4] * 5]
        covered.append(1 - 4 * threshold_for(0.9, held_out, ["a"]))
    assert 0.9 <= np.mean(covered) < 0.94


def test_too_few_spans_say_what_can_be_promised():
    held_out = [("PER", [{"PER": 0.4}], 0)] * 24
    with pytest.raises(DataError, match=r"24 held-out spans .* at most 0\.96\. Ask for recall=0\.96, .* 49 spans"):
        model_of({}, held_out=held_out).redact("Ann")
    assert model_of({}, held_out=held_out).redact("Ann", recall=0.96) == "Ann"


def test_a_higher_recall_masks_more_doubtful_words():
    model, text = model_of({"Ann": 0.9, "Lee": 0.2, "Bob": 0.05}), "Dr Ann Lee met Dr Bob at Tolan."
    assert model.redact(text, recall=0.5) == "Dr [PER] Lee met Dr Bob at [ORG]."
    assert model.redact(text, recall=0.9, types=["PER"]) == "Dr [PER] met Dr Bob at Tolan."
    assert model.redact(text, style="mask") == "Dr ███ ███ met Dr ███ at █████."


def test_repeats_and_rules_are_masked_and_pseudonyms_are_consistent():
    rules = Lexicon([Entries("MAIL", True, patterns=[r"\S+@\S+"])])
    model = model_of({"Ann": 0.9, "Lee": 0.9, "Bob": 0.1, "Rose": 0.1}, rules=rules)
    text = "ann\nlee and Bob wrote.\n\nDr Ann Lee met Dr Bob and Dr Rose.\n\nLee saw the rose, says a@b.org"
    expected = (
        "[PER_1] and [PER_2] wrote.\n\nDr [PER_1] met Dr [PER_2] and Dr [PER_3].\n\n[PER_1] saw the rose, says [MAIL_1]"
    )
    assert model.redact(text, style="pseudonym", types=["PER"]) == expected


def test_a_rule_that_loses_to_an_overlapping_one_masks_too():
    rules = Lexicon(
        [Entries("PHONE", True, patterns=[r"\d[\d ]{12,}\d"]), Entries("AT", True, patterns=[r"\d+ Elm Way"])]
    )
    assert model_of({}, rules=rules).redact("Call 020 7946 0000 12 Elm Way now") == "Call [PHONE] [AT] now"


def test_a_masked_name_is_masked_within_an_address():
    text = "Dr Núñez is anunez@example.org, or see https://example.org/staff/nunez or https://example.org/help"
    assert model_of({"Núñez": 0.9}).redact(text) == text.replace("Núñez", "[PER]").replace("anunez", "[PER]").replace(
        "nunez", "[PER]"
    )


def test_python_an_export_and_the_server_agree(relation_model, cli, tmp_path):
    cli("export", relation_model, "--onnx", tmp_path)
    assert seqvat.load(relation_model).redact(TEXT) == seqvat.load(tmp_path).redact(TEXT) == MASKED
    assert "ada" not in seqvat.load(tmp_path).watch.lower_case_words  # or its repeats would pass for a common word
    with TestClient(create_app(seqvat.load(relation_model))) as client:
        assert client.post("/redact", json={"texts": [TEXT, ""]}).json() == {"texts": [MASKED, ""]}
        assert client.post("/redact", json={"texts": [TEXT], "recall": 0.9999}).status_code == 422


def test_dev_sets_the_threshold_but_not_by_text_that_trained(relation_model):
    model = seqvat.load(relation_model)
    unknown = [{"text": f"Dear Zed, {n} thanks.", "spans": [[5, 8, "PER"]]} for n in range(60)]
    assert "Zed" in model.redact("Dear Zed, 7 thanks.")
    assert "Zed" not in model.calibrated_on(unknown).redact("Dear Zed, 7 thanks.")
    with pytest.raises(DataError, match=r"^0 held-out spans"):
        model.calibrated_on(workplaces.records(200, seed=0)).redact(TEXT)


@pytest.fixture
def inbox(write, tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Ada")):
        sheet.append(["text", "n"]), sheet.append([TEXT, 7])
    files = {
        "a.txt": TEXT + "\r\n",
        "in/a.pdf": pdf(TEXT),
        "a.docx": docx(paragraph(TEXT)),
        "a.eml": bytes(mail(TEXT)),
        "a.csv": f"id;text;who\n1;{TEXT};Ada\n",
        "a.jsonl": json.dumps({"id": "Ada", "notes": [TEXT, None]}),
    }
    for name, content in files.items():
        write(content, f"inbox/{name}")
    book.save(tmp_path / "inbox/a.xlsx")
    pyarrow.parquet.write_table(pyarrow.table({"id": [1, 2], "text": [TEXT, None]}), tmp_path / "inbox/a.parquet")
    return tmp_path / "inbox"


def test_each_file_is_copied_in_its_own_form_and_an_unread_one_never(cli, relation_model, inbox, write):
    write(PNG, "inbox/scan.png"), write(b"text\nAda\n\0", "inbox/bad.csv")
    before, out = {file: file.read_bytes() for file in inbox.rglob("*.*")}, inbox / "out"
    for _ in range(2):
        result = cli("redact", relation_model, inbox, "--output-dir", out, "--keep-column", "id", fails=True)
    assert {file: file.read_bytes() for file in before} == before
    copies = sorted(file.relative_to(out).as_posix() for file in out.rglob("[!.]*.*"))
    assert copies == "a.csv a.docx.txt a.eml.txt a.jsonl a.parquet a.txt a.xlsx in/a.pdf.txt".split()
    assert (out / "a.txt").read_bytes() == MASKED.encode() + b"\r\n"
    assert all(
        (out / name).read_text().strip().endswith(MASKED) for name in ("a.docx.txt", "a.eml.txt", "in/a.pdf.txt")
    )
    assert (out / "a.csv").read_text("utf-8-sig") == f"id;text;who\n1;{MASKED};[PER]\n"
    assert json.loads((out / "a.jsonl").read_text()) == {"id": "Ada", "notes": [MASKED, None]}
    assert pyarrow.parquet.read_table(out / "a.parquet").to_pydict() == {"id": [1, 2], "text": [MASKED, None]}
    assert {sheet.title: sheet["A2"].value for sheet in openpyxl.load_workbook(out / "a.xlsx")} == {
        "Sheet1": MASKED,
        "Sheet2": MASKED,
    }
    report = json.loads(result.stdout)
    assert (
        report["files"]["a.txt"] == {"masked": {"PER": 1, "ORG": 1}}
        and "picture" in report["files"]["scan.png"]["error"]
    )
    assert "2 of 10 files could not be read" in result.stderr and not re.search("Ada|Quill", result.output)


def test_no_name_gets_through_as_a_heading_an_escape_or_a_warning(cli, relation_model, write, tmp_path):
    message = mail(TEXT)
    message.add_attachment(PNG, "image", "png", filename="Ada.png")
    files = {
        "a.csv": f"{TEXT},message,ID\n",
        "b.csv": f"Name,text\né,{TEXT}\n".encode("cp1252"),
        "a.eml": bytes(message),
    }
    for name, content in (
        files
        | {
            "README.txt": TEXT,
            "c.csv.bz2": bz2.compress(f"id,text\n1,{TEXT}\n".encode()),
            "a.json": json.dumps([TEXT, TEXT]),
        }
    ).items():
        write(content, f"inbox/{name}")
    pyarrow.parquet.write_table(pyarrow.table({"notes": [[f"é\n\n{TEXT}"]]}), tmp_path / "inbox/a.parquet")
    result = cli(
        "redact", relation_model, tmp_path / "inbox", "--output-dir", out := tmp_path / "out", "--keep-column", "x"
    )
    assert (out / "a.csv").read_text("utf-8-sig") == f"{MASKED},message,ID\n"
    assert (out / "b.csv").read_text("utf-8-sig").startswith("Name,text\n")
    assert (out / "c.csv").read_text("utf-8-sig") == f"id,text\n1,{MASKED}\n"
    assert json.loads((out / "a.json").read_text()) == [MASKED, MASKED]
    assert json.loads(pyarrow.parquet.read_table(out / "a.parquet")["notes"][0].as_py())[0].endswith(f"\n\n{MASKED}")
    assert all(said in result.stderr for said in ("README.txt", "an attachment", "Windows-1252", "field 'x'"))
    assert not re.search("Ada|Quill", result.output)


def test_originals_are_never_replaced(cli, relation_model, inbox):
    for folder in (inbox, inbox / "in"):
        assert (
            "Choose an empty or new folder"
            in cli("redact", relation_model, inbox, "--output-dir", folder, fails=True).stderr
        )
    cli("redact", relation_model, inbox / "a.txt", "--output-dir", out := inbox.parent / "out")
    assert "originals are never replaced" in cli("redact", relation_model, out, "--output-dir", out, fails=True).stderr
    (out / "a.txt").unlink(), (out / "a.txt").symlink_to(inbox / "a.txt")
    cli("redact", relation_model, inbox / "a.txt", "--output-dir", out, fails=True)
    assert (inbox / "a.txt").read_text().startswith(TEXT)


def test_the_page_goes_from_a_mixed_folder_to_copies(cli, relation_model, inbox, monkeypatch):
    monkeypatch.chdir(inbox.parent)
    for name in ("train.jsonl", "dev.jsonl"):
        shutil.copy(relation_model.parent / name, name)
    follow("docs/guides/redaction.md", cli, steps=100)
    assert Path("redacted/in/a.pdf.txt").read_text() == "[PER_1] works for Quill Mills.\n"
    assert "[EMAIL_1]" in Path("redacted/a.eml.txt").read_text()
