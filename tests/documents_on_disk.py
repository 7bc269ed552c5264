"""The smallest PDFs and Word files that hold some text."""

import io
import zipfile
from xml.sax.saxutils import escape

_W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def pdf(*pages, trailer=""):
    """A page is its text, or None for one that holds only a drawing."""
    objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for text in pages:
        lines = "".join(f"({line}) Tj T* " for line in (text or "").split("\n"))
        content = "0 0 99 99 re f" if text is None else f"BT /F 10 Tf 12 TL 40 700 Td {lines} ET"
        page = "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>"
        page += f"/Contents {len(objects) + 2} 0 R>>"
        objects += [page, f"<</Length {len(content)}>>\nstream\n{content}\nendstream"]
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, start=1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode("latin_1")


def paragraph(text):
    return f'<w:p><w:r><w:t xml:space="preserve">{escape(text)}</w:t></w:r></w:p>'


def docx(body, **parts):
    """`parts` are the paragraphs of a "header", or the like."""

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
