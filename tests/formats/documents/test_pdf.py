import numpy as np
import pypdfium2
import pytest

from seqvat import DataError
from seqvat.formats.documents import painted_pdf, read_document
from tests.documents_on_disk import drawn_pdf, pdf, picture, stream, typed

pytestmark = pytest.mark.slow

SHOWN = "Mira Tolan signed the lease in Ashby on Monday."
SECRET = typed("Odo Brant", y=500)
BOX = "38 496 60 14 re f "
INVISIBLE = "3 Tr"
SCAN = picture(0, 0, 600, 800, "00ffff" * 200)
JAPANESE = (
    "/J<</Type/Font/Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UCS2-H/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType0/BaseFont/HeiseiMin-W3/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]>>"
)
UNMAPPED = (
    "/U<</Type/Font/Subtype/Type0/BaseFont/Helvetica/Encoding/Identity-H/DescendantFonts[<</Type/Font"
    "/Subtype/CIDFontType2/BaseFont/Helvetica/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>>>]>>"
)


@pytest.fixture
def read(write):
    return lambda *contents, **options: read_document(write(drawn_pdf(*contents, **options), "a.pdf"))


@pytest.fixture
def paint(write):
    def paint(content, *names):
        """The pixels of each painted page, and what was left out."""
        copy, unread = painted_pdf(write(content, "a.pdf"), lambda text: places(text, names))
        return pixels(copy), list(map(str, unread))

    return paint


def places(text, names):
    return [(text.index(name), text.index(name) + len(name)) for name in names]


def coarse(page):
    return page.reshape(200, 4, 150, 4).mean(axis=(1, 3)).ravel()


def pixels(content):
    """Grey pages, with one pixel to a point."""
    return [np.array(page.render(grayscale=True).to_pil()).astype(int) for page in pypdfium2.PdfDocument(content)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (SECRET + BOX, {}),
        (BOX + SECRET, {}),
        (SECRET + "38 498 60 8 re f", {}),
        (SECRET + "1 g " + BOX, {}),
        (SECRET + "1 g 38 498 60 8 re f", {}),
        (SECRET + "14 w 38 503 m 98 503 l S", {}),
        (SECRET + picture(38, 496, 60, 14, "40c0" * 20), {}),
        (typed("Odo Brant", y=500, style="1 g"), {}),
        (typed("Odo Brant", y=500, style=INVISIBLE), {}),
        (typed("Odo Brant", y=900), {}),
        (f"0 0 9 9 re W n {SECRET}", {}),
        (SECRET, {"page": "/CropBox[0 600 600 800]"}),
        (SECRET, {"page": "/Annots[<</Subtype/Square/Rect[36 494 100 512]/IC[0 0 0]/C[0 0 0]/F 4>>]"}),
        (
            f"/OC /L BDC {SECRET} EMC",
            {
                "objects": ["<</Type/OCG/Name(a)>>"],
                "resources": "/Properties<</L 4 0 R>>",
                "catalog": "/OCProperties<</OCGs[4 0 R]/D<</OFF[4 0 R]>>>>",
            },
        ),
        (
            f"q 1 0 0 1 0 500 cm /X Do Q {BOX}",
            {
                "objects": [stream(typed("Odo Brant", y=0), "/Subtype/Form/BBox[0 -9 600 99]")],
                "resources": "/XObject<</X 4 0 R>>",
            },
        ),
    ],
    ids=range(15),
)
def test_hidden_text_is_left_out_and_named(read, content, options):
    document = read(typed(SHOWN) + content, **options)
    assert document.text.replace("█", "").strip() == SHOWN
    assert list(map(str, document.unread)) == ["hidden text on page 1"]


@pytest.mark.parametrize(
    "under", [SECRET + BOX + "1 g ", BOX + SECRET + "1 g ", SECRET + "1 g " + BOX + "0 g "], ids=range(3)
)
def test_text_on_top_of_a_box_does_not_uncover_what_is_under_it(read, under):
    assert read(under + typed("WITHHELD", y=500)).text.replace("█", "").strip() == "WITHHELD"


def test_a_black_box_leaves_a_sign_between_its_neighbours(read):
    assert read(typed("To Odo Brant in Ashby", y=500) + "53 496 47 14 re f").text == "To █ in Ashby\n"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("30 690 300 30 re f " + typed(SHOWN, style="1 g"), {}),
        (typed(SHOWN, style="0.9 g"), {}),
        (typed(SHOWN) + "40 703 m 300 703 l S 30 690 300 30 re S", {}),
        (typed(SHOWN) + "/T gs 1 1 0 rg 30 690 300 30 re f", {"resources": "/ExtGState<</T<</ca 0.5>>>>"}),
        (typed(SHOWN), {"page": "/Rotate 90"}),
        (typed(SHOWN, y=792), {"page": "/Annots[<</Subtype/Square/Rect[0 0 9 9]/C[1 0 0]/F 4>>]"}),
        (SCAN + typed(SHOWN, style=INVISIBLE), {}),
        (typed(SHOWN) + SCAN, {}),
        (picture(0, 0, 600, 800, "00ffff" * 50 + "ff" * 450) + typed(SHOWN, style=INVISIBLE), {}),
    ],
    ids=range(9),
)
def test_text_that_can_be_seen_is_kept(read, content, options):
    document = read(content, **options)
    assert (document.text, document.unread) == (SHOWN + "\n", [])


@pytest.mark.parametrize("colour", ["0 g ", "1 g "])
def test_a_box_on_a_scan_hides_its_ocr(read, colour):
    text = read(SCAN + typed("Odo Brant signed the lease", y=500, style=INVISIBLE) + colour + "38 494 48 18 re f").text
    assert text.replace("█", "").strip() == "signed the lease"


def test_a_sticky_note_hides_no_word(read):
    assert read(typed(SHOWN), page="/Annots[<</Subtype/Text/Rect[38 695 60 715]/F 4>>]").text == SHOWN + "\n"


def test_text_in_a_font_that_is_not_installed_is_read(read):
    assert read("BT /J 12 Tf 40 700 Td <68ee91ce> Tj ET", fonts=JAPANESE).text == "森野\n"


def test_codes_that_stand_for_no_known_letter_are_left_out_and_named(read):
    document = read(typed(SHOWN) + "BT /U 12 Tf 40 500 Td <002400510051> Tj ET", fonts=UNMAPPED)
    assert document.text == SHOWN + "\n"
    assert "font does not say" in str(document.unread[0])


def test_accents_join_only_the_letters_that_they_stand_over(read):
    content = "BT /F 10 Tf 40 700 Td [(Ag) -110 (\x88) 443 (encia Fran) -80 (\xb8) 413 (ca x^2 it\xb4s)] TJ ET"
    assert read(content).text == "Agência França x^2 it´s\n"


def test_a_scan_with_a_long_stamp_in_its_margin_is_named(read):
    document = read(picture(0, 0, 600, 800, "80ff" * 99) + typed("\n".join([SHOWN * 2] * 4), y=780))
    assert list(map(str, document.unread)) == ["next to no text on page 1, which may be a scan"]


def test_the_masks_fall_on_the_names_and_all_else_stays(paint):
    lines = "This line runs to the edge, and is broken at an inter-\nnational word. Then Odo Brant came."
    original = pdf(lines, "Mira Tolan stayed.")
    pages, unread = paint(original, "Odo Brant", "Mira")
    masks = [(slice(104, 113), slice(130, 173)), (slice(92, 101), slice(41, 59))]
    for painted, before, (rows, columns) in zip(pages, pixels(original), masks, strict=True):
        assert painted[rows, columns].max() < 30
        painted[rows.start - 4 : rows.stop + 4, columns.start - 4 : columns.stop + 4] = 255
        before[rows.start - 4 : rows.stop + 4, columns.start - 4 : columns.stop + 4] = 255
        assert np.corrcoef(coarse(painted), coarse(before))[0, 1] > 0.9
    assert unread == []


@pytest.mark.parametrize("page", ["", "/Rotate 90", "/Rotate 270/CropBox[20 300 500 750]"])
@pytest.mark.parametrize(
    "template",
    [
        typed("Signed by NAME today."),
        typed("Signed by NAME today.", x=0, y=0, style="0.7 0.7 -0.7 0.7 99 500 Tm"),
        SCAN + typed("Signed by NAME today.", style=INVISIBLE),
    ],
    ids=["level", "slanted", "scan"],
)
def test_no_pixel_depends_on_a_masked_name(paint, template, page):
    first, second = (paint(drawn_pdf(template.replace("NAME", name), page=page), name)[0] for name in ("1234", "5678"))
    assert (np.abs(first[0] - second[0]) > 128).sum() < 10
    assert (first[0] < 30).sum() > 200


def bars(widths):
    return "".join(f"{100 + 4 * place} 300 {width} 30 re f " for place, width in enumerate(widths))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (picture(99, 300, 99, 50, "00ffffff"), picture(99, 300, 99, 50, "ffffff00")),
        ("99 300 m 120 350 150 250 200 300 c S ", "99 320 m 130 250 170 350 200 310 c S "),
        (bars([1, 2, 3] * 5), bars([3, 1, 2] * 5)),
        ("99 300 3 3 re 105 303 3 3 re f ", "102 300 3 3 re 99 306 3 3 re f "),
        (SECRET + picture(30, 490, 99, 30, "ff"), typed("Bram", y=500) + picture(30, 490, 99, 30, "ff")),
        (
            picture(30, 690, 300, 30, "ff80ffff" * 9),
            picture(30, 690, 300, 30, "ffffff80" * 9),
        ),
    ],
    ids=["picture", "signature", "barcode", "squares", "covered", "behind"],
)
def test_no_pixel_depends_on_what_was_not_read(paint, one, other):
    (first,), unread = paint(drawn_pdf(one + typed(SHOWN)))
    (second,), _ = paint(drawn_pdf(other + typed(SHOWN)))
    assert np.abs(first - second).max() < 30
    assert "the pictures and drawings on page 1" in unread


def test_a_scan_is_typed_again_from_its_ocr(paint):
    scans = (picture(0, 0, 600, 800, greys * 200) for greys in ("00ffff", "ff00ff"))
    first, second = (paint(drawn_pdf(scan + typed(SHOWN, style=INVISIBLE)))[0][0] for scan in scans)
    assert (first == second).all()
    assert first[90:103, 40:260].min() < 128


def test_rules_and_white_text_on_a_box_stay(paint):
    (page,), unread = paint(drawn_pdf("40 400 m 300 400 l S 30 690 300 30 re f " + typed(SHOWN, style="1 g")))
    assert page[398:402, 50:290].min(axis=0).max() < 200
    assert page[82:88, 35:325].max() < 30
    assert page[92:101, 40:260].max() > 200
    assert unread == []


def test_a_copy_holds_nothing_but_pictures(write):
    content = drawn_pdf(
        typed(SHOWN),
        page="/Annots[<</Subtype/Text/Rect[0 0 9 9]/Contents(Brant)>>]",
        catalog="/Names<</EmbeddedFiles<</Names[(Brant) 5 0 R]>>>>",
        objects=["<</Author(Brant)>>", "<</Type/Filespec/F(Brant)>>"],
        trailer="/Info 4 0 R",
    )
    path = write(content, "a.pdf")
    texts = []
    copy, unread = painted_pdf(path, lambda text: texts.append(text) or [])
    assert texts == [read_document(path).text]
    assert list(map(str, unread)) == ["the sticky notes on page 1", "the embedded files"]
    (page,) = pypdfium2.PdfDocument(copy)
    assert [each.type for each in page.get_objects()] == [pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]
    assert page.get_size() == (600, 800)
    assert b"Brant" not in copy and b"/Annots" not in copy


def test_a_scan_without_ocr_is_not_painted(paint):
    with pytest.raises(DataError, match=r"a\.pdf: it holds no text"):
        paint(drawn_pdf(SCAN))
