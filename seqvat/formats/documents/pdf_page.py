"""One page of a PDF as a viewer draws it: its characters, its objects and its pixels."""

import ctypes
from collections.abc import Callable, Container, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pypdfium2
from numpy.typing import NDArray
from pypdfium2 import raw

LINE_END_HYPHEN = "\ufffe"
"""Stands for a hyphen and the line break after it."""

_MAX_PIXELS = 25_000_000
_COMB = 1 << 24  # the flag of a form field that has a cell for each letter
_NOT_FOR_SCREENS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_ICONS = (raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_FILEATTACHMENT)  # they are not put over words to hide them
_NOT_NOTES = (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)

Box = tuple[float, float, float, float]
"""Left, bottom, right and top, in the page's points."""
Pixels = NDArray[np.uint8]


@dataclass(slots=True)
class Character:
    """A character of the page's text. One that PDFium only infers, such as a line break, has no `owner`."""

    text: str
    ink: Box = (0, 0, 0, 0)
    """Tight around its strokes."""
    cell: Box = (0, 0, 0, 0)
    """As wide as its advance, and as high as its font."""
    owner: int | None = None
    """The place of its text object in `Page.objects`."""
    is_decoded: bool = True
    is_ocr: bool = False
    """Whether it is seen only as part of a scan."""


class PageObject(NamedTuple):
    """Something that is drawn: text, a path, a picture or a shading."""

    handle: Any
    kind: int
    box: Box
    to_page: pypdfium2.PdfMatrix
    """From the space of the form that holds it."""


class DrawMode(NamedTuple):
    is_filled: bool
    is_stroked: bool


class CombField(NamedTuple):
    box: Box
    value: str


@contextmanager
def open_pdf(content: bytes) -> Iterator[pypdfium2.PdfDocument]:
    with closing(pypdfium2.PdfDocument(content)) as pdf:
        pdf.init_forms()
        yield pdf


class Page:
    """A page whose form fields and visible annotations have become part of its content."""

    def __init__(self, pdf: pypdfium2.PdfDocument, index: int) -> None:
        self.comb_fields: list[CombField] = []
        self.has_notes = False
        self.has_files = False
        with closing(pdf[index]) as page:
            if raw.FPDFPage_GetAnnotCount(page):
                self._flatten(page, pdf.formenv)
        self._page = pdf[index]
        self.box: Box = self._page.get_bbox()
        self.size: tuple[float, float] = self._page.get_size()
        handles = [raw.FPDFPage_GetObject(self._page, each) for each in range(raw.FPDFPage_CountObjects(self._page))]
        self.objects = list(_objects(handles, pypdfium2.PdfMatrix()))
        """In the order in which they are drawn."""

    def close(self) -> None:
        self._page.close()

    def characters(self) -> list[Character]:
        """List every character in reading order, whether or not it can be seen."""
        places = {ctypes.addressof(each.handle.contents): place for place, each in enumerate(self.objects)}
        characters = []
        # The raw functions and buffers that are made once, since the wrappers cost more than PDFium's own work.
        left, bottom, right, top = (ctypes.c_double() for _ in range(4))
        cell = raw.FS_RECTF()
        with closing(self._page.get_textpage()) as wrapped:
            text_page = wrapped.raw
            for index in range(wrapped.count_chars()):
                text = chr(raw.FPDFText_GetUnicode(text_page, index))
                handle = raw.FPDFText_GetTextObject(text_page, index)
                if not text.isalnum() and raw.FPDFText_IsHyphen(text_page, index):
                    text = LINE_END_HYPHEN
                elif text == "\r":
                    continue
                elif not handle or (not text.isalnum() and raw.FPDFText_IsGenerated(text_page, index)):
                    characters.append(Character(text))
                    continue
                raw.FPDFText_GetCharBox(text_page, index, left, right, bottom, top)
                raw.FPDFText_GetLooseCharBox(text_page, index, cell)
                ink = (left.value, bottom.value, right.value, top.value)
                owner = places[ctypes.addressof(handle.contents)]
                character = Character(text, ink, (cell.left, cell.bottom, cell.right, cell.top), owner)
                if raw.FPDFText_HasUnicodeMapError(text_page, index):
                    # PDFium then gives the font's own code. In TeX's bitmap fonts, which have no name, that is ASCII.
                    is_nameless = raw.FPDFFont_GetBaseFontName(raw.FPDFTextObj_GetFont(handle), None, 0) <= 1
                    character.is_decoded = is_nameless and " " <= text <= "~"
                if text < " " and not text.isspace():
                    character.is_decoded = False
                characters.append(character)
        return characters

    def scale_within_limit(self, scale: float) -> float:
        """Lower the pixels to a point, if the page is as large as a poster."""
        width, height = self.size
        return min(scale, float(np.sqrt(_MAX_PIXELS / (width * height))))

    def render(self, scale: float, *, texts: Container[int | None], graphics: bool = True) -> Pixels:
        """Draw the text objects at some places. With `graphics` the pixels are RGB, and without them RGBA."""
        for place, each in enumerate(self.objects):
            is_drawn = place in texts if each.kind == raw.FPDF_PAGEOBJ_TEXT else graphics
            raw.FPDFPageObj_SetIsActive(each.handle, is_drawn)
        paper = (255, 255, 255, 255 if graphics else 0)
        bitmap = self._page.render(scale, may_draw_forms=False, draw_annots=False, fill_color=paper, rev_byteorder=True)
        with closing(bitmap):
            return np.array(bitmap.to_numpy())

    def locator(self, pixels: Pixels) -> Callable[[Box], tuple[slice, slice]]:
        """Make a function that gives the rows and columns of a box in a rendering of this page."""
        height, width = pixels.shape[:2]
        positions = pypdfium2.PdfPosConv(self._page, (0, 0, width, height, 0))
        x, y = positions.to_page(0, 0)
        across = (np.array(positions.to_page(width, 0)) - (x, y)) / width
        down = (np.array(positions.to_page(0, height)) - (x, y)) / height
        (a, b), (c, d) = np.linalg.inv([across, down]).tolist()

        def locate(box: Box) -> tuple[slice, slice]:
            left, bottom, right, top = box[0] - x, box[1] - y, box[2] - x, box[3] - y
            rows = _pixels_between(left * b + bottom * d, right * b + top * d)
            columns = _pixels_between(left * a + bottom * c, right * a + top * c)
            return rows, columns

        return locate

    def _flatten(self, page: pypdfium2.PdfPage, forms: Any) -> None:
        # Drawing gives an appearance to each annotation that has none, and only appearances are flattened.
        page.render(0.01).close()
        for index in reversed(range(raw.FPDFPage_GetAnnotCount(page))):
            annotation = raw.FPDFPage_GetAnnot(page, index)
            is_shown = not raw.FPDFAnnot_GetFlags(annotation) & _NOT_FOR_SCREENS
            if is_shown:
                self._note(annotation, forms)
            is_icon = raw.FPDFAnnot_GetSubtype(annotation) in _ICONS
            raw.FPDFPage_CloseAnnot(annotation)
            if is_icon or not is_shown:
                raw.FPDFPage_RemoveAnnot(page, index)
        # Flattening takes a page that inherits its size for US Letter.
        box = page.get_bbox()
        page.set_mediabox(*box)
        page.set_cropbox(*box)
        if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_FAIL:
            self.has_notes = True

    def _note(self, annotation: Any, forms: Any) -> None:
        """Record what an annotation holds that flattening loses."""
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
            self.has_files = True
        elif kind == raw.FPDF_ANNOT_TEXT:
            self.has_notes = True
        elif kind == raw.FPDF_ANNOT_FREETEXT:
            self.has_notes |= not raw.FPDFAnnot_HasKey(annotation, b"AP")
        elif kind not in _NOT_NOTES:
            self.has_notes |= bool(_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
        elif kind == raw.FPDF_ANNOT_WIDGET and forms and _is_comb(annotation, forms):
            rect = raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(annotation, rect)
            left, right = sorted((rect.left, rect.right))
            bottom, top = sorted((rect.bottom, rect.top))
            value = _string(raw.FPDFAnnot_GetFormFieldValue, forms, annotation)
            self.comb_fields.append(CombField((left, bottom, right, top), value))


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def contains(box: Box, point: tuple[float, float]) -> bool:
    return box[0] <= point[0] <= box[2] and box[1] <= point[1] <= box[3]


def around(*boxes: Box, margin: float = 0) -> Box:
    """Give the smallest box that holds these, widened by a margin."""
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return min(lefts) - margin, min(bottoms) - margin, max(rights) + margin, max(tops) + margin


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def draw_mode(path: PageObject) -> DrawMode:
    fill_rule, is_stroked = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path.handle, fill_rule, is_stroked)
    return DrawMode(bool(fill_rule.value), bool(is_stroked.value))


def matrix_of(handle: Any) -> pypdfium2.PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return pypdfium2.PdfMatrix.from_raw(matrix)


def _objects(handles: list[Any], to_page: pypdfium2.PdfMatrix) -> Iterator[PageObject]:
    """Yield the objects, with each form's own in its place."""
    for handle in handles:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind == raw.FPDF_PAGEOBJ_FORM:
            inner = [raw.FPDFFormObj_GetObject(handle, each) for each in range(raw.FPDFFormObj_CountObjects(handle))]
            yield from _objects(inner, matrix_of(handle).multiply(to_page))
        else:
            edges = [ctypes.c_float() for _ in range(4)]
            raw.FPDFPageObj_GetBounds(handle, *edges)
            yield PageObject(handle, kind, to_page.on_rect(*(edge.value for edge in edges)), to_page)


def _is_comb(annotation: Any, forms: Any) -> bool:
    is_text = raw.FPDFAnnot_GetFormFieldType(forms, annotation) == raw.FPDF_FORMFIELD_TEXTFIELD
    return is_text and bool(raw.FPDFAnnot_GetFormFieldFlags(forms, annotation) & _COMB)


def _pixels_between(one: float, other: float) -> slice:
    low, high = (one, other) if one < other else (other, one)
    return slice(max(int(low), 0), max(int(high + 1), 0))


def _string(get: Callable[..., int], *arguments: Any) -> str:
    """Call one of PDFium's functions that fill a buffer with UTF-16."""
    size = get(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
