import pytest

from seqvat.formats.documents import Unread, read_document
from tests.documents_on_disk import docx, paragraph, run

STYLES = """
<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>
<w:style w:styleId="Child"><w:basedOn w:val="Secret"/></w:style>
<w:style w:styleId="Banner"><w:pPr><w:shd w:val="clear" w:fill="000080"/></w:pPr></w:style>"""
WHITE = '<w:color w:val="FFFFFF"/>'


def styled(style, runs):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{runs}</w:p>'


def mark(kind):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


def cell(content, *, row="", table=""):
    return f"<w:tbl><w:tblPr>{table}</w:tblPr><w:tr><w:trPr>{row}</w:trPr><w:tc>{content}</w:tc></w:tr></w:tbl>"


@pytest.fixture
def read(write):
    return lambda body, **parts: read_document(write(docx(body, styles=STYLES, **parts), "a.docx"))


@pytest.mark.parametrize(
    "body",
    [
        styled("", run("Odo", '<w:rStyle w:val="Child"/>')),
        styled("Child", run("Odo")),
        styled("", run("Odo", WHITE)),
        styled("", run("Odo", '<w:highlight w:val="black"/>')),
        styled("", run("Odo", '<w:color w:val="000000"/><w:shd w:val="clear" w:fill="000000"/>')),
        cell(paragraph("Odo"), row="<w:hidden/>"),
        f'<w:p><w:anchor><w:docPr hidden="1"/><w:txbxContent>{paragraph("Odo")}</w:txbxContent></w:anchor></w:p>',
    ],
    ids=range(7),
)
def test_hidden_text_is_left_out_and_named(read, body):
    document = read(paragraph("Mira") + body)
    assert (document.text, document.unread) == ("Mira", [Unread("hidden text")])


@pytest.mark.parametrize(
    "body",
    [
        styled("Secret", run("Mira", '<w:vanish w:val="0"/>')),
        styled("Banner", run("Mira", WHITE)),
        styled("", run("Mira", '<w:shd w:val="clear" w:fill="000000"/>')),
        styled("", run("Mira", '<w:highlight w:val="yellow"/>')),
        cell(styled("", run("Mira", WHITE)), table='<w:tblStyle w:val="Dark"/>'),
        "<w:background/>" + styled("", run("Mira", WHITE)),
        f"<w:p><w:r><w:ruby><w:rt>{run('mee')}</w:rt><w:rubyBase>{run('Mi')}</w:rubyBase></w:ruby></w:r>{run('ra')}</w:p>",
        f"<w:p><w:moveFrom>{run('Odo')}</w:moveFrom><w:ins>{run('Mira')}</w:ins></w:p>",
        styled("", mark("begin") + run("Odo") + mark("separate") + run("Mira") + mark("end")),
        styled("", mark("begin")) + paragraph("Mira"),
        '<w:p><w:pict><w:textpath string="Mira"/></w:pict></w:p>',
    ],
    ids=range(11),
)
def test_only_what_word_shows_is_read(read, body):
    document = read(body)
    assert (document.text, document.unread) == ("Mira", [])


def test_a_text_box_is_read_once_and_after_its_paragraph(read):
    box = f"<w:txbxContent>{paragraph('Odo')}</w:txbxContent>"
    forms = f"<w:AlternateContent><w:Choice>{box}</w:Choice><w:Fallback>{box}</w:Fallback></w:AlternateContent>"
    assert read(f"<w:p>{run('Mira ')}<w:r>{forms}</w:r>{run('Tolan')}</w:p>").text == "Mira Tolan\n\nOdo"


def test_the_footnote_of_hidden_text_is_hidden(read):
    reference = '<w:r><w:rPr><w:vanish/></w:rPr><w:footnoteReference w:id="2"/></w:r>'
    note = f'<w:footnote w:id="2">{paragraph("Odo")}</w:footnote>'
    assert read(styled("", run("Mira") + reference), footnotes=note).text == "Mira"


@pytest.mark.parametrize(("setting", "text"), [("", "Mira"), ("<w:titlePg/>", "Odo\n\nMira")])
def test_a_first_pages_header_is_read_only_if_it_is_switched_on(read, setting, text):
    section = f'<w:sectPr><w:headerReference w:type="first" r:id="header"/>{setting}</w:sectPr>'
    assert read(paragraph("Mira") + section, header=paragraph("Odo")).text == text


def test_a_file_that_word_shows_in_place_is_read(read):
    assert "Odo" in read(paragraph("Mira") + '<w:altChunk r:id="aFChunk"/>', aFChunk="Odo").text


def test_charts_and_embedded_files_are_named(read):
    unread = read(paragraph("Mira"), chart="", package="").unread
    assert [each.without_name() for each in unread] == ["the charts", "an attachment: it is an embedded file"]
