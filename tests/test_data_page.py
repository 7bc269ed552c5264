"""The examples of docs/reference/data.md are read as that page says."""

import re

import pytest

from seqvat import FileSample
from seqvat.formats.readers import DatasetReader
from seqvat.formats.readers.base import surest_reader
from seqvat.testing import check_reader
from tests.paths import ROOT

PAGE = (ROOT / "docs/reference/data.md").read_text(encoding="utf-8")
FORMATS = re.findall(r"^\| .* \| `(\w+)` \| (.*) \|$", PAGE.partition("## Formats")[2].partition("\n## ")[0], re.M)

TO_OSLO = (["to", "Oslo"], ["O", "B-LOC"])
OTHER_SENTENCES = {"conllu": (["Oslo"], ["PROPN"]), "conll_srl": (["Ada", "left", "."], ["B-A0", "O", "O"])}


def write_binary_example(path):
    words, tags = TO_OSLO
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.table({"tokens": [words], "ner_tags": [tags]}), path)
    else:
        from spacy.tokens import Doc, DocBin
        from spacy.vocab import Vocab

        DocBin(docs=[Doc(Vocab(), words=words, ents=tags)]).to_disk(path)


def write_example(cell, folder):
    """Return the path of a cell's example. In the cell, a name in bold starts a file, and each code span is a line."""
    if cell.startswith("The path"):
        path = folder / cell.split("`")[1]
        write_binary_example(path)
        return path
    path = folder / "example"
    for part in cell.split("<br>"):
        if part.startswith("**"):
            path = folder / part.strip("*")
        else:
            with path.open("a", encoding="utf-8") as file:
                print(part.strip("`").replace("→", "\t").replace("\\|", "|"), file=file)
    return folder if cell.startswith("**") else path


@pytest.mark.parametrize(("reader", "cell"), FORMATS, ids=[reader for reader, _ in FORMATS])
def test_each_example_in_the_table_is_recognised_and_read(reader, cell, tmp_path):
    path = write_example(cell, tmp_path)
    assert surest_reader(FileSample(str(path))).registered_name() == reader
    sentences = check_reader("auto", path)
    assert sentences
    for sentence in sentences:
        assert (list(sentence.words), list(sentence.tags)) == OTHER_SENTENCES.get(reader, TO_OSLO)


def test_the_table_has_every_reader_of_labelled_files():
    built_in = {
        name for name in DatasetReader.list_available() if DatasetReader.by_name(name).__module__.startswith("seqvat.")
    }
    assert {reader for reader, _ in FORMATS} == built_in - {"auto", "memory", "text", "documents"}


def test_the_json_records_are_read_with_all_their_fields(write):
    records, roles, partial = (
        check_reader("auto", write(block)) for block in re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)
    )
    assert [list(each.tags) for each in records] == [["B-PER", "O", "B-LOC"], ["O", "O"]]
    assert records[0].labels == {"intent": "report"}
    assert list(roles[0].tags) == ["B-A0", "O", "B-A1"]
    assert roles[0].columns == {"predicate": ["_", "PRED", "_"]}
    assert set(partial[0].types) == {"PER", "ORG"}
