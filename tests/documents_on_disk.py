"""The smallest PDFs and Word files that hold some text."""

import io
import zipfile
from xml.sax.saxutils import escape

_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_W = f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{_RELATIONS}"'


def pdf(*pages, trailer=""):
    """A page is its text, or None for one that holds only a drawing."""
    return drawn_pdf(*("0 0 99 99 re f" if text is None else typed(text) for text in pages), trailer=trailer)


def typed(text, x=40, y=700, style=""):
    """The operators that write some lines in Helvetica of 10 points."""
    lines = "".join(f"({line}) Tj T* " for line in text.split("\n"))
    return f"q BT /F 10 Tf 12 TL {style} {x} {y} Td {lines} ET Q "


def picture(x, y, width, height, greys="80"):
    """The operators that draw one row of grey pixels, given in hexadecimal, stretched over a box."""
    image = f"BI /W {len(greys) // 2} /H 1 /BPC 8 /CS /G /F /AHx ID {greys}> EI"
    return f"q {width} 0 0 {height} {x} {y} cm {image} Q "


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>\nstream\n{content}\nendstream"


def drawn_pdf(*contents, page="", resources="", fonts="", catalog="", objects=(), trailer=""):
    """Pages of 600 by 800 points, each given as its operators. `objects` are numbered from 4."""
    font = "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    numbered = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", "", font, *objects]
    kids = []
    for content in contents:
        number = len(numbered) + 1
        kids.append(f"{number} 0 R")
        entries = f"/Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R{fonts}>>{resources}>>{page}"
        numbered += [f"<<{entries}/Contents {number + 1} 0 R>>", stream(content)]
    numbered[1] = f"<</Type/Pages/MediaBox[0 0 600 800]/Count {len(kids)}/Kids[{' '.join(kids)}]>>"
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(numbered, start=1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode("latin_1")


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def paragraph(text):
    return f"<w:p>{run(text)}</w:p>"


def docx(body, **parts):
    """`parts` are the paragraphs of a "header", or the like. Each is referred to by its own name."""

    def relationships(targets):
        listed = (f'<Relationship Id="{kind}" Type="{_RELATIONS}/{kind}" Target="{file}"/>' for kind, file in targets)
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{"".join(listed)}</Relationships>'

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("_rels/.rels", relationships([("officeDocument", "word/document.xml")]))
        file.writestr("word/_rels/document.xml.rels", relationships((kind, f"{kind}.xml") for kind in parts))
        file.writestr("word/document.xml", f"<w:document {_W}><w:body>{body}</w:body></w:document>")
        for kind, inner in parts.items():
            root = {"header": "hdr"}.get(kind, kind)
            file.writestr(f"word/{kind}.xml", f"<w:{root} {_W}>{inner}</w:{root}>")
    return content.getvalue()
