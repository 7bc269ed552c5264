import pytest

from seqvat.formats.documents import Unread, read_document


@pytest.fixture
def read(write):
    return lambda content, name="a.html": read_document(write(content, name))


@pytest.mark.parametrize(
    "markup",
    [
        "<p hidden>Odo</p>",
        "<dialog>Odo</dialog>",
        "<noscript>Odo</noscript>",
        '<p style="visibility: hidden"><b>Odo</b></p>',
        '<p style="opacity: 0.0">Odo</p>',
        '<p style="font-size: 0"><b style="font-size: 2em">Odo</b></p>',
        '<p style="font-size: 1px">Odo</p>',
        '<p style="max-height: 0; overflow: hidden">Odo</p>',
        '<p style="position: absolute; left: -9999px">Odo</p>',
        '<p style="position: absolute; clip: rect(0, 0, 0, 0)">Odo</p>',
        '<p style="text-indent: -999em">Odo</p>',
        '<p style="color: #FFF">Odo</p>',
        '<p style="color: transparent">Odo</p>',
        '<p style="background: black">Odo</p>',
        '<table bgcolor="red"><td><font color="#ff0000">Odo</font></table>',
        '<p style="display: /* a */ none">Odo</p>',
        '<svg><text display="none">Odo</text></svg>',
        "<style>a::before, div > .x { display: none }</style><div><p class=x>Odo</div>",
        "<style><!-- #x { display: none } p.y { display: block } --></style><p id=x class=y>Odo</p>",
        '<style>.x { display: none !important }</style><p class=x style="display: block">Odo</p>',
        "<style>@media screen and (min-width: 40em) { .x { display: none } }</style><p class=x>Odo</p>",
    ],
)
def test_hidden_text_is_left_out_and_named(read, markup):
    document = read(f"<p>Mira</p>{markup}")
    assert (document.text, document.unread) == ("Mira", [Unread("hidden text")])


@pytest.mark.parametrize(
    "markup",
    [
        '<p style="visibility: hidden"><b style="visibility: visible">Mira</b>',
        '<div style="font-size: 0"><p style="font-size: 14px">Mira',
        '<div style="background: navy"><p style="color: white">Mira',
        '<div style="background: url(a.png)"><p style="color: white">Mira',
        '<link rel=stylesheet href=a.css><p style="color: white">Mira',
        '<p style="position: absolute; color: white">Mira',
        '<p style="height: 0">Mira',
        '<p style="opacity: 0; animation: appear 1s forwards">Mira',
        '<body style="display: none">Mira',
        '<style>p { display: none }</style><p style="display: block">Mira',
        "<style>p { display: none } p { display: block }</style><p>Mira",
        "<style>@media print { p { display: none } }</style><p>Mira",
        "<style>@media (max-width: 600px) { p { display: none } }</style><p>Mira",
        "<style media=print>p { display: none }</style><p>Mira",
        "<p>Mi<!-- Odo -->r&shy;a<script>Odo</script><svg><title>Odo</title></svg>",
        "<select><option>Odo<option selected>Mira</select>",
        '<?xml version="1.0"?><html><head><title/><script src="a.js"/></head><body>Mira</body></html>',
    ],
)
def test_text_that_a_browser_shows_is_kept(read, markup):
    document = read(markup)
    assert (document.text, document.unread) == ("Mira", [])


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<section>Mira</section><section>Odo</section>", "Mira\n\nOdo"),
        ("<select><option>Mira<option>Odo</select>", "Mira\n\nOdo"),
        ('<p style="display: flex"><b>Mira</b><b>Odo</b>', "Mira\n\nOdo"),
        ("<style>b { display: block }</style><b>Mira</b><b>Odo</b>", "Mira\n\nOdo"),
        ('<b style="display: inline-block">Mira</b><b>Odo</b>', "Mira Odo"),
        ("<pre>Mira\nOdo</pre>", "Mira\nOdo"),
        ("Mira&nbsp;\n Odo", "Mira Odo"),
    ],
)
def test_words_stand_apart_where_a_browser_sets_them_apart(read, markup, text):
    assert read(markup).text == text


def test_neither_depth_nor_a_large_picture_ends_the_text(read):
    page = "<div>" * 5000 + f'Mira<img src="data:image/png;base64,{"A" * 11_000_000}">Odo'
    assert read(page).text == "Mira Odo"


@pytest.mark.parametrize(
    ("head", "codec", "text"),
    [
        ('<meta charset="windows-1251">', "utf-8-sig", "Иван"),
        ('<meta charset="windows-1251">', "utf-16", "Иван"),
        ('<meta charset="utf-16">', "utf-8", "Иван"),
        ('<meta charset="iso-8859-1">', "utf-8", "José"),
        ('<meta charset="iso-8859-1">', "cp1252", "“José”"),
        ('<meta charset="utf-8">', "cp1252", "José"),
        ('<!-- <meta charset="koi8-r"> --><meta charset="windows-1251">', "cp1251", "Иван"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=ks_c_5601-1987">', "cp949", "똠방"),
        ('<meta charset="gb2312">', "gb18030", "刘䶮"),
        ('<?xml version="1.0" encoding="koi8-r"?>', "koi8_r", "Иван"),
    ],
)
def test_a_page_is_decoded_as_browsers_decode_it(read, head, codec, text):
    document = read(f"{head}<html><p>{text}</p>".encode(codec), "a.html")
    assert (document.text, document.unread) == (text, [])


def test_a_bad_byte_costs_one_character_and_is_named(read):
    document = read("<meta charset=utf-8>Иван ".encode() + b"\xd0 " + "Пётр".encode())
    assert (document.text, document.unread) == ("Иван \ufffd Пётр", [Unread("some bytes that are not utf-8")])


def test_a_page_in_utf_16_is_known_without_its_suffix(read):
    assert read("<!-- saved -->\n<html>Mira &amp; Odo".encode("utf-16"), "page").text == "Mira & Odo"


def test_frames_are_named(read):
    assert read('Mira<iframe srcdoc="Odo"></iframe>').unread == [Unread("the pages inside its frames")]
