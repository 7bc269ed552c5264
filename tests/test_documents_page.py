import csv
import json
from pathlib import Path

import pytest

from seqvat.data.spans import to_spans
from seqvat.data.text import join_words
from seqvat.formats.readers import DatasetReader
from seqvat.formats.reading import read_labelled
from tests.paths import TEST, TRAIN
from tests.test_docs import blocks, follow

pytestmark = pytest.mark.slow

PAGE = "docs/guides/documents.md"


def as_documents(path):
    """The text and the spans of each run of ten sentences, set as paragraphs."""
    sentences = read_labelled(DatasetReader.by_name("auto")(), str(path)).sentences
    for first in range(0, len(sentences), 10):
        text, spans = "", []
        for sentence in sentences[first : first + 10]:
            line, offsets = join_words(sentence.words)
            spans += [
                (len(text) + offsets[a][0], len(text) + offsets[b - 1][1], x) for a, b, x in to_spans(sentence.tags)
            ]
            text += line + "\r\n\r\n"
        yield text, spans


def test_the_page_takes_a_folder_of_documents_to_a_table(cli, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [{"id": n, "text": text, "label": spans} for n, (text, spans) in enumerate(as_documents(TRAIN))]
    write("".join(json.dumps(record) + "\n" for record in records), "labelled.jsonl")
    write("ticket,body\nT-1,how do I boil eggs\n", "tickets.csv")
    gold = set()
    for number, (text, spans) in enumerate(as_documents(TEST)):
        write(text, f"contracts/2024/{number}.txt")
        gold |= {(f"2024/{number}.txt", label, text[start:end], str(start), str(end)) for start, end, label in spans}

    monkeypatch.setattr("tests.test_docs.blocks", lambda page: [each for each in blocks(page) if each[0] == "sh"])
    follow(PAGE, cli)

    with open("entities.csv", encoding="utf-8-sig", newline="") as file:
        found = {tuple(row[:5]) for row in list(csv.reader(file))[1:]}
    assert 2 * len(found & gold) / (len(found) + len(gold)) > 0.5
    assert Path("entities.html").read_text(encoding="utf-8").count("<mark") == len(found)
    assert len(Path("to_label.jsonl").read_text(encoding="utf-8").splitlines()) == 20
