"""Files that are too small for statistics, or that look like another format."""

import json
import re

import pytest

from seqvat import DataError, DatasetReader
from seqvat.common.schema import check
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.reading import read_labelled, read_raw

JAZZ = "play/O jazz/B-x | stop/O"
SPAN = {"start": 5, "end": 9, "text": "jazz"}


def reader():
    return check("auto", DatasetReader).build(tokenizer=Tokenizer("whitespace"))


def read(path):
    sentences = read_labelled(reader(), path).sentences
    return " | ".join(" ".join(f"{w}/{t}" for w, t in zip(s.words, s.tags, strict=True)) for s in sentences)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def task(data, value):
    return json.dumps([{"data": data, "annotations": [{"result": [{"value": value}]}]}])


LABELLED = {
    "words that parse as tags": ("I\tPRP\nO\tUH\nrun\tVB\n", "I/PRP O/UH run/VB"),
    "words that parse as typed tags": ("e-mail\tO\nI\tO\nu-turn\tB-x\n", "e-mail/O I/O u-turn/B-x"),
    "lower-case plain tags": ("the det\ndog noun\n\na det\ncat noun\n", "the/det dog/noun | a/det cat/noun"),
    "DOCSTART inside a word": ("a O\nx-DOCSTART-y B-x\n", "a/O x-DOCSTART-y/B-x"),
    "ids of short sentences": ("id,word,tag\n1,go,O\n2,play,O\n2,jazz,B-x\n3,stop,O\n", f"go/O | {JAZZ}"),
    "ids that are names": ("p\tplay\tO\np\tjazz\tB-x\nq\tgo\tO\nq\ton\tO\n", "play/O jazz/B-x | go/O on/O"),
    "ids that start again": ("7 a O\n7 b O\n8 c B-x\n8 d O\n7 e O\n7 f O\n", "a/O b/O | c/B-x d/O | e/O f/O"),
    "an index after one word": ("1 a O\n\n1 b O\n2 c B-x\n3 d O\n", "a/O | b/O c/B-x d/O"),
    "a marker is no counter": ("a 0 O\nb 1 O\nc 0 B-x\nd 1 O\n", "a/O b/O c/B-x d/O"),
    "a column of notes": ("word,tag,note\nplay,O,ok\njazz,B-x,check\n,,\nstop,O,\n", JAZZ),
    "R's write.table": ('"word" "tag"\n"1" "play" "O"\n"2" "jazz" "B-x"\n', "play/O jazz/B-x"),
    "joined files": ("\ufeffplay\tO\njazz\tB-x\n\n\ufeffstop\tO\n", JAZZ),
    "no-break spaces around": ("play\tO\njazz\tB-x\u00a0\n\u00a0\nstop\tO\n", JAZZ),
    "suffixed tags": ("to\tO\nNew\tloc-B\nYork\tloc-I\n", "to/O New/B-loc York/I-loc"),
    "a table with no header": ("play jazz\tO B-x\nstop\tO\n", JAZZ),
    "one word in its first row": ("stop\tO\nplay jazz\tO B-x\n", "stop/O | play/O jazz/B-x"),
    "its tags first": ("O B-x\tplay jazz\nO\tstop\n", JAZZ),
    "an intent beside": ("play jazz\tO B-x\tmusic\nstop\tO\thalt\n", JAZZ),
    "its tags plain": ("the dog\tDT NN\na cat\tDT NN\n", "the/DT dog/NN | a/DT cat/NN"),
    "a row of spaces": ("text\ttags\nplay jazz\tO B-x\n  \ngo on\tO O\n", "play/O jazz/B-x | go/O on/O"),
    "tags with commas": ('tokens,word_labels\nplay jazz,"O,B-x"\ngo on,"O,O"\n', "play/O jazz/B-x | go/O on/O"),
    "bare quotes in TSV": ('text\ttags\n"a b\tO O\nc" d\tO B-x\n', '"a/O b/O | c"/O d/B-x'),
    "markup beside an intent": ("play [jazz](x)\tmusic\nstop\thalt\n", JAZZ),
    "markup with no spaces": ("play [x:jazz]\n[x : rock] [10:30]\n", "play/O jazz/B-x | rock/B-x [10:30]/O"),
    "markup with blank lines": ("[x : a] b\n\n[x : c] d\n", "a/B-x b/O | c/B-x d/O"),
    "a YAML alias": ("x: &e |\n  - [a](x)\nnlu:\n" + "- {intent: a, examples: *e}\n" * 3, "a/B-x"),
    "pandas by column": (
        lines({"tokens": {0: ["play", "jazz"], 1: ["stop"]}, "tags": {0: ["O", "B-x"], 1: ["O"]}}),
        JAZZ,
    ),
    "pandas split": (lines({"columns": ["tokens", "tags"], "data": [[["jazz"], ["B-x"]]]}), "jazz/B-x"),
    "lists by column": (lines({"tokens": [["play", "jazz"], ["stop"]], "tags": [["O", "B-x"], ["O"]]}), JAZZ),
    "words beside spans": (
        lines({"text": "ab-c", "tokens": ["ab", "-", "c"], "spans": [[0, 4, "x"]]}),
        "ab/B-x -/I-x c/I-x",
    ),
    "a rejected span": (
        lines({"text": "play jazz", "spans": [SPAN | {"label": "x", "answer": "reject"}]}),
        "play/O jazz/O",
    ),
    "Label Studio, two texts": (
        task({"text": "A title", "body": "play jazz"}, SPAN | {"labels": ["x"]}),
        "play/O jazz/B-x",
    ),
    "Label Studio, imported labels": (
        task({"text": "play jazz", "label": [[0, 4, "old"]]}, SPAN | {"labels": ["x"]}),
        "play/O jazz/B-x",
    ),
    "Label Studio, dates": (
        lines({"review": "play jazz", "ner": [SPAN | {"labels": ["x"]}], "created_at": "2020"}),
        "play/O jazz/B-x",
    ),
}


@pytest.mark.parametrize("name", LABELLED)
def test_labelled_files(write, name):
    content, expected = LABELLED[name]
    assert read(write(content)) == expected


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("a\tx\ntoken\tentity\nc\tx\n", "data.txt:1: taken for a title"),
        ("My corpus\ntext,tags\na b,O B-x\n", "data.txt:1: taken for a title"),
        ("John\t1\nran\t0\n", "numbers as tags"),
    ],
)
def test_a_guess_that_could_lose_data_is_reported(write, caplog, content, warning):
    read(write(content))
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\t0\nb\tB-x\nc\t0\nd\t0\n", "data.txt:1: the tag '0' is not O"),
        ('word,tag\n"a\nb",B-x\nc,O\nd,O\n', "data.txt:2: this line has no tag"),
        ("sentence_id,tag\n1,B-x\n1,O\n2,O\n2,O\n", "no column is left for the words"),
        ("text\ttags\n\tO B-x\n\tO O\n", "data.txt:2: 0 words but 2 tags"),
        ("tokens,tags\n['a' 'b'],[0 1]\n", "data.txt:2: the tags are numbers"),
        ("1\tA\ta\t_\tDT\t_\t0\troot\t_\t_\n", "every tag is unknown"),
        (lines({"text": "a", "spans": [[0, 1, "x"]]}, {"text": "b", "ents": [[0, 1, "x"]]}), "could be in"),
        (
            lines({"text": "a", "spans": [[0, 1, "x"]]}, {"text": "b", "span": [[0, 1, "x"]]}),
            "data.txt:2: the labels are in 'span'",
        ),
        (lines({"text": "play some jazz", "tokens": ["play", "some", "jazz"], "spans": [[2, 3, "x"]]}), "count words"),
        (lines({"text": "a " * 500_001, "spans": []}), "data.txt, item:1: the text is longer than the limit"),
    ],
    ids=range(10),
)
def test_what_would_be_misread_is_refused(write, content, message):
    with pytest.raises(DataError, match=re.escape(message)):
        read(write(content))


@pytest.mark.parametrize(
    "content",
    [
        "I am\nI do\nI see\n",
        "vitamin B\nplan B\n",
        "e-mail me\ne-mail bob\n",
        "tag the word\nplay some jazz\nstop it now\n",
        '"Hi", {he} said\n',
        "[[wiki]] link\nok\n",
        "what is\nnlu:\nok\n",
        "hello there\thi you\n\nhow are you\tfine thanks\n",
        "ARROWS fly\n",
        "PAR1 is a gene\n",
        "a fire [Photo: AP]\nit burned\nall night long\nyes\n",
    ],
)
def test_raw_text_that_resembles_a_format_keeps_every_word(write, content):
    expected = [line.split() for line in content.splitlines() if line]
    assert [sentence.words for sentence in read_raw(reader(), write(content))] == expected


@pytest.mark.parametrize(
    "content",
    ["play [x : jazz]\ngo on\n", "play VB\njazz NN\n\ngo VB\non RP\n", "id,query\n1,play jazz\n2,\n3,go on\n"],
)
def test_raw_text_loses_its_labels_and_empty_rows(write, content):
    assert [sentence.words for sentence in read_raw(reader(), write(content))] == [["play", "jazz"], ["go", "on"]]
