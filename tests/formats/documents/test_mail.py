import base64
import quopri
import time

import pytest

from seqvat import FileSample
from seqvat.formats.documents import read_document

BODY = "Zoë Tolan signed."
BASE64 = base64.b64encode(BODY.encode()).decode()
TYPE = "Content-Type: text/plain; charset=utf-8\n"
ENCODING = "Content-Transfer-Encoding: base64\n"
MAIL = f"From: Odo\nMIME-Version: 1.0\n{TYPE}{ENCODING}\n{BASE64}\n"
TEXT = f"From: Odo\n\n{BODY}"
ENVELOPE = "From odo@example.org Mon Jan  5 10:00:00 2026\n"


def multipart(subtype, *parts):
    inner = "".join(f"--{subtype}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{subtype}; boundary={subtype}\n\n{inner}--{subtype}--\n"


@pytest.fixture
def read(write):
    return lambda content, name="a.eml", **options: read_document(write(content, name), **options)


@pytest.mark.parametrize("name", ["a.eml", "a.txt", "a"])
@pytest.mark.parametrize(
    "content",
    [
        MAIL.encode("utf-8-sig"),
        MAIL.replace("\n", "\r\n").encode("utf-16"),
        MAIL.encode("utf-16-be"),
        MAIL.replace("\n", "\r"),
        "\n\n" + MAIL,
        ENVELOPE + MAIL,
        f"{len(MAIL)}      \n{MAIL}<?xml version='1.0'?><plist>Bram</plist>",
        "Received: by relay\n" * 5000 + MAIL,
        "Received: by\nrelay\n" + MAIL,
        MAIL.replace(ENCODING, ENCODING + "a stray\nline\n"),
        MAIL.replace("; charset", ";\ncharset"),
        MAIL.replace("base64", "BASE64 "),
        MAIL.replace("Content-Type:", "Content-Type :"),
    ],
    ids=range(13),
)
def test_a_mail_is_decoded_however_it_was_saved(read, content, name):
    document = read(content, name)
    assert (document.text, document.unread) == (TEXT, [])


def test_a_bad_first_line_does_not_turn_the_headers_into_a_body(read):
    assert read(">" + ENVELOPE.replace(":", ".") + MAIL).text == TEXT


def test_a_body_that_follows_its_headers_without_a_blank_line_is_kept(read):
    assert read("From: Odo\nDear Mira,\n\nhello.").text == "From: Odo\n\nDear Mira,\n\nhello."


def test_a_txt_file_that_needs_no_decoding_keeps_its_offsets(write):
    content = "Message-ID: <1@example.org>\nFrom: Odo\nMIME-Version: 1.0\n\nHello."
    path = write(content, "a.txt")
    assert not FileSample(str(path)).document_kind
    assert read_document(path).text == content


def test_a_mail_that_an_editor_recoded_is_not_read_by_its_old_charset(read):
    assert read("Content-Type: text/plain; charset=koi8-r\n\nИван".encode("utf-16")).text == "Иван"


@pytest.mark.parametrize(
    "attachment",
    [
        f"Content-Type: message/rfc822\n\nReceived: by\nrelay\n{MAIL}",
        f"Content-Type: message/rfc822\n{ENCODING}\n{base64.encodebytes(MAIL.encode()).decode()}",
        "Content-Type: message/global\nContent-Transfer-Encoding: quoted-printable\n\n"
        + quopri.encodestring(MAIL.encode()).decode(),
        f"Content-Type: application/octet-stream; name=a.txt\n{ENCODING}\n{base64.b64encode(MAIL.encode()).decode()}",
    ],
    ids=range(4),
)
def test_an_attached_mail_is_decoded(read, attachment):
    assert read(multipart("mixed", attachment)).text == TEXT


def test_a_bad_line_in_a_parts_headers_does_not_leave_it_encoded(read):
    assert read(multipart("mixed", f"Content-Type: text/plain;\ncharset=utf-8\n{ENCODING}\n{BASE64}")).text == BODY


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (b"=?utf-8?q?Zo=C3?=\n =?utf-8?q?=AB_Ng?= <z@example.org>", "Zoë Ng <z@example.org>"),
        (b'"=?iso-8859-8-i?q?=E3=EF?=" <d@example.org>', '"דן" <d@example.org>'),
        (b"=?utf-8*de?b?Wm/Dqw?=", "Zoë"),
        ("Zoë and =?koi8-r?q?=F1?=".encode(), "Zoë and Я"),
        ("Иван".encode("cp1251"), "Иван"),
        ("森野".encode("iso2022_jp"), "森野"),
    ],
)
def test_a_header_is_decoded(read, written, shown):
    assert read(b"To: " + written + b"\nContent-Type: text/plain; charset=cp1251\n\n").text == f"To: {shown}"


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [("ks_c_5601-1987", "cp949", "똠방"), ("utf-7", "utf_7", "Zoë"), ("x-unknown", "utf_8", "Zoë")],
)
def test_a_body_is_decoded_by_its_charset(read, charset, codec, text):
    assert read(f"Content-Type: text/plain; charset={charset}\n\n{text}".encode(codec)).text == text


def test_the_named_encoding_serves_where_none_is_declared(read):
    assert read("To: Иван\n\nПётр".encode("cp1251"), encoding="cp1251").text == "To: Иван\n\nПётр"


@pytest.mark.parametrize(
    ("parameters", "body", "text"),
    [
        ("", "Mira \nTolan\n From Odo\n-- \nBram", "Mira Tolan\nFrom Odo\n-- \nBram"),
        ("; delsp=yes", "Mira To \nlan", "Mira Tolan"),
        ("", "> Mira \n> Tolan \nOdo", "> Mira Tolan \nOdo"),
    ],
)
def test_flowed_lines_are_joined(read, parameters, body, text):
    assert read(f"Content-Type: text/plain; format=flowed{parameters}\n\n{body}").text == text


def test_an_invitations_folded_lines_are_joined(read):
    assert read("Content-Type: text/calendar\n\nATTENDEE:Mira To\n lan").text == "ATTENDEE:Mira Tolan"


@pytest.mark.parametrize(
    ("plain", "html", "text"),
    [
        ("*Mira* signed <https://example.org/a/b/c/d>", "<title>T</title><b>Mira</b> signed", "Mira signed"),
        ("&nbsp;", "Mira signed", "&nbsp;\n\nMira signed"),
        (" ", "Mira signed", "Mira signed"),
        ("Mira signed", "<img src=a.png>", "Mira signed"),
        ("Mira signed", "See above", "Mira signed\n\nSee above"),
    ],
)
def test_no_alternative_is_lost_and_none_is_repeated(read, plain, html, text):
    assert read(multipart("alternative", f"{TYPE}\n{plain}", f"Content-Type: text/html\n\n{html}")).text == text


@pytest.mark.parametrize(
    ("rest", "problem"),
    [
        (f"{ENCODING}\n{BASE64}A", "in the body: its base64 is damaged"),
        (f"Content-Transfer-Encoding: Tolan\n\n{BASE64}", "in the body: its transfer encoding is unknown"),
        (f"Content-Type: multipart/mixed; boundary=a\n\n--b\n{MAIL}", "in the body: its parts cannot be told apart"),
        (multipart("encrypted", f"\n{BASE64}"), "in the body: it is encrypted"),
        ("Content-Type: image/Tolan\n\nGIF89a", "an attachment: this is a picture, which needs OCR first"),
        ("Content-Type: a/b; name=Tolan\nX-Apple-Content-Length: 9\n\n", "an attachment: Apple Mail keeps it"),
        ("Subject: =?x?q?=C8=00=E0?=\n\n", "a header that could not be decoded"),
    ],
    ids=range(7),
)
def test_what_cannot_be_decoded_is_left_out_and_named_without_its_text(read, rest, problem):
    document = read(f"From: Odo\n{rest}")
    (unread,) = document.unread
    assert document.text == "From: Odo"
    assert unread.without_name().startswith(problem)
    assert "tolan" not in unread.without_name().lower()


def test_a_warning_does_not_name_an_attachment(read, caplog):
    read(multipart("mixed", "Content-Type: text/plain; name=Tolan.txt\n\nJosé wrote this.").encode("cp1252"))
    assert "read as cp1252" in caplog.text
    assert "Tolan" not in caplog.text


def test_attachments_do_not_nest_without_end(read):
    document = read("From: Odo\nContent-Type: message/rfc822\n\n" * 100)
    assert "more than 20 deep" in str(document.unread[0])


def test_one_bad_message_costs_that_message_alone(read):
    too_deep = "".join(f"Content-Type: multipart/mixed; boundary=b{level}\n\n--b{level}\n" for level in range(2000))
    messages = [MAIL, too_deep, f"From: Bram\n{ENCODING}\nA\n", MAIL]
    document = read("".join(f"{ENVELOPE}{each}\n" for each in messages), "a.mbox")
    assert document.text == f"{TEXT}\n\nFrom: Bram\n\n{TEXT}"
    assert [document.text[start:].partition("\n")[0] for start in document.parts] == [
        *("From: Odo", "From: Bram", "From: Odo")
    ]
    assert [each.without_name() for each in document.unread] == [
        "message 2: it is damaged",
        "message 3: in the body: its base64 is damaged",
    ]


def test_a_line_that_starts_with_from_starts_no_message(read):
    document = read(f"{ENVELOPE}To: Odo\n\nFrom now on\nNote: call.\n\n>From Mira.\n", "a.mbox")
    assert (document.text, document.parts) == ("To: Odo\n\nFrom now on\nNote: call.\n\nFrom Mira.", (0,))


def test_one_message_has_no_parts(read):
    assert read(MAIL).parts == ()


def test_a_mailbox_is_read_in_linear_time(write):
    def seconds(messages):
        path = write(f"{ENVELOPE}{MAIL}\n" * messages, "a.mbox")
        start = time.process_time()
        assert len(read_document(path).parts) == messages
        return time.process_time() - start

    seconds(1)
    assert seconds(10_000) < 25 * seconds(1000)
