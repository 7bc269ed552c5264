import csv
import gzip
import io
import json
import re
from email.message import EmailMessage

import pytest

from seqvat import DataError
from seqvat.formats.documents import read_document
from seqvat.formats.reading import build_reader, read_raw
from tests.documents_on_disk import docx, drawn_pdf, paragraph, pdf, typed
from tests.paths import FIXTURES

CASES = FIXTURES / "documents"
EXPECTED = json.loads((CASES / "expected.json").read_bytes())
PNG = b"\x89PNG\r\n\x1a\n\0\0"
LOCK = f"/ID[(a)(a)]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>"


def mail(body="Zoë asks how to boil eggs."):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë Ng <zoe@example.org>", "Café"
    message.set_content(body, cte="base64", charset="latin-1")
    return message


@pytest.mark.parametrize("name", EXPECTED)
def test_each_case_is_tagged_as_its_program_shows_it(cli, model, write, tmp_path, name):
    write((CASES / name).read_bytes(), f"in/{name}")
    expected = EXPECTED[name]
    for path in (CASES / name, tmp_path / "in"):
        result = cli("predict", model, path)
        text = json.loads(result.stdout)["text"]
        assert [each for each in expected.get("contains", ()) if each not in text] == []
        assert [each for each in expected.get("lacks", ()) if each in text] == []
        assert re.findall(r"not read: (.*)\.", result.stderr) == re.findall(".+", expected.get("warning", ""))
        assert "Windows-1252" not in result.stderr


def test_a_pdf_as_raw_text_draws_no_warning_about_its_bytes(caplog):
    (record,) = read_raw(build_reader(None), str(CASES / "pdf_loose_accents.pdf"))
    assert "Renée Müller" in record.source.text
    assert "Windows-1252" not in caplog.text


def test_a_page_of_earlier_predictions_is_passed_over(cli, model, write, tmp_path):
    path = write("boil eggs", "in/a.txt")
    write(cli("predict", model, path, "--output-format", "html").stdout, "in/b.html")
    assert len(cli("predict", model, tmp_path / "in").stdout.splitlines()) == 1


def test_a_pdfs_lines_are_joined_where_they_only_wrapped(write):
    page = "Name: Ann\nThis line runs to the edge of the page, past Port\n"
    page += "Elwick, and this one is broken at an inter-\nnational Anglo-\nSaxon word.\nThe end."
    text, pages, unread, _ = read_document(write(pdf(page, None, "Last page."), "a.pdf"))
    assert text.startswith("Name: Ann\nThis line runs to the edge of the page, past Port Elwick, ")
    assert "an international Anglo-Saxon word.\nThe end." in text
    assert (text[pages[2] :], *map(str, unread)) == ("Last page.\n", "next to no text on page 2, which may be a scan")


def test_a_stamped_scan_and_a_sticky_note_are_named(write):
    content = drawn_pdf(typed("7") + "0 0 9 9 re f", typed("Text")).replace(
        b"/Contents 7", b"/Annots[<</Subtype/Text/Rect[0 0 9 9]>>]/Contents 7"
    )
    assert list(map(str, read_document(write(content, "a.pdf")).unread)) == [
        "next to no text on page 1, which may be a scan",
        "the sticky notes on page 2",
    ]


def test_word_gives_its_tables_headers_and_footnotes_without_markers(write):
    note = '<w:p><w:r><w:t>See</w:t></w:r><w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
    table = f"<w:tbl><w:tr><w:tc>{paragraph('Ann')}</w:tc><w:tc>{paragraph('A & <B>')}</w:tc></w:tr></w:tbl>"
    content = docx(
        note + table, header=paragraph("Top"), footnotes=f'<w:footnote w:id="2">{paragraph("Below")}</w:footnote>'
    )
    assert read_document(write(content, "no suffix")).text == "Top\n\nSee\n\nAnn\n\nA & <B>\n\nBelow"


def test_a_web_page_gives_what_a_reader_sees_in_its_own_encoding(write):
    head = '<meta charset="windows-1251"><title>Иван &amp; Co</title><style>p {}</style><script>var Bob</script>'
    page = f"<html><head>{head}</head><p>Ann <b>L</b>ee\nleft<table><tr><td>Oslo<br>Norway<td>Lima<br>Peru</table>"
    text = read_document(write(page.encode("cp1251"), "a.html")).text
    assert text == "Иван & Co\n\nAnn Lee left\n\nOslo\nNorway\n\nLima\nPeru"
    assert read_document(write("<html>Ann", "a.txt")).text == "<html>Ann"


def test_an_email_gives_its_sender_subject_body_and_attachments(write):
    message = mail()
    message.add_alternative("<p>Zoë asks how to <b>boil</b> eggs.</p>", subtype="html")
    message.add_attachment(pdf("In a PDF."), "application", "pdf", filename="a.pdf")
    message.add_attachment(PNG, "image", "png", filename="scan.png")
    message.add_attachment(mail("Forwarded."))
    text, _, unread, _ = read_document(write(bytes(message), "a.eml"))
    headers = "From: Zoë Ng <zoe@example.org>\n\nSubject: Café"
    assert text == f"{headers}\n\nZoë asks how to boil eggs.\n\nIn a PDF.\n\n{headers}\n\nForwarded."
    assert list(map(str, unread)) == ["the attachment scan.png: this is a picture, which needs OCR first"]


def test_every_message_of_a_mailbox_is_read(write):
    content = b"".join(b"From a@example.org Mon Jan  5 10:00:00 2026\n" + bytes(mail(body)) + b"\n" for body in "AB")
    assert read_document(write(content, "inbox")).text.split("\n\n")[2::3] == ["A", "B"]


@pytest.mark.parametrize("body", ["Plain.", ""])
def test_a_file_within_an_alternative_is_read_even_beside_an_empty_body(write, body):
    message, rich = mail(body), EmailMessage()
    rich.set_content("<div><br></div>", subtype="html")
    rich.add_attachment(pdf("In a PDF."), "application", "pdf", filename="a.pdf")
    message.make_alternative(), message.attach(rich)
    assert read_document(write(bytes(message), "a.eml")).text.endswith(f"{body}\n\nIn a PDF.")


def test_a_note_that_starts_with_fields_is_no_email(write):
    note = "Title: Notes\nReceived: 3 March\nPatient: Ann\n\nShe is well."
    assert read_document(write(note, "a.md")).text == note


def test_what_is_typed_into_a_web_form_is_text(write):
    page = """<html><p>Name:<input name=a value="Ann Lee"><input type="hidden" value="x1">"""
    assert read_document(write(page, "a.html")).text == "Name: Ann Lee"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", pdf(None), "holds no text. If it is a scan"),
        ("a.pdf", pdf("Secret", trailer=LOCK), "locked by a password"),
        ("a.pdf", b"%PDF-1.4 cut", "PDF file is damaged"),
        ("a.docx", b"\xd0\xcf\x11\xe0\0\0", "an old or a locked Office file"),
        ("a.docx", docx(paragraph(" " * 60_000_000)), "unpacks to more than the limit"),
        ("a.rtf", b"{\\rtf1 Ann}", "RTF"),
        ("a", PNG, "a picture"),
        ("a.bin", b"\1\2\0\3\4\5\6", "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_and_never_tagged_as_empty(cli, model, write, name, content, message):
    path = write(content, name)
    with pytest.raises(DataError, match=message):
        read_document(path)
    result = cli("predict", model, path, fails=True)
    assert path in result.stderr and message in result.stderr and not result.stdout


def test_a_mixed_folder_is_tagged_and_serves_as_raw_text(cli, model, write, tmp_path):
    text = "how long do I boil eggs"
    files = {
        "a.pdf": pdf("ok.", text),
        "b.docx": docx(paragraph(text)),
        "c.html.gz": gzip.compress(f"<p>{text}".encode()),
    }
    for name, content in (files | {"d.eml": bytes(mail(text)), "e.txt": text}).items():
        write(content, f"in/{name}")
    predictions = list(map(json.loads, cli("predict", model, tmp_path / "in").stdout.splitlines()))
    eggs = [span for each in predictions for span in each["spans"] if span["text"] == "eggs"]
    assert [span.get("page") for span in eggs] == [2, None, None, None, None]
    rows = csv.DictReader(io.StringIO(cli("predict", model, tmp_path / "in/a.pdf", "--output-format", "csv").stdout))
    assert [(row["id"], row["page"]) for row in rows if row["text"] == "eggs"] == [("a.pdf", "2")]
    raw = [record.source.text for record in read_raw(build_reader(None), str(tmp_path / "in"))]
    assert raw == [each["text"] for each in predictions]
    assert [each.source.text for each in read_raw(build_reader(None), str(tmp_path / "in/b.docx"))] == [text]
