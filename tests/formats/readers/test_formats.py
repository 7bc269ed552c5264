import json
import random
import re

import pytest

from seqvat import DataError, DatasetReader
from seqvat.common.schema import check
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.reading import read_labelled, read_raw
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

FORMATS = sorted((FIXTURES / "formats").iterdir())
EXPECTED = [("Zoë Ng flew to Oslo .".split(), "B-per I-per O O B-loc O".split()), (["It", "rained"], ["O", "O"])]


def read(path, **options):
    return [(s.words, s.tags) for s in read_labelled(check(options, DatasetReader).build(), str(path)).sentences]


def spans(text, *entries):
    return json.dumps({"text": text, "spans": entries})


@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.name)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_format_is_recognised_from_its_content(write, path, encoding):
    assert read(write(path.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding), "nameless")) == EXPECTED


def test_conllu():
    assert read(FIXTURES / "treebank.conllu") == [
        (["Vamos", "nos", "#", "10 000"], ["VERB", "PRON", "SYM", "NUM"]),
        (["Sí"], ["INTJ"]),
    ]
    assert read(FIXTURES / "treebank.conllu", type="conllu", tag_column="xpos")[1] == (["Sí"], ["i"])


def test_a_filter_picks_partitions(caplog):
    path = FIXTURES / "formats/massive.jsonl"
    assert read(path, where={"partition": ["dev", "test"], "scenario": "weather"}) == EXPECTED[1:]
    with pytest.raises(DataError, match="no sentences"):
        read(path, where={"partition": "validation"})
    assert "partition: dev, train" in caplog.text


def test_a_span_inside_a_word(write, caplog):
    path = write(spans("add 200grams now", [4, 7, "n"]))
    assert read(path) == [(["add", "200", "grams", "now"], ["O", "B-n", "O", "O"])]
    assert "data.txt:1: misaligned span" in caplog.text
    assert read(path, type="json", misaligned="expand") == [(["add", "200grams", "now"], ["O", "B-n", "O"])]
    with pytest.raises(DataError, match="inside '200grams'"):
        read(path, type="json", misaligned="error")


def test_overlapping_spans(write, caplog):
    path = write(spans("Bank of Oslo", [8, 12, "loc"], [0, 12, "org"], [0, 4, "x"]))
    assert read(path)[0][1] == ["B-org", "I-org", "I-org"]
    assert read(path, type="json", overlaps="shortest")[0][1] == ["B-x", "O", "B-loc"]
    assert "overlapping span: org 'Bank of Oslo' overlaps another span; the shortest is kept" in caplog.text


def test_offsets_beside_emoji_accents_and_text_without_spaces(write):
    assert read(write(spans("🍳 cafe\u0301 in Oslo", [11, 15, "loc"]))) == [
        (["🍳", "café", "in", "Oslo"], ["O", "O", "O", "B-loc"])
    ]
    in_utf16_units = {"start": 5, "end": 9, "text": "Oslo", "label": "loc"}
    assert read(write(spans("🍳🍳 Oslo is", in_utf16_units)))[0][1] == ["O", "O", "B-loc", "O"]
    assert read(write(spans("我在北京", [2, 4, "loc"]))) == [(list("我在北京"), ["O", "O", "B-loc", "I-loc"])]


def test_the_offsets_win_over_a_spans_quoted_text(write, caplog):
    assert read(write(spans("two eggs", {"start": 4, "end": 8, "type": "food", "entity": "egg"})))[0][1] == [
        "O",
        "B-food",
    ]
    assert "span text differs" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"words": ["a"], "tags": ["O"]}\n{"words": ["a"], "tags": ["O"\n', "data.txt:2: not valid JSON"),
        (
            '[\n{"words": ["a"], "tags": ["O"]},\n{"words": ["a", "b"], "tags": ["O"]}]',
            "data.txt, item:2: 2 words but 1 tags",
        ),
        ('[{"words": ["a"], "tags": ["O"]},', "data.txt:1: not valid JSON"),
        ('{"tokens": ["a"], "ner_tags": [0]}', "dataset_reader.tag_names"),
        ('{"tokens": ["a"], "x": ["O"], "y": ["O"]}', "the tags could be in 'x' or 'y'; set dataset_reader.tags_field"),
        ('{"text": "a b"}', "no tags found"),
        (spans("abc", [1, 9, "x"]), "data.txt:1: the span x 1-9 lies outside the text"),
        (spans("abc", [0, 1]), "expected a span with a start, an end and a label"),
        ('{"a": ' + "[" * 100_000, "data.txt:1: not valid JSON: nested too deeply"),
        ("nlu:\n- " + "[" * 5_000, "not valid YAML: nested too deeply"),
        ('nlu:\n- intent: a\n  examples: |\n    - ok\n    - [b]{"role": 1}\n', 'data.txt:5: expected {"entity"'),
        ("wake me at [time : five] ok\nand at [time : six\n", "data.txt:2: unfinished or nested markup"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"PAR1\x15 and nothing more", "cannot read this Parquet file"),
        (b"\x78\x9c and nothing more", "not a spaCy DocBin"),
    ],
    ids=range(15),
)
def test_a_bad_file_gives_one_message(write, content, message):
    with pytest.raises(DataError, match=re.escape(message)):
        read(write(content))


def test_numbered_tags_take_their_names_from_the_config(write):
    assert read(write('{"tokens": ["a", "b"], "ner_tags": [1, 0]}'), type="json", tag_names=["O", "B-x"])[0][1] == [
        "B-x",
        "O",
    ]


def test_hugging_face_data_sets_in_every_local_form(tmp_path):
    import datasets

    names = ["O", "B-per", "I-per", "B-loc"]
    features = datasets.Features(
        tokens=datasets.List(datasets.Value("string")), ner_tags=datasets.List(datasets.ClassLabel(names=names))
    )
    columns = {
        "tokens": [words for words, _ in EXPECTED],
        "ner_tags": [list(map(names.index, tags)) for _, tags in EXPECTED],
    }
    data = datasets.Dataset.from_dict(columns, features)
    datasets.DatasetDict(train=data, test=data.select([1])).save_to_disk(tmp_path / "saved")
    data.to_parquet(tmp_path / "repo/data/train-00000-of-00001.parquet")

    for path in (
        "saved#train",
        "saved/train",
        "saved/train/*.arrow",
        "repo/data/train-00000-of-00001.parquet",
        "repo/data",
        "repo#train",
    ):
        assert read(tmp_path / path) == EXPECTED
    assert read(tmp_path / "saved", type="datasets", split="test") == EXPECTED[1:]
    assert [s.words for s in read_raw(check("auto", DatasetReader).build(), str(tmp_path / "saved#test"))] == [
        ["It", "rained"]
    ]
    with pytest.raises(DataError, match="revision do not apply"):
        read(tmp_path / "saved#test", type="datasets", revision="main")
    with pytest.raises(DataError, match="name a split"):
        read(tmp_path / "saved")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("play jazz\n\nstop it\n", ["play jazz", "stop it"]),
        ("[laughs] so, yes\n{not json} at all\n", ["[laughs] so, yes", "{not json} at all"]),
        ("yes, I do\nno, I don't\n", ["yes, I do", "no, I don't"]),
        ("a\tO\nb\tB-x\n\nc\tO\n", ["a b", "c"]),
        ('{"text": "a b"}\n{"text": "c"}\n', ["a b", "c"]),
        ('id,text\n1,"a, b"\n2,c d\n', ["a, b", "c d"]),
    ],
)
def test_raw_text_in_any_format(write, content, expected):
    reader = check("auto", DatasetReader).build(tokenizer=Tokenizer("whitespace"))
    assert [" ".join(sentence.words) for sentence in read_raw(reader, write(content))] == expected


@pytest.mark.parametrize(
    "path", [*FORMATS, FIXTURES / "treebank.conllu", FIXTURES / "semantic_roles.conll"], ids=lambda path: path.name
)
def test_mangled_input_gives_sentences_or_a_data_error(write, path):
    chance, original = random.Random(path.name), path.read_bytes()[:900]
    scraps = [
        b"",
        b"\n",
        b"\t",
        b" ",
        b",",
        b'"',
        b"[",
        b"]",
        b"{",
        b"}",
        b":",
        b"-1",
        b"null",
        b"[]",
        b"{}",
        b"1e99",
        b"\xff",
        b'"x"',
    ]
    for _ in range(150):
        content = original
        for _ in range(chance.randint(1, 3)):
            token = chance.choice(list(re.finditer(rb'"[^"\n]*"|\[[^\[\]]*\]|\w+|.', content, re.DOTALL)))
            content = content[: token.start()] + chance.choice(scraps) + content[token.end() :]
        try:
            sentences = read(write(content))
        except DataError as error:
            assert "data.txt" in str(error) and "\n" not in str(error), content
        else:
            assert all(len(words) == len(tags) for words, tags in sentences), content


@pytest.mark.parametrize(("text", "start"), [("🍳 in Oslo now", 6), ("🍳 in Oslo", 6), ("Zoe\u0308 in Oslo now", 7)])
def test_offsets_in_other_units_are_recounted_when_only_they_fit(write, caplog, text, start):
    words, tags = read(write(spans(text, [start, start + 4, "loc"])))[0]
    assert (words[2], tags[:3]) == ("Oslo", ["O", "O", "B-loc"])
    assert "offsets recounted" in caplog.text


def test_a_list_cell_with_an_unclosed_string_is_refused(write):
    with pytest.raises(DataError, match="no tags found"):
        read(write("text,x\na b,['a' 'b" + "\\' " * 100_001 + "]\nc d,[]\n"))


def test_raw_text_is_the_fullest_column_of_sentences_whatever_its_heading(write):
    def texts(content):
        reader = check("auto", DatasetReader).build()
        return [" ".join(each.words) for each in read_raw(reader, write(content, "a.csv"))]

    table = 'Opened,Body\n1 May 2024,\n2 May 2024,"boil the\neggs"\n3 May 2024,fry some rice\n'
    assert list(filter(None, texts(table))) == ["boil the eggs", "fry some rice"]
    emails = "Subject,Body\nabout the eggs,boil the eggs for me\nabout some rice,fry some rice for me\n"
    assert texts(emails) == ["boil the eggs for me", "fry some rice for me"]
    assert texts("yes,please\nboil the eggs\nfry some rice\nok,do it\n")[:2] == ["yes , please", "boil the eggs"]
