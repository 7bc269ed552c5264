import base64
import binascii
import gzip
import random
import re

import pytest

from seqvat import redact_texts
from seqvat.redaction.decoding import decoded, encoded_runs

SENTENCE = b"Yesterday Mira Tolan signed the lease, and Odo Brant witnessed it in Ashby at noon."
NOISE = random.Random(0).randbytes(118)


def wrapped(text, width, between="\n"):
    return between.join(text[start : start + width] for start in range(0, len(text), width))


@pytest.mark.parametrize(
    "run",
    [
        *(base64.b64encode(name.encode()).decode() for name in ("Anna", "Tolan", "Jörg Müller", "mtolan:pw", "Иван")),
        base64.b64encode("Mira Tolan".encode("utf-16")).decode(),
        base64.urlsafe_b64encode(b'{"sub":"Mira Tolan"}').decode().rstrip("="),
        base64.b64encode(gzip.compress(SENTENCE, mtime=0)).decode(),
        wrapped(base64.b64encode(NOISE).decode(), 76, "\r\n"),
        wrapped(base64.b64encode(SENTENCE).decode(), 36, "\n> "),
        wrapped(base64.b64encode(SENTENCE).decode(), 54, "\\n"),
        base64.b32encode(b"Mira Tolan").decode(),
        base64.a85encode(SENTENCE, adobe=True).decode(),
        b"Tolan".hex(),
        b"Mira Tolan".hex(" "),
        NOISE.hex(),
        "=?utf-8?Q?Mira_Tolan?=",
        "".join(chr(0xE0000 + byte) for byte in b"Tolan"),
    ],
)
def test_an_encoded_run_is_left_out_whole(run):
    (copy,) = redact_texts("patterns", [f"It said:\n\n{run}\n\nRegards"])
    assert re.fullmatch(r"It said:\n\n\[ENCODED\]\n\nRegards", copy)


def test_a_uuencoded_file_is_left_out():
    lines = b"".join(binascii.b2a_uu(SENTENCE[start : start + 45]) for start in (0, 45)).decode()
    assert redact_texts("patterns", [f"begin 644 a.txt\n{lines}`\nend\n"]) == ["begin 644 a.txt\n[ENCODED]\nend\n"]


@pytest.mark.parametrize(
    "text",
    [
        "Donaudampfschifffahrtsgesellschaftskapitän McDonald iPhone15 JavaScript PowerPoint YouTube",
        "getElementsByTagNameNS AbstractSingletonProxyFactoryBean HTTPServerErrorHandler2 MAX_RETRY_COUNT_V2",
        "/usr/local/lib/python3/site-packages/numpy and/or 2024-03-01T10 550e8400-e29b-41d4-a716-446655440000",
        "10 20 30 40 50 60 70 80, 12345678, deadbeef, " + "-" * 80 + " " + "=" * 80 + " " + "_" * 80,
    ],
)
def test_ordinary_text_is_no_encoded_run(text):
    assert [text[start:end] for start, end in encoded_runs(text)] == []


def test_an_ordinary_value_is_no_escape():
    text = "id=41 name=ADA phone=2025550142 100% of AT&T"
    assert decoded(text).text == text


def test_each_decoded_character_knows_where_it_was_written():
    pieces = {"a": "a", "&amp;#252;": "ü", "b": "b", "\u200b": "", "\\ud83d\\ude00": "😀", "%C3%A9": "é", " ": " "}
    chance = random.Random(0)
    for _ in range(200):
        chosen = [each for piece in chance.choices(list(pieces), k=8) for each in (piece, ".")]
        view = decoded(text := "".join(chosen))
        sources = [text[slice(*view.in_original(place, place + 1))] for place in range(len(view.text))]
        assert list(zip(sources, view.text, strict=True)) == [
            (piece, pieces.get(piece, ".")) for piece in chosen if pieces.get(piece, ".")
        ]
