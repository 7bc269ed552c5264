"""A name is planted in each place and encoding of each kind of file, and must be in no byte of what is sent."""

import base64
import gzip
import html
import io
import json
import quopri
import random
import re
import unicodedata
import zipfile
from email.header import Header
from email.message import EmailMessage
from urllib.parse import quote, unquote

import openpyxl
import pyarrow
import pyarrow.parquet
import pypdfium2
import pytest
from openpyxl.comments import Comment

from seqvat import redact_files
from tests.documents_on_disk import docx, drawn_pdf, paragraph, run, typed
from tests.redaction.stand_in_models import news_model

pytestmark = pytest.mark.slow

PNG = b"\x89PNG\r\n\x1a\n"
SPELLINGS = {
    "plain": lambda name: name,
    "lower": str.lower,
    "upper": str.upper,
    "decomposed": lambda name: unicodedata.normalize("NFD", name),
    "plural": lambda name: f"the {name.split()[1]}s",
    "login": lambda name: f"{name[0]}{name.split()[1]}82".lower(),
    "hashtag": lambda name: "#" + name.replace(" ", ""),
    "address": lambda name: name.lower().replace(" ", ".") + "@example.org",
    "path": lambda name: f"C:\\Users\\{name.split()[1].lower()}\\Desktop",
    "written-out line": lambda name: "left.\\n" + name.split()[1].lower(),
    "zero width": "\u200b".join,
    "broken": lambda name: f"{name[:-4]}-\n{name[-4:]}",
    "references": lambda name: name.encode("ascii", "xmlcharrefreplace").decode(),
    "all references": lambda name: "".join(f"&#x{ord(letter):x};" for letter in name),
    "escapes": lambda name: json.dumps(name)[1:-1],
    "percent": quote,
    "quoted-printable": lambda name: quopri.encodestring(name.encode()).decode(),
    "encoded word": lambda name: Header(name, "utf-8").encode(),
    "base64": lambda name: base64.b64encode(name.encode()).decode(),
    "base64 of UTF-16": lambda name: base64.b64encode(name.encode("utf-16")).decode(),
    "base64 lines": lambda name: base64.encodebytes(f"{'Some words. ' * 4}{name}".encode()).decode(),
    "hexadecimal": lambda name: name.encode().hex(),
}


def invented_name(chance):
    def word():
        syllables = "".join(chance.choice("bdkmnrtvz") + chance.choice("aeiou") for _ in range(3))
        return chance.choice("BKNRTV") + chance.choice("éöüa") + syllables

    return f"{word()} {word()}"


def mail_with(text, hidden, encoding):
    message = EmailMessage()
    line = " ".join(text.split())
    message["From"], message["Subject"], message["X-Note"] = "a@example.org", line, hidden
    message.set_content(text, cte=encoding)
    message.add_alternative(f"<p>{html.escape(text)}</p><p hidden>{hidden}</p>", subtype="html", cte=encoding)
    message.add_attachment(PNG + hidden.encode(), "image", "png", filename=f"{hidden}.png")
    message.add_attachment(docx(paragraph(text)), "application", "octet-stream", filename="a.docx")
    return bytes(message)


def workbook_with(text, hidden):
    book = openpyxl.Workbook()
    sheet = book.active
    for row in (["note", text, "other"], [text, 1, hidden], [hidden]):
        sheet.append([f" {cell}" for cell in row])  # with a space, so that none is a formula
    sheet.title, sheet["A1"].comment, book.properties.creator = hidden, Comment(hidden, hidden), hidden
    sheet.column_dimensions["C"].hidden = sheet.row_dimensions[3].hidden = True
    book.create_sheet().append([hidden])
    book.worksheets[1].sheet_state = "hidden"
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet_with(text, hidden):
    columns = {
        text: [text],
        "struct": [{text: [text]}],
        "bytes": [text.encode()],
        "binary": [b"\xff" + hidden.encode()],
    }
    columns["map"] = pyarrow.array([[(text, text)]], pyarrow.map_(pyarrow.string(), pyarrow.string()))
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata={"author": hidden}), content := io.BytesIO())
    return content.getvalue()


def files_with(text, hidden):
    """By name, files that show the `text` in each of their places, and hold `hidden` wherever it does not show."""
    quoted, in_pdf = '"' + text.replace('"', '""') + '"', text.encode("latin_1", "ignore").decode("latin_1")
    in_pdf = in_pdf.replace("\\", "\\\\") if in_pdf == text else "nothing"
    page = f"<html><title>{html.escape(text)}</title><!-- {hidden} --><body><p>see {html.escape(text)}</p>"
    page += f'<p style="display: none">{hidden}</p><script>"{hidden}"</script><a href="{hidden}">a</a></body></html>'
    covered = typed(f"see {in_pdf}") + typed(hidden, y=500) + "30 490 300 30 re f " + typed(hidden, y=300, style="3 Tr")
    mails = {encoding: mail_with(text, hidden, encoding) for encoding in ("base64", "quoted-printable", "8bit")}
    return {
        "a.txt": f"see {text} here".encode(),
        "utf16.txt": text.encode("utf-16"),
        "a.log.gz": gzip.compress(text.encode()),
        "a.xml": f'<a b="{text}">{text}</a>'.encode(),
        "a.csv": f"id,{quoted}\n1,{quoted}\n".encode(),
        "broken.csv": f"id,note\n1,{quoted}\n\0{hidden}".encode(),
        "a.json": json.dumps({text: [{"note": text}]}).encode(),
        "a.jsonl": json.dumps({"inner": json.dumps({text: text})}).encode(),
        "broken.json": f'{{"{hidden}": '.encode(),
        "a.html": page.encode(),
        "a.docx": docx(paragraph(text) + f"<w:p>{run(hidden, '<w:vanish/>')}</w:p>"),
        "a.pdf": drawn_pdf(covered, trailer=f"/Info<</Author({hidden})>>"),
        "a.xlsx": workbook_with(text, hidden),
        "a.parquet": parquet_with(text, hidden),
        "a.mbox": b"".join(b"From a Mon Jan  1 00:00:00 2024\n" + mail + b"\n" for mail in mails.values()),
        "mark.eml": b"\xef\xbb\xbf" + mails["base64"],
        "utf16.eml": mails["base64"].decode().encode("utf-16"),
        "a.emlx": b"%d\n" % len(mails["base64"]) + mails["base64"],
        "mail.txt": mails["base64"],
        "a.rtf": rb"{\rtf1 " + hidden.encode() + b"}",
        "a.unknown": hidden.encode(),
        "a.png": PNG + hidden.encode(),
    }


def texts_in(content):
    """What a recipient could get out of a file, with any tool."""
    yield from (content.decode(encoding, "ignore") for encoding in ("utf-8", "utf-16-le", "latin_1"))
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from (archive.read(part).decode() for part in archive.namelist())
    if content.startswith(b"PAR1"):
        table = pyarrow.parquet.read_table(io.BytesIO(content))
        yield json.dumps([table.to_pylist(), str(table.schema.metadata)])
    if content.startswith(b"%PDF"):
        yield from (page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(content))


def decodings_of(text):
    yield text
    for _ in range(3):
        text = re.sub(r"\\+u([0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)), html.unescape(unquote(text)))
        text = re.sub(r"\\+n", "\n", text)
    yield text
    yield quopri.decodestring(text.encode(errors="ignore")).decode(errors="ignore")
    for letters in re.findall(r"[A-Za-z0-9+/]{8,}", text):
        for shift in range(4):
            content = base64.b64decode(letters[shift:][: len(letters[shift:]) // 4 * 4])
            yield content.replace(b"\0", b"").decode(errors="ignore")
    yield from (bytes.fromhex(digits).decode(errors="ignore") for digits in re.findall(r"(?:[0-9a-f]{2}){6,}", text))


def traces(names, contents):
    """The parts of these names that can be found, whatever their case, their accents or what stands between letters."""

    def letters_of(text):
        return re.sub("[^a-z]", "", unicodedata.normalize("NFKD", text).lower())

    parts = {letters_of(word[2:]) for name in names for word in name.split()}  # after the accent, which may be lost
    texts = {letters_of(each) for content in contents for text in texts_in(content) for each in decodings_of(text)}
    return {part for part in parts if any(part in text for text in texts)}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_planted_name_is_in_no_copy_path_report_or_log(spelling, write, tmp_path, caplog):
    chance = random.Random(spelling)
    shown = invented_name(chance)
    hidden = invented_name(chance).lower()  # so that the model cannot find it, and only leaving it out will do
    text = SPELLINGS[spelling](shown)
    in_a_path = text.replace("/", "_").replace("\n", "")[:60] if spelling not in ("broken", "base64 lines") else shown
    files = files_with(text, hidden) | {"z.txt": f"{shown} said so.".encode()}
    files |= {f"{in_a_path}/{in_a_path}{suffix}": b"caf\xe9" for suffix in (".txt", ".unknown", ".pdf")}
    for name, content in (files | {f".{in_a_path}": b""}).items():
        write(content, f"{shown}/{name}")
    assert traces([shown], [files["a.txt"]]) and traces([hidden], [files["a.xlsx"]]), "the search must be able to fail"

    options = {"style": chance.choice(["label", "mask", "pseudonym"]), "keep_layout": chance.random() < 0.3}
    report = redact_files(news_model(), tmp_path / shown, out := tmp_path / "out", **options)

    sent = {str(file.relative_to(out)): file.read_bytes() for file in out.rglob("*") if file.is_file()}
    sent |= {"paths": "\n".join(sent).encode(), "report": json.dumps(report).encode(), "log": caplog.text.encode()}
    assert {name: found for name, content in sent.items() if (found := traces([shown, hidden], [content]))} == {}
    failed = {name for name, entry in report["files"].items() if "error" in entry and "/" not in name}
    assert failed == {"broken.csv", "broken.json", "a.rtf", "a.unknown", "a.png"}
