import textwrap

import pytest

from seqvat import DataError, DatasetReader
from seqvat.common.schema import check
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.files import documents

SENTENCES = [
    "This agreement is made between Mira Tolan and Norvale Mills of Port Elwick.",
    "Either party may end it by a letter, sent thirty days before.",
    "The law of Ashby applies.",
]
PARAGRAPH = " ".join(SENTENCES)
DOCUMENTS = {
    "wrapped": "LEASE\n\n" + "\n\n".join([textwrap.fill(PARAGRAPH, 60)] * 2) + "\n",
    "wrapped, with CRLF": "\r\n\r\n".join([textwrap.fill(PARAGRAPH, 30).replace("\n", "\r\n")] * 2),
    "one wrapped paragraph": textwrap.fill(PARAGRAPH * 3, 72),
    "a paragraph a line": f"Lease\n\n{PARAGRAPH}\n\n{PARAGRAPH}\n",
    "a title and an abstract": f"Lease\n{PARAGRAPH}\n",
    "one line": SENTENCES[0],
}
SHARDS = {
    "sentences": "\n".join(SENTENCES * 5),
    "sentences in groups": "\n\n".join(["\n".join(SENTENCES)] * 5),
    "commands": "play some jazz\nset a timer for the eggs in ten minutes from now\nstop\n" * 3,
    "commands in groups": "play some jazz\nset a timer\n\n" * 3,
    "reviews": f"{PARAGRAPH}\n" * 10,
}


def read_raw(path, **options):
    return list(check(options, DatasetReader).build(tokenizer=Tokenizer("whitespace")).read_raw(str(path)))


@pytest.mark.parametrize("pattern", ["", "*.txt"])
@pytest.mark.parametrize("kind", DOCUMENTS)
def test_each_file_of_a_folder_of_documents_is_one_record(write, tmp_path, kind, pattern):
    for name in ("b.txt", "a.txt"):
        write(DOCUMENTS[kind], name)
    records = read_raw(tmp_path / pattern)
    assert [(record.source.id, record.source.text) for record in records] == [
        (name, DOCUMENTS[kind]) for name in ("a.txt", "b.txt")
    ]
    assert [DOCUMENTS[kind][start:end] for start, end in records[0].source.offsets] == DOCUMENTS[kind].split()


@pytest.mark.parametrize("kind", SHARDS)
def test_shards_are_read_line_by_line(write, tmp_path, kind):
    for name in ("a.txt", "b.txt"):
        write(SHARDS[kind], name)
    assert [record.source.text for record in read_raw(tmp_path)] == [*filter(None, SHARDS[kind].split("\n"))] * 2


def test_labelled_shards_are_no_documents(write, tmp_path):
    write("the O\nferry O\nto O\nAshby B-loc\n\nleaves O\n. O\n", "a.txt")
    assert [record.words for record in read_raw(tmp_path)] == [["the", "ferry", "to", "Ashby"], ["leaves", "."]]


def test_ids_are_paths_below_the_folder(write, tmp_path, caplog):
    for name in ("2020/notice.txt", "2021/may/license-a.txt", "b.txt", "README.txt", ".git/c.txt", "2020/scan.pdf"):
        write(PARAGRAPH, name)
    ids = ["2020/notice.txt", "2021/may/license-a.txt", "b.txt"]
    assert [record.source.id for record in read_raw(tmp_path)] == ids
    assert "scan.pdf: not read: this PDF file is damaged" in caplog.text
    assert [id for id, _ in documents(f"{tmp_path}/20*/**/*.txt")] == ids[:2]


def test_a_bad_document_stops_the_reading_or_is_skipped(write, tmp_path):
    write(PARAGRAPH, "a.txt"), write("some text\0", "b.txt"), write(PARAGRAPH, "c.txt")
    with pytest.raises(DataError, match=r"b\.txt:1: this is binary data.*on_error"):
        read_raw(tmp_path)
    assert [record.source.id for record in read_raw(tmp_path, on_error="skip")] == ["a.txt", "c.txt"]
