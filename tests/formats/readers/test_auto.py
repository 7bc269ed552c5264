from seqvat import DatasetReader, Sentence
from seqvat.common.schema import check
from seqvat.formats.reading import read_labelled


def test_auto_reads_a_plugins_format_and_leaves_others_to_their_readers(write, tmp_path, monkeypatch):
    monkeypatch.setattr(DatasetReader, "_implementations", dict(DatasetReader._implementations))

    @DatasetReader.register("shouts")
    class Shouts(DatasetReader):
        @classmethod
        def recognises(cls, sample):
            return sample.lines[:1] == ["SHOUTS O"]

        def read(self, path):
            yield Sentence(["HEY"], ["B-shout"])

    write("SHOUTS O\nthis B-x\n", "shards/a")
    write("plain O\ncolumns B-x\n", "shards/b")
    sentences = read_labelled(check("auto", DatasetReader).build(), str(tmp_path / "shards")).sentences
    assert [sentence.words for sentence in sentences] == [["HEY"], ["plain", "columns"]]
