"""A PDF's pages as pictures, with masks painted in.

Nothing is erased from a picture of the page. A blank one is given only what is known to be harmless: flat patches of
colour in the places of rules, boxes and pictures, and the characters that were read and not masked.
"""

import ctypes
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageDraw, ImageFont
from pypdfium2 import raw

from seqvat.formats.documents.document import Unread
from seqvat.formats.documents.pdf import PdfText, on_pages, read_page
from seqvat.formats.documents.pdf_page import (
    LINE_END_HYPHEN,
    Box,
    Character,
    Page,
    PageObject,
    Pixels,
    around,
    draw_mode,
    matrix_of,
    open_pdf,
)
from seqvat.formats.documents.pdf_visibility import changed, has_glyph

_SCALE = 2.5  # pixels to a point: 180 to an inch
_JPEG_QUALITY = 85
_SHORTEST_PATCH = 10  # points; smaller shapes could spell a word or a QR code
_THICKEST_RULE = 2  # points
_WIDEST_BAR = 6  # points, and also the widest gap in a barcode
_FEWEST_BARS = 8
_SAMPLES = 40  # along each side of a patch, for its colour

_Point = tuple[float, float]


def paint(content: bytes, text: PdfText, masks: Sequence[tuple[int, int]]) -> tuple[bytes, list[Unread]]:
    """Make the new PDF, and list all that it leaves out."""
    pages_with: dict[str, list[int]] = defaultdict(list)
    result = io.BytesIO()
    with open_pdf(content) as pdf, closing(pypdfium2.PdfDocument.new()) as copy:
        for index, is_masked in enumerate(text.masked_on_pages(masks)):
            with closing(Page(pdf, index)) as page:
                painter = _Painter(page)
                painter.paint(is_masked.tolist())
            _add_page(copy, painter.canvas, page.size)
            for problem in painter.problems:
                pages_with[problem].append(index + 1)
        copy.save(result)
    return result.getvalue(), [*text.document.unread, *on_pages(pages_with)]


class _Painter:
    """Paints one page on its `canvas`."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._read = read_page(page)
        self._scale = page.scale_within_limit(_SCALE)
        self._background = page.render(self._scale, texts=())
        self._original = page.render(self._scale, texts=range(len(page.objects)))
        self._locate = page.locator(self._original)
        self.canvas: Pixels = np.full_like(self._original, 255)
        self.problems: list[str] = []

    def paint(self, is_masked: Sequence[bool]) -> None:
        """Paint the page, given whether each place of its text is masked."""
        shown = []
        runs: list[list[Character]] = [[]]
        offset = 0
        for character in self._read.characters:
            if any(is_masked[offset : offset + len(character.text)]):
                shown.append(Character(" "))
                runs[-1].append(character)
            else:
                shown.append(character)
                runs.append([])
            if character.text == LINE_END_HYPHEN:
                shown.append(Character("\n"))
            offset += len(character.text)
        self._paint_graphics()
        self._paint_scanned_words(shown)
        self._paint_text([each for each in shown if each.owner is not None and not each.is_ocr])
        for run in runs:
            self._paint_mask([each for each in run if each.owner is not None])

    def _paint_graphics(self) -> None:
        """Fill the box of each rule, shape and picture with the one colour that most of it has."""
        boxes: list[Box] = []
        is_whole = True
        for each in self._page.objects:
            if each.kind == raw.FPDF_PAGEOBJ_PATH:
                outlines = list(_outlines(each))
                boxes += _patches(each, outlines)
                is_whole &= all(_is_level(*side) for outline in outlines for side in pairwise(outline))
            elif each.kind != raw.FPDF_PAGEOBJ_TEXT:
                boxes.append(each.box)
                is_whole = False
        bars = _bars_of_barcodes(boxes)
        for box in boxes:
            if box in bars:
                is_whole = False
            elif max(box[2] - box[0], box[3] - box[1]) >= _SHORTEST_PATCH:
                self._paint_patch(box)
            elif not _is_rule(box):
                is_whole = False
        if not is_whole:
            self.problems.append("the pictures and drawings on page {}")

    def _paint_patch(self, box: Box) -> None:
        place = self._locate(box)
        pixels = self._background[place]
        if pixels.size:
            height, width = pixels.shape[:2]
            samples = pixels[:: height // _SAMPLES + 1, :: width // _SAMPLES + 1].reshape(-1, 3)
            # A rule is hardly wider than a pixel, so most of its pixels are partly paper.
            self.canvas[place] = samples.min(axis=0) if _is_rule(box) else np.median(samples, axis=0)

    def _paint_scanned_words(self, characters: Sequence[Character]) -> None:
        """Type each word of a scan's OCR in its box. The scan itself may show anything there, a masked name too."""
        for is_ocr, group in groupby(characters, lambda each: each.is_ocr):
            word = list(group)
            if not is_ocr:
                continue
            box = self.canvas[self._locate(around(*(each.cell for each in word)))]
            if box.size:
                text = "".join(each.text for each in word).replace(LINE_END_HYPHEN, "-")
                box[:] = np.minimum(box, _typed(text, width=box.shape[1], height=box.shape[0])[..., None])

    def _paint_text(self, characters: Sequence[Character]) -> None:
        """Draw the characters by themselves, and only in the pixels where the original shows text."""
        is_allowed = np.zeros(self.canvas.shape[:2], bool)
        for character in characters:
            is_allowed[self._locate(around(character.ink, margin=0.5))] = True
        for character in self._read.undecoded:
            is_allowed[self._locate(character.ink)] = False
        is_allowed &= changed(self._background, self._original)
        layer = self._page.render(self._scale, texts=self._read.seen_objects, graphics=False)[is_allowed]
        opacity = layer[:, 3:] / 255
        self.canvas[is_allowed] = opacity * layer[:, :3] + (1 - opacity) * self.canvas[is_allowed]
        if any(each.text.isalnum() and not has_glyph(each) for each in characters):
            self.problems.append("characters on page {} whose font is neither embedded nor installed")

    def _paint_mask(self, run: Sequence[Character]) -> None:
        """Paint one black bar over the characters of each line, so that no outline tells of their shapes."""
        bars: list[list[Box]] = []
        for character in run:
            box = around(character.ink, character.cell, margin=1.5 if character.is_ocr else 0.3)
            if bars and _are_neighbours(bars[-1][-1], box):
                bars[-1].append(box)
            else:
                bars.append([box])
        for boxes in bars:
            self.canvas[self._locate(around(*boxes))] = 0


def _typed(word: str, *, width: int, height: int) -> Pixels:
    """Draw a word in black on white, stretched to a size."""
    font = _font()
    picture = Image.new("L", (int(font.getlength(word)) + 1, sum(font.getmetrics())), 255)
    ImageDraw.Draw(picture).text((0, 0), word, fill=0, font=font)
    return np.asarray(picture.resize((width, height)))


@cache
def _font() -> ImageFont.FreeTypeFont:
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 48)


def _are_neighbours(first: Box, second: Box) -> bool:
    """Return whether two characters lie close together on one line, which may run across the page or up it."""
    left, bottom, right, top = around(first, second)
    width, height = first[2] - first[0], first[3] - first[1]
    is_across = top - bottom < 1.4 * height and right - left < 3 * height
    is_upwards = right - left < 1.4 * width and top - bottom < 3 * width
    return is_across or is_upwards


def _outlines(path: PageObject) -> Iterator[list[_Point]]:
    """Yield the points of each separate figure in a path."""
    to_page = matrix_of(path.handle).multiply(path.to_page)
    x, y = ctypes.c_float(), ctypes.c_float()
    points: list[_Point] = []
    for index in range(raw.FPDFPath_CountSegments(path.handle)):
        segment = raw.FPDFPath_GetPathSegment(path.handle, index)
        if points and raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
            yield points
            points = []
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append(to_page.on_point(x.value, y.value))
    if points:
        yield points


def _patches(path: PageObject, outlines: Sequence[Sequence[_Point]]) -> Iterator[Box]:
    """Yield the box of each figure that a path fills, and of each level line that it strokes."""
    mode = draw_mode(path)
    for outline in outlines:
        if mode.is_filled:
            yield around(*(point + point for point in outline))
        if mode.is_stroked:
            for start, end in pairwise(outline):
                if _is_level(start, end):
                    yield around(start + start, end + end, margin=0.1)


def _is_rule(box: Box) -> bool:
    return min(box[2] - box[0], box[3] - box[1]) < _THICKEST_RULE


def _is_level(start: _Point, end: _Point) -> bool:
    """Return whether a line is horizontal or vertical."""
    return min(abs(start[0] - end[0]), abs(start[1] - end[1])) < 0.1


def _bars_of_barcodes(boxes: Sequence[Box]) -> set[Box]:
    """Find the thin boxes that stand close together in a row, upright or lying."""
    bars: set[Box] = set()
    for across, along in ((0, 1), (1, 0)):
        rows = defaultdict(list)
        for box in set(boxes):
            if box[across + 2] - box[across] <= _WIDEST_BAR:
                rows[round(box[along])].append(box)
        for row in rows.values():
            row.sort(key=lambda box: box[across])
            for start in range(len(row) - _FEWEST_BARS + 1):
                group = row[start : start + _FEWEST_BARS]
                if all(second[across] - first[across + 2] <= _WIDEST_BAR for first, second in pairwise(group)):
                    bars.update(group)
    return bars


def _add_page(pdf: pypdfium2.PdfDocument, pixels: Pixels, size: tuple[float, float]) -> None:
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=_JPEG_QUALITY)
    jpeg.seek(0)
    picture = pypdfium2.PdfImage.new(pdf)
    picture.load_jpeg(jpeg, inline=True)
    picture.set_matrix(pypdfium2.PdfMatrix().scale(*size))
    with closing(pdf.new_page(*size)) as page:
        page.insert_obj(picture)
        page.gen_content()
