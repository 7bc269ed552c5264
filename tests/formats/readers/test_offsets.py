"""A file's way of counting is worked out from its spans."""

import json
import re
import unicodedata

import pytest
from hypothesis import given, strategies as st

from seqvat import DataError
from seqvat.testing import check_reader
from tests.formats.readers.records import lines, read, stored

COUNT = {
    "characters": len,
    "utf16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda text: len(text.encode()),
    "crlf_once": lambda text: len(text.replace("\r\n", "\n")),
    "crlf_twice": lambda text: len(re.sub("\r?\n", "\r\n", text)),
    "composed": lambda text: len(unicodedata.normalize("NFC", text)),
    "words": lambda text: len(text.split()),
}
FILLERS = st.lists(st.sampled_from(["the ", "🍳 ", "Zoe\u0308 ", "naïve\r\n", "北京 ", "so\n"]), max_size=6).map(
    "".join
)
NAMES = ["Mira Tolan", "Ashby", "Port Elwick"]


def record(fillers, count, *, inclusive=False, quoted=False):
    text, spans = "", []
    for filler, name in zip(fillers, NAMES, strict=True):
        start, text = count(text + filler), text + filler + name
        spans.append(
            {"start": start, "end": count(text) - inclusive, "label": "x"} | ({"text": name} if quoted else {})
        )
        text += " went "
    return {"text": text, "spans": spans}


@pytest.mark.parametrize("unit", COUNT)
@given(fillers=st.tuples(FILLERS, FILLERS, FILLERS), inclusive=st.booleans(), quoted=st.booleans())
def test_quotes_or_the_options_give_the_true_spans(tmp_path_factory, unit, fillers, inclusive, quoted):
    path = tmp_path_factory.mktemp("offsets") / "data.jsonl"
    path.write_text(lines(written := record(fillers, COUNT[unit], inclusive=inclusive, quoted=quoted)))
    sentences, findings = read(
        path, **({} if quoted else {"type": "json", "offset_unit": unit, "inclusive_ends": inclusive})
    )
    assert (stored(sentences), findings) == ([f"x:{name}" for name in NAMES], "")
    assert sentences[0].source.text == written["text"]


@pytest.mark.parametrize("unit", COUNT)
@pytest.mark.parametrize("inclusive", [False, True])
def test_without_quotes_the_edges_of_words_decide(write, unit, inclusive):
    fillers = ["🍳 Zoe\u0308 ", "naïve\r\nso\n", "🍳 the\r\n"]
    written = record(fillers, COUNT[unit], inclusive=inclusive)
    written["text"] = written["text"].removesuffix(" went ")
    sentences, findings = read(write(lines(written)))
    assert stored(sentences) == [f"x:{name}" for name in NAMES]
    assert ("offsets recounted" in findings) == (unit != "characters" or inclusive)


def test_one_record_settles_the_unit_for_another(write):
    shown = {"text": "🍳 in Oslo now", "label": [[6, 10, "x"]]}
    hidden = {"text": "😀我在北京工作", "label": [[4, 6, "x"]]}
    assert stored(read(write(lines(shown, hidden)))[0]) == ["x:Oslo", "x:北京"]
    assert stored(read(write(lines(hidden)))[0]) == ["x:京工"]
    assert stored(read(write(lines(hidden | {"Comments": []})))[0]) == ["x:北京"]


@pytest.mark.parametrize(
    ("text", "spans", "expected"),
    [
        ("fry eggs in oil now", [[0, 3], [4, 7], [12, 15]], ["fry", "egg", "oil"]),
        ("200g and 5l and 3m", [[0, 3], [9, 10], [16, 17]], ["200", "5", "3"]),
        ("서울에 가고 부산에 간다", [[0, 2], [7, 9]], ["서울", "부산"]),
        ("Ankaradan İzmire Bursaya", [[0, 6], [10, 15], [17, 22]], ["Ankara", "İzmir", "Bursa"]),
        ("Anna Bob Cy Di " + "and so on " * 9, [[0, 5], [5, 9], [9, 10]], ["Anna", "Bob", "C"]),
    ],
)
def test_spans_that_are_meant_to_cut_words_stay(write, text, spans, expected):
    sentences, _ = read(write(lines({"text": text, "spans": [[*span, "x"] for span in spans]})))
    assert stored(sentences) == [f"x:{each}" for each in expected]


SLIPPED = [{"start": 6, "end": 11, "text": "Anna"}, {"start": 17, "end": 21, "text": "Rome"}]


@pytest.mark.parametrize(
    ("written", "advice", "options", "expected"),
    [
        (
            {"text": "the Annas or the Anna in Rome", "spans": [[5, 8, "x"], [18, 23, "x"]]},
            "offset_unit: 'characters'",
            {"offset_unit": "characters"},
            ["x:nna", "x:nna i"],
        ),
        (
            {"tokens": ["see", "New", "York", "now"], "spans": [[1, 2, "x"]]},
            "inclusive_ends",
            {"inclusive_ends": True},
            ["x:New York"],
        ),
        (
            {"text": "Hello, Anna lives outside Rome today", "spans": [[1, 1, "x"], [4, 4, "x"]]},
            "offset_unit: 'words'",
            {"offset_unit": "words"},
            ["x:Anna", "x:Rome"],
        ),
    ],
)
def test_where_nothing_decides_the_refusal_names_an_option_that_works(write, written, advice, options, expected):
    path = write(lines(written))
    with pytest.raises(DataError, match=re.escape(advice)):
        read(path)
    assert stored(read(path, type="json", **options)[0]) == expected


def test_quotes_place_the_spans_whose_offsets_have_slipped(write, caplog):
    path = write(json.dumps({"text": "Anna lives outside Rome", "spans": [span | {"label": "x"} for span in SLIPPED]}))
    assert check_reader("auto", path)[0].tags == ["B-x", "O", "O", "B-x"]
    assert "span moved" in caplog.text
