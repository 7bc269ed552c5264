"""brat, PubTator, WebAnno, CoNLL-U, tagged words and paired tags."""

import re
import tempfile
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from seqvat import DataError, DatasetReader
from seqvat.common.schema import check
from seqvat.data.spans import Span, from_spans
from seqvat.data.tokenizers import Tokenizer
from seqvat.formats.reading import read_labelled, read_raw

pytestmark = pytest.mark.slow


def reader(**options):
    return check(options, DatasetReader).build(tokenizer=Tokenizer("whitespace"))


def read(path, **options):
    return read_labelled(reader(**options), str(path)).sentences


def spans(path, **options):
    return [
        (label, s.source.text[start:end]) for s in read(path, **options) for start, end, label in s.source.spans or ()
    ]


def tagged(path, **options):
    return " ".join(f"{w}/{t}" for s in read(path, **options) for w, t in zip(s.words, s.tags, strict=True))


# Each format, written from words and the spans over them.


def places(words, width=len):
    ends = accumulate(width(word) + 1 for word in words)
    return [(end - width(word) - 1, end - 1) for word, end in zip(words, ends, strict=True)]


def mentions(words, spans):
    at = places(words)
    return [(at[start][0], at[end - 1][1], " ".join(words[start:end]), label) for start, end, label in spans]


def as_brat(words, spans):
    lines = (f"T{n}\t{label} {a} {b}\t{quote}\n" for n, (a, b, quote, label) in enumerate(mentions(words, spans), 1))
    return {"a.ann": "".join(lines), "a.txt": " ".join(words)}


def as_pubtator(words, spans):
    lines = (f"7\t{a}\t{b}\t{quote}\t{label}\tD1\n" for a, b, quote, label in mentions(words, spans))
    return {"a": f"7|t|{words[0]}\n7|a|{' '.join(words[1:])}\n" + "".join(lines)}


def as_webanno(words, spans):
    def escaped(text):
        return re.sub(r"[\\\[\]|_;*]|->", r"\\\g<0>", text)

    lines = ["#FORMAT=WebAnno TSV 3.3", "#T_SP=x.NamedEntity|value", "", "", "#Text=" + escaped(" ".join(words))]
    for t, (a, b) in enumerate(places(words, lambda word: len(word.encode("utf-16-le")) // 2)):
        cell = "|".join(f"{escaped(s.label)}[{n}]" for n, s in enumerate(spans, 1) if s.start <= t < s.end)
        lines.append(f"1-{t + 1}\t{a}-{b}\t{escaped(words[t])}\t{cell or '_'}\t")
    return {"a": "\n".join(lines)}


def as_conllu_plus(words, spans):
    rows = (f"{word}\tX\t{tag}\n" for word, tag in zip(words, from_spans(spans, len(words)), strict=True))
    return {"a": "# global.columns = FORM UPOS CONLL:NER\n" + "".join(rows)}


def as_misc(words, spans):
    marks = [""] * len(words)
    for n, (start, end, label) in enumerate(spans):
        marks[start] += f"(e{n}-{label}"
        marks[end - 1] += ")" if end - start == 1 else f"e{n})"
    cells = (f"Entity={mark}" if mark else "_" for mark in marks)
    rows = (
        f"{t}\t{word}\t" + "_\t" * 7 + f"{cell}\n" for t, (word, cell) in enumerate(zip(words, cells, strict=True), 1)
    )
    return {"a": "# global.Entity = eid-etype\n" + "".join(rows)}


def as_parseme(words, spans):
    cells = ["*"] * len(words)
    for n, (start, end, label) in enumerate(spans, 1):
        cells[start:end] = [f"{n}:{label}", *[str(n)] * (end - start - 1)]
    return {"a": "# global.columns = FORM PARSEME:MWE\n" + "\n".join(map("\t".join, zip(words, cells, strict=True)))}


def joined_by(middle):
    return lambda words, spans: {
        "a": " ".join(map(middle.join, zip(words, from_spans(spans, len(words)), strict=True)))
    }


def between(opening, closing):
    def write(words, spans):
        words = list(words)
        for start, end, label in spans:
            words[start] = opening.format(label) + words[start]
            words[end - 1] += closing.format(label)
        return {"a": " ".join(words)}

    return write


WRITERS = {
    "brat": as_brat,
    "pubtator": as_pubtator,
    "webanno": as_webanno,
    "conllu plus": as_conllu_plus,
    "misc": as_misc,
    "parseme": as_parseme,
    "pipes": joined_by("|X|"),
    "slashes": joined_by("/"),
    "angles": between("<{}>", "</{}>"),
    "brackets": between("[{}]", "[/{}]"),
    "muc": between('<ENAMEX TYPE="{}">', "</ENAMEX>"),
    "opennlp": between("<START:{}> ", " <END>"),
}
WORD = st.sampled_from(["Anna", "é", "😀", "1/2", "|", "_", "*", "\\", "->", "#a", "<", "[1]", "<unk>", "&", '"', "O"])
PHRASES = st.lists(st.tuples(st.lists(WORD, min_size=1, max_size=3), st.sampled_from(["", "PER", "a_b"])), max_size=5)


def files_of(kind, phrases):
    words, spans = [], []
    for phrase, label in [(["so", "it", "is"], ""), (["Oslo"], "LOC"), *phrases]:
        spans += [Span(len(words), len(words) + len(phrase), label)] if label else []
        words += phrase
    return WRITERS[kind](words, spans), words, from_spans(spans, len(words))


def read_files(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content.encode())
        return read(folder)


@pytest.mark.parametrize("kind", WRITERS)
@given(phrases=PHRASES, line_end=st.sampled_from(["\n", "\r\n"]))
def test_what_is_written_is_read(kind, phrases, line_end):
    files, words, tags = files_of(kind, phrases)
    (sentence,) = read_files({name: content.replace("\n", line_end) for name, content in files.items()})
    assert (sentence.words, sentence.tags) == (words, tags)


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=60)
@given(phrases=PHRASES, random=st.randoms(use_true_random=True))
def test_a_damaged_file_is_read_or_refused_with_a_message(kind, phrases, random):
    files, _, _ = files_of(kind, phrases)
    name = next(iter(files))
    for _ in range(3):
        place = random.randrange(len(files[name]) + 1)
        stray = random.choice(
            ["", "\t", "\n", " ", "|", "9", "-", ".1", ";", "[", "(", "</", "²", "\\", "#", "9" * 5000]
        )
        files[name] = files[name][:place] + stray + files[name][place + random.randrange(4) :]
    with suppress(DataError):
        assert all(len(sentence.tags) == len(sentence) for sentence in read_files(files))


NOTE = "Zoë 😀 left\r\nNew\r\nYork for Oslo and Bergen fjords"


def test_brat_joins_the_lines_of_a_span_and_reports_other_gaps(write, tmp_path, caplog):
    write(NOTE, "a.txt")
    lines = ["T1\tLOC 12 15;17 21\tNew York", "T2\tSEA 26 30;42 48\tOslo fjords", "R1\tNear Arg1:T1 Arg2:T2\t"]
    write("\r\n".join([*lines, "#1\tAnnotatorNotes T1\tsure", "*\tEquiv T1 T2", "A1\tNegated T1", ""]), "a.ann")
    write("[entities]", "annotation.conf"), write("Not yet labelled.", "b.txt")
    for path in ("", "a.txt", "a.ann", "a.*"):
        assert spans(tmp_path / path) == [("LOC", "New\r\nYork"), ("SEA", "Oslo"), ("SEA", "fjords")]
    assert "a.ann:2: discontinuous span" in caplog.text
    assert "b.txt: no .ann file" in caplog.text


@pytest.mark.parametrize(
    ("text", "ranges"),
    [
        (NOTE, "24 28"),
        (NOTE, "27 31"),
        (NOTE, "30 34"),
        (NOTE, "26 29"),
        (NOTE.replace("\r", ""), "26 30"),
        ("\ufeffOslo", "1 5"),
    ],
    ids=["CRLF as one", "UTF-16", "bytes", "inclusive", "LF as two", "byte-order mark"],
)
def test_the_quoted_text_settles_what_offsets_count(write, caplog, text, ranges):
    write(text, "a.txt")
    assert spans(write(f"T1\tLOC {ranges}\tOslo\n", "a.ann")) == [("LOC", "Oslo")]
    assert "offsets recounted" in caplog.text


def test_a_span_that_has_slipped_is_moved_to_its_quote(write, caplog):
    path = write("7|t|To Oslo  \n7|a|or Oslo, or Rome\n7\t3\t7\tOslo\tA\n7\t11\t15\tOslo\tB\n7\t20\t24\tRome\tC\n")
    assert read(path)[0].source.spans == [(3, 7, "A"), (13, 17, "B"), (22, 26, "C")]
    assert "data.txt:4: span moved" in caplog.text


def test_a_quote_that_runs_on_past_its_offsets_is_named_and_the_offsets_hold(write, caplog):
    write("Light of ca.\n25 lux", "a.txt")
    assert spans(write("T1\tAmount 9 12\tca.\n25 lux\n", "a.ann")) == [("Amount", "ca.")]
    assert "a.ann:2: span text differs" in caplog.text
    with pytest.raises(DataError, match=r"a\.ann:2: expected a line like"):
        read(write("T1\tAmount 9 12\tca.\n30 lux\n", "a.ann"))


def test_brat_refuses_labels_that_belong_to_another_text(write):
    write(NOTE, "a.txt")
    with pytest.raises(DataError, match=r"a\.ann:1: 'Rome' is quoted.*No span fits"):
        read(write("".join(f"T{n}\tLOC {n} {n + 4}\tRome\n" for n in range(3)), "a.ann"))


def test_pubtator_counts_every_article_in_one_way(write):
    shown, hidden = "7|t|é é Oslo\n7\t6\t10\tOslo\tLOC\n", "8|t|é a a a\n8\t5\t6\ta\tX\n8\t7\t8\ta\tX\n"
    assert [span.start for span in read(write(shown + hidden))[1].source.spans] == [4, 6]


def test_pubtator_keeps_ids_and_passes_over_relations(write):
    path = write("\n7|t|Aspirin | pain\n7|a|\n7\t0\t7\tAspirin\tDrug\n7\tCID\tD1\tD2\n8|t|None\n8|a|at all\n")
    assert [(s.source.id, s.source.text, s.tags[0]) for s in read(path)] == [
        ("7", "Aspirin | pain ", "B-Drug"),
        ("8", "None at all", "O"),
    ]


WEBANNO = """#FORMAT=WebAnno TSV 3.2
#T_SP=de.pos.POS|PosValue
#T_SP=webanno.custom.Frame|ROLE_webanno.custom.Frame:Roles_webanno.custom.Link|webanno.custom.Lu|kind
#T_SP=webanno.custom.Quote|
#T_SP=de.ner.NamedEntity|identifier|value
#T_RL=de.Dependency|DependencyType|BT_de.pos.POS


#Sentence.id=s1
#Text=😀Oslo-based Bank of
#Text=Oslo left
1-1 100-112 😀Oslo-based JJ _ _ _ _ _ _ _ _
1-1.1 102-106 Oslo _ _ _ _ _ Q585 LOC _ _
1-2 113-117 Bank NN _ _ _ *[3] *[1] ORG[1] _ _
1-3 118-120 of IN _ _ _ *[3] *[1] ORG[1] _ _
1-4 121-125 Oslo NN _ _ _ _ *[1]|Q585[2] ORG[1]|LOC[2] _ _
1-5 126-130 left VB who 1-2[1] motion _ _ _ root 1-5
"""


def test_webanno_reads_the_entities_and_names_the_other_layers(write, caplog):
    path = write("".join(line if line[0] == "#" else line.replace(" ", "\t") for line in WEBANNO.splitlines(True)))
    assert spans(path) == [("LOC", "Oslo"), ("ORG", "Bank of\nOslo"), ("LOC", "Oslo")]
    assert read(path)[0].source.id == "s1"
    assert "set the reader's layer: 'Frame.kind' (2 in all" in caplog.text
    assert spans(path, layer="Frame.kind") == [("motion", "left")]
    assert spans(path, layer="Quote") == [("Quote", "Bank of")]


def conllu(*rows, head=""):
    lines = (f"{id}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t{rest}\n" for id, word, rest in rows)
    return head + "".join(lines) + "\n"


def test_conllu_keeps_its_text_only_where_the_words_spell_it(write):
    plain = conllu((1, "Hola", "_"), (2, "!", "_"), head="# newdoc\n# sent_id = a\n# text = Hola!\n")
    fused = conllu(("1-2", "del", "_"), (1, "de", "_"), (2, "el", "_"), (3, "el", "_"), head="# text = del el\n")
    first, second, third = (sentence.source for sentence in read(write(plain + fused + plain)))
    assert (first.id, first.text, first.offsets) == ("a", "Hola!", [(0, 4), (4, 5)])
    assert (second.id, second.text, second.offsets) == (None, None, ())
    assert first.document == second.document != third.document


def test_entities_in_misc_may_leave_out_o(write):
    path = write(conllu((1, "to", "Translit=O"), (2, "New", "NE=B-LOC|SpaceAfter=No"), (3, "York", "NE=L-LOC")))
    assert tagged(path) == "to/X New/X York/X"
    assert tagged(path, tag_column="misc") == "to/O New/B-LOC York/I-LOC"


@pytest.mark.parametrize(
    ("head", "cells"),
    [
        ("", ["Mention=B-ORG", "Gloss=of|Mention=I-ORG", "Mention=I-ORG", "Mention=O|Gloss=I-see"]),
        ("", ["NER=ORG", "NER=ORG", "NER=ORG", "NER=O"]),
        ("", ["Entity=(ORG", "_", "Entity=ORG)", "_"]),
        ("# global.Entity = eid-etype-head\n", ["Entity=(e1-ORG-1", "_", "Entity=e1)", "Entity=(e2--1)"]),
    ],
    ids=["any key", "no prefixes", "brackets", "CorefUD"],
)
def test_each_way_to_write_entities_in_misc_is_named_and_read(write, caplog, head, cells):
    path = write(conllu(*zip(range(1, 5), ["Bank", "of", "Oslo", "fell"], cells, strict=True), head=head))
    assert tagged(path) == "Bank/X of/X Oslo/X fell/X"
    assert "tag_column: 'misc'" in caplog.text
    assert tagged(path, tag_column="misc") == "Bank/B-ORG of/I-ORG Oslo/I-ORG fell/O"


def test_brackets_in_misc_nest_and_coreference_alone_is_no_entity(write, caplog):
    rows = [(1, "Bank", "Entity=(1-org-new"), (2, "of", "_"), (3, "Oslo", "Entity=(2-place-new)1)|SpaceAfter=No")]
    (sentence,) = read(write(conllu(*rows, head="# global.Entity = GRP-etype-infstat\n")), tag_column="misc")
    assert (sentence.tags, sentence.inner_tags) == (["B-org", "I-org", "I-org"], [["O", "O", "B-place"]])
    read(write(conllu((1, "it", "Entity=(e1)"), head="# global.Entity = eid\n")))
    assert "labels ignored" not in caplog.text


def test_a_second_layer_in_misc_is_named_by_its_key(write, caplog):
    path = write(conllu((1, "to", "Fine=O|NE=O"), (2, "Oslo", "Fine=B-City|NE=B-LOC")))
    assert tagged(path, tag_column="misc") == "to/O Oslo/B-LOC"
    assert tagged(path, tag_column="misc.fine") == "to/O Oslo/B-City"
    read(path)
    assert "tag_column: 'misc' (2 in all" in caplog.text


def test_conllu_plus_reads_numbered_spans(write, caplog):
    head = "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n"
    cells = {"a": "1:VID", "b": "1", "c": "2:VPC", "d": "*", "e": "2", "f": "_"}
    path = write(conllu(*((n, word, f"_\t{cell}") for n, (word, cell) in enumerate(cells.items(), 1)), head=head))
    assert tagged(path) == "a/B-VID b/I-VID c/B-VPC d/O e/B-VPC f/None"
    assert "discontinuous span" in caplog.text
    assert tagged(path, tag_column="UPOS").startswith("a/X")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\tThe/DT 1\\/2/CD cup/NN ./.\n\n", "The/DT 1/2/CD cup/NN ./."),
        ("The_DT snake_case_NN ._.\n" + "A_DT b_NN " * 9, "The/DT snake_case/NN ./." + " A/DT b/NN" * 9),
        ("The/at jury/nn said/vbd ./.\n" * 5, " ".join(["The/at jury/nn said/vbd ./."] * 5)),
        ("in|O|IN Oslo|I-LOC|NNP\n", "in/O Oslo/B-LOC"),
        ("in|O|B-PP Oslo|I-LOC|B-NP\n", "in/O Oslo/B-LOC"),
        ("到/v [中央/n  电台/n]nt [/w 。/w\n" * 5, " ".join(["到/v 中央/n 电台/n [/w 。/w"] * 5)),
    ],
)
def test_tagged_words(write, content, expected):
    assert tagged(write(content)) == expected


def test_paired_tags_nest_and_leave_other_brackets_as_text(write):
    path = write('<doc id="1">\n<s>at <ORG>AT&amp;T <Home Town> Oslo </Home Town></ORG> [sic] <unk></s>\n</doc>\n')
    assert spans(path) == [("ORG", "AT&T  Oslo"), ("Home Town", "Oslo")]
    assert read(path)[0].words == ["at", "AT&T", "Oslo", "[sic]", "<unk>"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("at [TIME]noon[/TIME]\nsee [URL]x.org[/URL]\n", [("TIME", "noon"), ("URL", "x.org")]),
        ("at <time>noon</time> in <city>Oslo</city>\n", [("time", "noon"), ("city", "Oslo")]),
        ("<count>2</count> <food>eggs</food>\n", [("count", "2"), ("food", "eggs")]),
        ('a <category="Disease">cold</category> (p < 1)\n', [("Disease", "cold")]),
        ('<?xml version="1.0"?>\n<all>\n<text id="1">to <LOC>Oslo</LOC></text>\n</all>\n', [("LOC", "Oslo")]),
        ("<PER>Anna</PER>\nto <LOC>Oslo</LOC>\n", [("PER", "Anna"), ("LOC", "Oslo")]),
    ],
    ids=["HTML's names in capitals", "beside other names", "no other words", "NCBI", "wrappers", "a whole line"],
)
def test_paired_tags_as_corpora_have_them(write, content, expected):
    assert spans(write(content)) == expected


@pytest.mark.parametrize(
    ("whole", "broken", "expected"),
    [
        ("to <X>x</X>\n", "<X>a</X> to <X>b</Y> <Y>c</Y>\n", ["B-X", None, None, "B-Y"]),
        ("to/O x/B-X\n", "to/O New York/B-X\n", ["O", None, "B-X"]),
    ],
)
def test_the_odd_slip_in_a_large_file_leaves_tags_unknown_and_is_named(write, caplog, whole, broken, expected):
    assert read(write(whole * 60 + broken))[-1].tags == expected
    assert "data.txt:61: " in caplog.text
    with pytest.raises(DataError, match=r"data\.txt:61: "):
        read(write(whole * 60 + broken * 2))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("to <X>x</X>\nto <X>y\n", "data.txt:2: <X> is not closed"),
        ("to <X>x <Y>y</X> z</Y>\nto <X>x</X>", "data.txt:1: <Y> is not closed"),
        ("to [X]x[/X] y[/X]\n", "data.txt:1: [/X] closes nothing"),
        ("to/O Oslo/B-x\n" * 9 + "to/O Rome\n", "data.txt:10: expected word/tag, got 'Rome'"),
        ("7|t|Oslo\n8\t0\t4\tOslo\tLOC\n", "data.txt:2: expected a line of the article 7"),
        ("7|t|Oslo\n7\t0\tx\tOslo\tLOC\n", "data.txt:2: expected id, start, end"),
        ("#FORMAT=WebAnno TSV 3.3\n#T_SP=a.B|c|d\n\n1-1\t0-1\ta\t_\n", "data.txt:4: the header names 2 columns"),
        ("# global.columns = ID FORM X:NE\n1\ta\n", "data.txt:2: expected an id and 2 more columns"),
    ],
    ids=range(8),
)
def test_what_is_broken_is_refused_with_its_line(write, content, message):
    with pytest.raises(DataError, match=re.escape(message)):
        read(write(content))


@pytest.mark.parametrize(
    "content",
    [
        "<p>Some <b>bold</b> and <a href='x'>linked</a> text</p>\nat <time>noon</time> in <my-map>Oslo</my-map>\n",
        "[quote]so [b]true[/b][/quote] indeed\nsee [url]x.org[/url]\n",
        "<item>\n<name>Anna</name>\n<city>Oslo</city> <zip>1</zip>\n</item>\n",
        "the <unk> rose N %\n<s> so it goes </s>\n",
        "write <name>you</name> there\nand then\nsend it to us\nby post\n",
        "and/or he/she\nyes/no on/off\n",
        "TCP/IP\nAC/DC\nUS/UK\n",
        "12/05/2020 13/05/2020\n" * 20,
        "home|about us|contact\nnews|sport\n",
        "we ship TCP/IP and AC/DC parts\n",
    ],
)
def test_prose_and_html_keep_every_word(write, content):
    assert [s.words for s in read_raw(reader(), write(content))] == [line.split() for line in content.splitlines()]
