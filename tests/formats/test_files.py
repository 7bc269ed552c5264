import bz2
import gzip
import lzma

import pytest

from seqvat import ConfigError, DataError, DatasetReader
from seqvat.common.schema import check
from seqvat.formats.files import lines_or_errors, read_lines, read_text

RUSSIAN = "Москва\tB-LOC\nстолица\tO\nРоссии\tB-LOC\n"


def lines(path):
    return [line for _, line in read_lines(path)]


@pytest.mark.parametrize("name", ["data", "data.gz"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, lzma.compress, lambda content: bz2.compress(content, 1)])
def test_compression_is_known_by_content_and_not_by_name(write, compress, name):
    assert lines(write(compress("é\nb\n".encode()), name)) == ["é", "b"]


def test_the_first_accent_of_a_western_file_may_come_late(write):
    assert lines(write(b"plain\n" * 100_000 + "“é” €\n".encode("cp1252")))[-1] == "“é” €"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (RUSSIAN, "cp1251"),
        ("Москва\n", "cp1251"),
        ("東京\tB-LOC\nに\tO\n行きます\tO\n", "shift_jis"),
        ("北京\tB-LOC\n是\tO\n中国\tB-LOC\n的\tO\n首都\tO\n", "gbk"),
        ("España B-LOC\nganó O\n¿ O\ncuándo O\n? O\n", "latin-1"),
        ("België N B-LOC\nis V O\néén Num O\n", "latin-1"),
        ("Łódź jest dużym miastem w środkowej Polsce.\n", "cp1250"),
        ("Zoë is naïve\n", "cp1252"),
        ("þýðing hääyö\n", "cp1252"),
    ],
)
def test_an_encoding_is_detected_and_named(write, caplog, text, encoding):
    assert lines(write(text.encode(encoding))) == text.splitlines()
    assert "data.txt: not UTF-8, so read as" in caplog.text


def test_a_named_encoding_is_used_without_a_word(write, caplog):
    (sentence,) = check({"encoding": "cp866"}, DatasetReader).build().read(write(RUSSIAN.encode("cp866")))
    assert sentence.words == ["Москва", "столица", "России"]
    assert not caplog.text
    with pytest.raises(ConfigError, match="encoding: Python knows no encoding called 'klingon'"):
        check({"encoding": "klingon"}, DatasetReader).build()


def test_reading_goes_on_after_each_kind_of_bad_line(write):
    path = write(b"first one\nn\0l\n" + b"x" * 45 + b"\r\n\xcc\xee\xf1\xea\xe2\xe0\n" + b"y" * 10 + b"\r\nlast")
    found = lines_or_errors(path, max_length=10, encoding="utf-8", is_prose=True)
    assert [str(line).removeprefix(path)[:15] for _, line in found] == [
        *("first one", ":2: this is bin", ":3: the line is", ":4: binary data", "y" * 10, "last")
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a\rb\nc\n", ["a\rb", "c"]),
        ("a\rb\r\n", ["a\rb"]),
        ("a\rb\rc", ["a", "b", "c"]),
    ],
)
def test_a_lone_carriage_return_ends_a_line_of_prose_only_in_a_file_with_no_line_feed(
    write, content, expected, encoding
):
    assert [line for _, line in lines_or_errors(write(content.encode(encoding)), is_prose=True)] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_whole_text_keeps_its_characters(write, encoding):
    text = "Zoë said\r\n\r\nhello\rthere \n" + "and so on " * 110_000
    assert read_text(write(text.encode(encoding))) == text


def test_a_bad_line_of_raw_text_stops_the_reading_or_is_counted(write, caplog):
    path = write("boil eggs\nn\0l\nfry  ham\n\0\n")
    with pytest.raises(DataError, match=r"data\.txt:2: this is binary data.*on_error: 'skip'"):
        list(check("auto", DatasetReader).build().read_raw(path))
    _, last = check({"on_error": "skip"}, DatasetReader).build().read_raw(path)
    assert (last.words, last.source.text, last.source.offsets) == (["fry", "ham"], "fry  ham", [(0, 3), (5, 8)])
    assert "data.txt:2: bad record, skipped: this is binary data, not text (2 in all" in caplog.text
