import gzip
import re

import pytest

from seqvat import DataError, DatasetReader
from seqvat.common.schema import check
from seqvat.formats.reading import read_labelled

SENTENCES = [
    [("Zoë", "NNP", "B-per"), ("Ng", "NNP", "I-per"), ("said", "VBD", "O"), ('"', "``", "O"), ("hi", "UH", "O")],
    [("#", "SYM", "O"), ("1,000", "CD", "B-num"), (",", ",", "O"), ("in", "IN", "O"), ("Malmö", "NNP", "B-loc")],
    [("Oslo", "NNP", "B-loc"), ("is", "VBZ", "O"), ("cold", "JJ", "O"), (";", ":", "O")],
]
EXPECTED = [([w for w, _, _ in s], [t for _, _, t in s]) for s in SENTENCES]


def read(path, **options):
    reader = check({"type": "columns", **options} if options else "auto", DatasetReader).build()
    return [(s.words, s.tags) for s in read_labelled(reader, path).sentences]


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"' if set(cell) & set('",;') else cell


def lay_out(row, *, head="", between="\n"):
    def line(s, i, word, pos, tag):
        first = f"Sentence: {s}" if i == 1 else ""
        return (
            row.format(s=s, i=i, w=word, p=pos, t=tag, q=quoted(word), qp=quoted(pos), first=first, n=next(numbers))
            + "\n"
        )

    numbers = iter(range(99))
    blocks = ("".join(line(s, i, *token) for i, token in enumerate(tokens, 1)) for s, tokens in enumerate(SENTENCES, 1))
    return head + between.join(blocks)


TABS = lay_out("{w}\t{t}")
LAYOUTS = {
    "tabs": TABS,
    "spaces": lay_out("{w} {p} {t}"),
    "doubled spaces": lay_out(" {w}   {t} "),
    "tag first": lay_out("{t}\t{w}"),
    "tag in the middle": lay_out("{w}\t{t}\t{p}"),
    "word in the middle": lay_out("{p} {w} {t}"),
    "chunks beside entities": lay_out("{w} {p} I-NP {t}", head="-DOCSTART- -X- O O\n\n"),
    "DOCSTART as the only break": lay_out("{w} {t}", between="-DOCSTART- O\n"),
    "index": lay_out("{i}\t{w}\t{t}"),
    "index and no blank lines": lay_out("{i}\t{w}\t{t}", between=""),
    "padding columns": lay_out("{w} _ _ {t}", head="# id 42\tdomain=en\n"),
    "break holding a tab": lay_out("{w}\t{t}", head="\t\n", between="\t\n"),
    "trailing tabs": lay_out("{w}\t{t}\t\t"),
    "header": lay_out("{w}\t{t}", head="Token\tLabel\n"),
    "header in another language": lay_out("{w}\t{t}", head="Wort\tEtikett\n"),
    "title rows": lay_out("{q},{t}", head="My corpus,\nExported today,\n,\nword,tag\n", between=",\n"),
    "title and no header": lay_out("{w}\t{t}", head="My own corpus\n\n"),
    "semicolons": lay_out("{q};{t}", head="sep=;\nword;tag\n", between=";\n"),
    "unquoted CSV": lay_out("{w},{t}"),
    "spreadsheet TSV": lay_out("{q}\t{t}"),
    "sentence id on every row": lay_out("{s},{q},{t}", head="sentence_id,word,tag\n", between=""),
    "sentence id with no header": lay_out("s{s}\t{w}\t{t}", between=""),
    "sentence id on the first row": lay_out("{first},{q},{qp},{t}", head="Sentence #,Word,POS,Tag\n", between=""),
    "pandas index": lay_out("{n},{s},{q},{t}", head=",sent,token,ner\n", between=""),
    "comments": lay_out("{w}\t{t}", head="# text = a b\n", between="\n# a remark of mine\n"),
    "lower-case prefixes": TABS.replace("B-", "b-").replace("I-", "i-"),
    "CRLF": TABS.replace("\n", "\r\n"),
    "CR": TABS.replace("\n", "\r"),
    "no final newline": TABS.rstrip(),
    "decomposed accents": TABS.replace("ë", "e\u0308"),
    "gzip": gzip.compress(TABS.encode()),
    **{encoding: TABS.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_sentences(write, layout):
    assert read(write(LAYOUTS[layout])) == EXPECTED


@pytest.mark.parametrize("line", ["said\t\tO", "said O", "\tsaid\tO", "said\tO\tcheck this", "said\tVBD\tO"])
def test_a_stray_column_is_read_with_a_warning(write, caplog, line):
    assert read(write(TABS.replace("said\tO", line))) == EXPECTED
    assert "data.txt:3: stray column or separator" in caplog.text


def test_windows_1252_is_read_with_a_warning(write, caplog):
    assert read(write("a\tO\n“é”\tB-x\n".encode("cp1252")))[0][0] == ["a", "“é”"]
    assert "data.txt: not UTF-8" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TABS.replace("said\tO", "said"), "data.txt:3: this line has no tag"),
        (TABS.replace("Zoë\tB-per", "Zoë"), "data.txt:1: this line has no tag"),
        (LAYOUTS["spaces"].replace("said VBD O", "said VBD"), "data.txt:3: this line has no tag"),
        (LAYOUTS["spaces"].replace("Zoë NNP B-per", "Zoë NNP"), "data.txt:1: this line has no tag"),
        (LAYOUTS["chunks beside entities"].replace("VBD I-NP O", "VBD O"), "data.txt:5: this line has no tag"),
        (TABS.replace("said\tO", "said\tO\tB-per"), "data.txt:3: this line has 3 columns where others have 2"),
        (lay_out("{w} {t}").replace("Malmö", "New York"), "data.txt:11: this line has 3 columns"),
        (TABS.replace("Ng\tI-per", "Ng\tper"), "data.txt:2: the tag 'per' is not O, B-TYPE or I-TYPE"),
        (TABS.replace("Ng\t", "\t"), "data.txt:2: this line has no word"),
        (lay_out("{w}\t{t}\tB-other"), "dataset_reader: {type: 'columns', tag_column: 1}"),
        ("the\tDT\tDET\ndog\tNN\tNOUN\n", "the tags could be in column 1 (DT, NN) or 2 (DET, NOUN)"),
        ("text,topic\nboil two eggs,cook\nset a timer,timer\n", "no tags found"),
        ("boil two eggs\nset a timer now\nhello there my good friend\n", "data.txt:1: no tags found"),
        ("", "holds no sentences"),
        ("\n \n", "holds no sentences"),
        (b"\x00\x01\x02\x03\x04", "binary data"),
        (gzip.compress(TABS.encode(), mtime=0)[:-9], "the compressed data is damaged"),
        ("a\tO\n" * 10_001, "data.txt:1: the sentence passes the limit of 10,000 words"),
        ("a\tO\n" + "a" * 1_000_001 + "\tO\n", "data.txt:2: the line is longer than the limit"),
    ],
    ids=range(19),
)
def test_what_is_in_doubt_is_refused(write, content, message):
    with pytest.raises(DataError, match=re.escape(message)):
        read(write(content))


def test_options_override_the_guess(write):
    path = write(lay_out("{w}\t{p}\t{t}", head="a\tb\tc\n"))
    assert read(path, tag_column="b")[2] == (["Oslo", "is", "cold", ";"], ["NNP", "VBZ", "JJ", ":"])
    assert read(path, word_column=1, tag_column=-1, header=True)[2][0] == ["NNP", "VBZ", "JJ", ":"]


def test_tweets_keep_their_odd_words_and_tags(write):
    rows = [
        ("#yes", "#"),
        ("I", "O"),
        ("@you", "@"),
        (":\u00a0)", "E"),
        ("😀", "E"),
        ("x\ufeff", "G"),
        ("run", "V"),
        (",", ","),
    ]
    assert read(write("".join(f"{w}\t{t}\n" for w, t in rows))) == [tuple(map(list, zip(*rows, strict=True)))]


def test_classes_are_plain_tags_unless_spans_are_asked_for(write):
    path = write("\t\r\n1\u00a01/2\tQUANTITY\r\nred\tNAME\r\nonion\tNAME\r\n,\tO\r\n")
    assert read(path)[0][1] == ["QUANTITY", "NAME", "NAME", "O"]
    assert read(path, tags="classes") == [
        (["1\u00a01/2", "red", "onion", ","], ["B-QUANTITY", "B-NAME", "I-NAME", "O"])
    ]


def test_an_unknown_tag_is_not_o(write):
    assert read(write("a\t?\nb\tO\nc\tB-x\n"), unknown_tag="?")[0][1] == [None, "O", "B-x"]


def test_globs_and_folders_of_shards(write, tmp_path):
    for name in ("b", "a"):
        write(f"{name}\tB-x\n", f"shards/{name}.conll")
    write("About this data", "shards/README.md")
    assert (
        read(str(tmp_path / "shards")) == read(str(tmp_path / "shards/*.conll")) == [(["a"], ["B-x"]), (["b"], ["B-x"])]
    )


def test_parallel_files(write, tmp_path):
    write("play  some jazz \n\nstop\n", "seq.in")
    write("O O B-genre \n\nO \n", "seq.out")
    assert read(str(tmp_path)) == [(["play", "some", "jazz"], ["O", "O", "B-genre"]), (["stop"], ["O"])]
    write("O O B-genre\n", "seq.out")
    with pytest.raises(DataError, match=r"seq\.out:3: 0 tags for the 1 words"):
        read(str(tmp_path))


def test_comment_lines_draw_no_warning(write, caplog):
    assert read(write(lay_out("{w}\t{t}", head="# made by hand\n", between="\n# text: a remark\n"))) == EXPECTED
    assert "comment" not in caplog.text


def test_a_label_may_hold_a_space_but_a_note_or_a_link_is_no_part_of_it(write):
    rest = "is O\nhere O\nnow O\n"
    assert read(write("head B-Job Title\nbaker I-Job Title\n" + rest))[0][1][:2] == ["B-Job Title", "I-Job Title"]
    assert read(write("New B-loc Q60\nYork I-loc Q60\n" + rest))[0][1][:2] == ["B-loc", "I-loc"]
    assert read(write("New B-loc check\nYork I-loc\n" + rest))[0][1][:2] == ["B-loc", "I-loc"]


def test_a_second_layer_of_spans_is_not_ignored_in_silence(write, caplog):
    read(write("word\tner\tinner\nOslo\tB-org\tB-loc\nCity\tI-org\tO\n"))
    assert "labels ignored: to read column 2 (inner), set tag_column: 2" in caplog.text


def test_no_column_is_suggested_for_the_tags_unless_it_looks_like_tags(write):
    with pytest.raises(DataError, match="no column looks like tags"):
        read(write("dogs\tdog\thund\nran\trun\tlief\ncats\tcat\tkatze\n"))


def test_document_markers_group_the_sentences_of_each_file(write, tmp_path):
    for name in ("a", "b"):
        write("x B-x\n\n-DOCSTART- O\n\na O\n\nb O\n\n# newdoc id = 1\nc O\n", f"shards/{name}")
    found = [s.source.document for s in check("auto", DatasetReader).build().read(str(tmp_path / "shards"))]
    assert [document and found.index(document) for document in found] == [None, 1, 1, 3, None, 5, 5, 7]


def test_a_workbook_with_one_word_a_row(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["sentence", "word", "tag"])
    for number, sentence in enumerate(SENTENCES):
        for word, _, tag in sentence:
            book.active.append([number, word, tag])
    book.save(tmp_path / "data.xlsx")
    assert read(str(tmp_path / "data.xlsx")) == EXPECTED
