import bz2
import json
import re
import shutil
from email.message import EmailMessage
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pypdfium2
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill

from seqvat import SeqvatError, redact_files
from seqvat.redaction.copies import distinct
from tests.documents_on_disk import docx, paragraph, pdf
from tests.paths import FIXTURES
from tests.redaction.stand_in_models import news_model
from tests.test_docs import follow

pytestmark = pytest.mark.slow

TEXT, MASKED = "Ada works for Quill Mills.", "[PER] works for [ORG]."
PNG = b"\x89PNG\r\n\x1a\n"
CASES = FIXTURES / "redaction"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())


def mail(body):
    message = EmailMessage()
    message["From"] = "zoe@example.org"
    message.set_content(body, cte="base64")
    return message


def copies_in(folder):
    files = (file for file in folder.rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text("utf-8-sig") for file in files}


def cells_of(path):
    return [cell for row in openpyxl.load_workbook(path).active.values for cell in row if cell]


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
    assert all(said in result.stderr for said in ("README.txt", "an attachment", "not UTF-8", "field 'x'"))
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


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_leaves_nothing_in_a_copy_a_path_or_the_report(name, tmp_path):
    rules = [CASES / EXPECTED[name]["rules"]] if "rules" in EXPECTED[name] else []
    report = redact_files(news_model(), CASES / name, tmp_path, types=["PER"], rules=rules, patterns=not rules)
    sent = json.dumps([report, copies_in(tmp_path)], ensure_ascii=False).replace("\\\\", "\\")
    assert copies_in(tmp_path) and [secret for secret in EXPECTED[name]["lacks"] if secret in sent] == []


def test_the_case_of_pseudonyms(tmp_path):
    expected = "The court heard [PER_1], [PER_2] and [PER_3]. [PER_1] [PER_2] agreed. [PER_1] signed.\n"
    redact_files(news_model(), CASES / "redact_pseudonyms.txt", tmp_path, style="pseudonym")
    assert copies_in(tmp_path) == {"redact_pseudonyms.txt": expected}


def test_a_workbooks_copy_shows_what_the_original_shows_and_names_the_rest(tmp_path):
    report = redact_files("patterns", CASES / "redact_hidden_column.xlsx", tmp_path / "case")
    assert report["files"]["redact_hidden_column.xlsx"]["left_out"] == ["hidden columns", "hidden rows"]
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["shown", "grouped", "too", "narrow", "last"], ["row"], ["white", "format", "dark", None, "on black"]):
        sheet.append(row)
    sheet.column_dimensions.group("B", "C", hidden=True)
    sheet.column_dimensions["D"].width, sheet.row_dimensions[2].hidden = 0.1, True
    sheet["A3"].font = sheet["E3"].font = Font(color="FFFFFF")
    sheet["E3"].fill = PatternFill("solid", fgColor="000000")
    sheet["A4"], sheet["A4"].number_format, sheet["A1"].comment = "format", ";;;", Comment("aside", "me")
    book.create_sheet().sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    report = redact_files("patterns", tmp_path / "a.xlsx", tmp_path / "out")
    assert cells_of(tmp_path / "out/a.xlsx") == ["shown", "last", "on black"]
    assert report["files"]["a.xlsx"]["left_out"] == [
        "cells whose format hides them",
        "comments",
        "hidden columns",
        "hidden rows",
        "hidden sheets",
    ]


def test_a_column_is_masked_whole_in_every_kind_of_table(cli, write, tmp_path):
    write("Staff list\nFirst name,born,note\nApril,1985-03-12,ask April\nMay,,2 of 3\n", "in/a.csv")
    write(json.dumps({"people": [{"firstName": ["June", "Bo"], "born": {"year": 1990}, "n": 7}]}), "in/a.json")
    pyarrow.parquet.write_table(pyarrow.table({"first_name": ["Eve", None], "n": [1, 2]}), tmp_path / "in/a.parquet")
    masked = ["--mask-column", "First name", "--mask-column", "born"]
    cli("redact", "patterns", tmp_path / "in", "--output-dir", out := tmp_path / "out", *masked)
    assert (out / "a.csv").read_text("utf-8-sig").splitlines() == [
        "Staff list",
        "First name,born,note",
        "[FIRST_NAME],[BORN],ask [FIRST_NAME]",
        "[FIRST_NAME],,2 of 3",
    ]
    person = {"firstName": ["[FIRST_NAME]", "[FIRST_NAME]"], "born": {"year": "[BORN]"}, "n": 7}
    assert json.loads((out / "a.json").read_text()) == {"people": [person]}
    assert pyarrow.parquet.read_table(out / "a.parquet")["first_name"].to_pylist() == ["[FIRST_NAME]", None]


def test_a_cell_that_a_stray_comma_has_moved_is_masked_too(write, tmp_path):
    redact_files(
        "patterns", write("job,who\nchef,Al\nvet,Ed\ncook, senior,Bo\n", "a.csv"), tmp_path / "out", mask_columns="who"
    )
    assert "Bo" not in copies_in(tmp_path / "out")["a.csv"]


def test_a_column_to_mask_that_no_file_has_stops_the_job(write, tmp_path):
    write("name\nAl\n", "in/a.csv"), write("{", "in/b.json")
    with pytest.raises(SeqvatError, match=r"no file has a column or field 'nmae'.* b\.json could not be read"):
        redact_files("patterns", tmp_path / "in", tmp_path / "out", mask_columns=["nmae"])
    assert not (tmp_path / "out").exists()


def test_a_heading_tells_what_its_digits_are(write, tmp_path):
    redact_files("patterns", write("phone,order\n5550142,5550199\n", "a.csv"), tmp_path / "out")
    assert copies_in(tmp_path / "out") == {"a.csv": "phone,order\n[PHONE],5550199\n"}


def test_names_that_are_masked_alike_lose_no_file_or_value(write, tmp_path):
    for name in ("Mira Tolan/notes.txt", "Odo Brant/notes.txt", "mira_tolan.txt", "OdoBrant.txt"):
        write(f"{len(name)}", f"in/{name}")
    write(json.dumps({"Mira Tolan": 1, "Odo Brant": 2}), "in/a.json")
    report = redact_files(news_model(), tmp_path / "in", tmp_path / "out")
    expected = {"[PER]/notes.txt": "20", "[PER] (2)/notes.txt": "19", "[PER].txt": "12", "[PER] (2).txt": "14"}
    assert copies_in(tmp_path / "out") == expected | {"a.json": '{"[PER]": 1, "[PER] (2)": 2}\n'}
    assert set(report["files"]) == {*expected, "a.json"}


def test_a_huge_text_is_copied_whole(write, tmp_path):
    text = ("-" * 9_999 + "\n") * 230 + "a@b.org"
    redact_files("patterns", write(text, "a.log"), tmp_path / "out")
    assert copies_in(tmp_path / "out")["a.log"].split("\n") == text.replace("a@b.org", "[EMAIL]").split("\n")


def test_distinct_names_count_up():
    taken = set()
    assert [distinct("a", taken, ".txt") for _ in range(40)] == ["a.txt", *(f"a ({n}).txt" for n in range(2, 41))]


def test_an_unknown_kind_and_an_encoded_run_are_left_out_and_named(write, tmp_path):
    for name in ("a.ps", "server.log.1", "letter", "a.md", ".hidden/a.txt"):
        write("see TWlyYSBUb2xhbiBzaWduZWQ= here", f"in/{name}")
    pyarrow.parquet.write_table(pyarrow.table({"photo": [PNG, b"text"]}), tmp_path / "in/a.parquet")
    report = redact_files("patterns", tmp_path / "in", tmp_path / "out")
    assert pyarrow.parquet.read_table(tmp_path / "out/a.parquet")["photo"].to_pylist() == [None, "text"]
    (tmp_path / "out/a.parquet").unlink()
    assert copies_in(tmp_path / "out") == dict.fromkeys(("server.log.1", "letter", "a.md"), "see [ENCODED] here")
    assert "not known" in report["files"]["a.ps"]["error"] and report["passed_over"] == [".hidden"]
    assert report["files"]["a.md"]["left_out"] == ["1 encoded run, such as base64"]
    assert report["files"]["a.parquet"]["left_out"] == ["binary values"]


def test_a_rerun_leaves_no_stale_copy_and_keeps_corrections(write, tmp_path):
    inbox, out = tmp_path / "in", tmp_path / "out"
    for name in ("Mira Tolan/gone.txt", "broken.txt", "edited.txt", "same.txt", "new.txt"):
        write("nothing" if name == "same.txt" else "Mira Tolan said so.", f"in/{name}")
    redact_files("patterns", inbox, out)
    shutil.rmtree(inbox / "Mira Tolan"), write(PNG, "in/broken.txt")
    write("my own words", "out/edited.txt"), write("mine too", "out/same.txt")
    for _ in range(2):
        report = redact_files(news_model(), inbox, out)
        assert copies_in(out) == {"edited.txt": "my own words", "same.txt": "mine too", "new.txt": "[PER] said so."}
        assert [name for name, entry in report["files"].items() if "error" in entry] == ["broken.txt", "edited.txt"]
        assert report["not_replaced"] == ["edited.txt", "same.txt"] and not (out / "Mira Tolan").exists()


def test_jobs_on_other_inputs_keep_each_others_copies(write, tmp_path):
    for name in ("Mira Tolan", "Odo Brant", "Mira Tolan"):
        redact_files(news_model(), write(f"{len(name)}", f"{name}.txt"), tmp_path / "out")
    assert copies_in(tmp_path / "out") == {"[PER].txt": "10", "[PER] (2).txt": "9"}


def test_a_copy_is_as_private_as_its_original(write, tmp_path):
    for name in ("open.txt", "own.txt", "closed/open.txt"):
        Path(write("text", f"in/{name}")).chmod(0o600 if name == "own.txt" else 0o644)
    (tmp_path / "in").chmod(0o755), (tmp_path / "in/closed").chmod(0o700)
    redact_files("patterns", tmp_path / "in", out := tmp_path / "out")
    usual = Path(write("")).stat().st_mode & 0o644
    modes = {name: (out / name).stat().st_mode & 0o777 for name in copies_in(out)}
    assert modes == {"open.txt": usual, "own.txt": 0o600, "closed/open.txt": 0o600}


def test_the_key_is_never_among_the_copies(cli, write, tmp_path):
    arguments = [
        "redact",
        "patterns",
        Path(write("a@b.org", "in/a.txt")).parent,
        "--output-dir",
        out := tmp_path / "out",
    ]
    assert "would be sent with the copies" in cli(*arguments, "--key-file", out / "in/../key.csv", fails=True).stderr
    for _ in range(2):
        cli(*arguments, "--key-file", tmp_path / "in/key.csv")
    assert copies_in(out) == {"a.txt": "[EMAIL_1]"} and "[EMAIL_1],a@b.org" in (tmp_path / "in/key.csv").read_text()


def test_the_command_takes_rules_and_can_do_without_the_patterns(cli, write, tmp_path):
    arguments = [write("a@b.org has ORD-12", "a.txt"), "--output-dir", tmp_path / "out"]
    cli("redact", "patterns", *arguments, "--no-patterns", "--rules", write("ORD-\\d+", "ORDER.regex"))
    assert copies_in(tmp_path / "out") == {"a.txt": "a@b.org has [ORDER]"}


def test_a_pdf_keeps_its_layout_with_the_masks_of_the_whole_job(write, tmp_path):
    write(pdf("Tolan"), "in/a.pdf"), write(pdf("Nolan"), "in/b.pdf"), write("Mira Tolan said so.", "in/c.txt")
    report = redact_files(news_model(), tmp_path / "in", tmp_path / "out", keep_layout=True)
    pages = [pypdfium2.PdfDocument(tmp_path / "out" / name)[0] for name in ("a.pdf", "b.pdf")]
    masked, plain = ((page.render(scale=2).to_numpy() < 60).sum() for page in pages)
    assert masked > 3 * plain > 0 and report["files"]["a.pdf"]["masked"] == {"PER": 1}
    assert [page.get_textpage().get_text_range() for page in pages] == ["", ""]


@pytest.mark.parametrize(
    "name", ["carl@example.org/a.txt", "carl@example.org", "carl@example.sh", "carl@example.org.md"]
)
def test_an_address_in_a_path_is_masked_though_it_ends_as_a_kind_of_file_does(write, tmp_path, name):
    write("hello", f"in/{name}")
    redact_files("patterns", tmp_path / "in", tmp_path / "out")
    assert list(copies_in(tmp_path / "out").values()) == ["hello"]
    for path in (tmp_path / "out").rglob("*"):
        assert "carl" not in path.name
        assert path.is_dir() or b"carl" not in path.read_bytes()


def test_a_kept_column_keeps_no_cell_of_another_column_or_table(write, tmp_path):
    rows = [
        "note,id",
        *["hi,kept@example.org"] * 5,
        "write to me, ann@example.org,4",
        "",
        "who,mail",
        "Bo,bo@example.org",
    ]
    rows += ["", "note,id", "hi,again@example.org"]
    redact_files("patterns", write("\n".join(rows), "a.csv"), tmp_path / "out", keep_columns=["id"])
    (copy,) = copies_in(tmp_path / "out").values()
    assert re.findall(r"\w+(?=@)", copy) == [*["kept"] * 5, "again"]


def test_keys_that_are_data_are_masked_with_their_field(write, tmp_path):
    source = write(json.dumps({"patients": {"Ann Lee": {"age": 3}}}), "a.json")
    redact_files("patterns", source, tmp_path / "out", mask_columns=["patients"])
    assert json.loads((tmp_path / "out/a.json").read_text()) == {"patients": {"[PATIENTS]": {"age": "[PATIENTS]"}}}
