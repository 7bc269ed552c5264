"""The shapes of records, what they keep of their source, and the labels that they leave aside."""

import json

import openpyxl
import pytest
from hypothesis import given, settings, strategies as st

from seqvat import DataError, DatasetReader, load
from seqvat.common.schema import check
from seqvat.formats.reading import read_raw
from tests.formats.readers.records import lines, read, stored, tagged

TEXT, WORDS = "Anna saw New York", ["Anna", "saw", "New", "York"]
TAGS, EXPECTED = ["B-per", "O", "B-loc", "I-loc"], ["per:Anna", "loc:New York"]
SPANS = [(0, 4, "per"), (9, 17, "loc")]
BY_TYPE = {"per": ["Anna"], "loc": ["New York"], "org": []}
CHUNKS = [{"text": "Anna", "entity": "x", "slot_name": "per"}, {"text": " saw "}, {"text": "New York", "entity": "loc"}]


def each(make):
    return [make(start, end, label, TEXT[start:end]) for start, end, label in SPANS]


SHAPES = {
    "GLiNER": {"tokenized_text": WORDS, "ner": [[0, 0, "per"], [2, 3, "loc"]], "label": ["per", "loc"]},
    "SpERT": {
        "tokens": WORDS,
        "entities": [{"type": "per", "start": 0, "end": 1}, {"type": "loc", "start": 2, "end": 4}],
    },
    "DyGIE": {"doc_key": "a", "sentences": [WORDS[:2], WORDS[2:]], "ner": [[[0, 0, "per"]], [[2, 3, "loc"]]]},
    "Snips' benchmark": {"See": [{"data": CHUNKS}]},
    "Snips' data set": {
        "language": "en",
        "entities": {"x": {"data": []}},
        "intents": {"See": {"utterances": [{"data": CHUNKS}]}},
    },
    "CLUENER": {"text": TEXT, "label": {"per": {"Anna": [[0, 3]]}, "loc": {"New York": [[9, 16]]}}},
    "Dataturks": {
        "content": TEXT,
        "annotation": each(lambda s, e, x, t: {"label": [x], "points": [{"start": s, "end": e - 1, "text": t}]}),
        "extras": None,
    },
    "a pair": {"text": TEXT, "entities": each(lambda s, e, x, t: {"name": t, "span": [s, e], "type": x})},
    "a length": {"text": TEXT, "entities": each(lambda s, e, x, t: {"offset": s, "length": e - s, "category": x})},
    "other names": {
        "id": "1",
        "url": "x",
        "body": TEXT,
        "Found": each(lambda s, e, x, t: {"BeginOffset": s, "EndOffset": e, "Type": x, "Text": t}),
    },
    "by column": {"text": TEXT, "entities": {"start": [0, 9], "end": [4, 17], "label": ["per", "loc"]}},
    "strings by type": {"input": TEXT, "output": {"entities": BY_TYPE}},
    "an answer": {"instruction": "List them", "input": TEXT, "output": f"```json\n{json.dumps(BY_TYPE)}\n```"},
    "strings": {"text": TEXT, "entities": each(lambda s, e, x, t: {"entity": t.lower(), "types": [x]})},
    "strings in pairs": {"tokens": WORDS, "entities": each(lambda s, e, x, t: [t, x])},
    "labels first": {"text": TEXT, "entities": each(lambda s, e, x, t: [x, t])},
    "types by string": {"text": TEXT, "entities": {"Anna": "per", "New York": "loc"}},
    "named strings": {"text": TEXT, "entities": each(lambda s, e, x, t: {"entity_name": t, "entity_type": x})},
    "an answer in Python": {"input": TEXT, "output": repr(BY_TYPE)},
    "a chat": {"messages": [{"role": "user", "content": TEXT}, {"role": "assistant", "content": json.dumps(BY_TYPE)}]},
    "a label before offsets": {"text": TEXT, "entities": each(lambda s, e, x, t: [x, s, e])},
    "a quote after offsets": {"text": TEXT, "entities": each(lambda s, e, x, t: [s, e - 1, x, t])},
    "from 1": {"text": TEXT, "entities": each(lambda s, e, x, t: {"start": s + 1, "end": e, "type": x, "text": t})},
    "LightTag": {"content": TEXT, "annotations": each(lambda s, e, x, t: {"start": s, "end": e, "tag_name": x})},
    "paired tags": {"id": 1, "text": "<per>Anna</per> saw <loc>New York</loc>"},
    "a taxonomy": {"text": TEXT, "t": each(lambda s, e, x, t: {"start": s, "end": e, "taxonomy": [["thing", x]]})},
    "tags beside spans": {"text": TEXT, "words": WORDS, "tags": TAGS, "spans": SPANS},
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_spans(write, name):
    sentences, findings = read(write(lines(SHAPES[name])))
    assert (tagged(sentences), stored(sentences), findings) == (EXPECTED, EXPECTED, "")
    assert [sentences[0].source.text[start:end] for start, end in sentences[0].source.offsets] == WORDS


def test_a_python_list_is_read_and_never_run(write):
    listed = f"TRAIN_DATA = [\n    ({TEXT!r}, {{'entities': {SPANS}}}),  # one\n]\n"
    assert stored(read(write(listed))[0]) == EXPECTED
    with pytest.raises(DataError, match="expected one Python list"):
        read(write(listed.replace("0, 4", "0, len('Anna')")))


def test_a_number_may_be_an_entity_string(write):
    records = ({"text": "aged 34 in 1990", "entities": each} for each in ({"age": [34]}, [{"text": 1990, "type": "y"}]))
    assert stored(read(write(lines(*records)))[0]) == ["age:34", "y:1990"]


def test_the_odd_span_outside_its_text_does_not_cost_a_large_file(write):
    whole, broken = {"text": TEXT, "spans": SPANS}, {"text": "Anna", "spans": SPANS}
    sentences, findings = read(write(lines(*[whole] * 60, broken)))
    assert stored(sentences[-1:]) == ["per:Anna"]
    assert "data.txt:61: span passed over: the span loc 9-17 lies outside the text" in findings
    with pytest.raises(DataError, match="lies outside the text"):
        read(write(lines(whole, broken)))


SCRAPS = st.recursive(
    st.sampled_from([None, True, -1, 0, 3, 10**30, 1.5, "", " ", "x", "Anna", "[", "B-x", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["start", "end", "text", "label", "data", "entities", "span"]), inner, max_size=4
        )
    ),
    max_leaves=6,
)
TASK = {
    "data": {"a": TEXT, "b": "c"},
    "annotations": [{"result": [{"value": {"start": 0, "end": 4, "labels": ["x"]}}]}],
}


def damaged(value, data):
    if not value or not isinstance(value, dict | list | tuple) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(SCRAPS)
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = data.draw(st.sampled_from(list(copy) if isinstance(copy, dict) else range(len(copy))))
    copy[key] = damaged(copy[key], data)
    return copy


@settings(max_examples=400)
@given(st.sampled_from([*SHAPES.values(), TASK]), st.booleans(), st.data())
def test_a_damaged_record_gives_true_offsets_or_one_message(tmp_path_factory, shape, comes_first, data):
    path, records = tmp_path_factory.mktemp("shapes") / "data.jsonl", [shape, damaged(shape, data)]
    path.write_text(lines(*(records[::-1] if comes_first else records)))
    try:
        sentences, _ = read(path, type="json")
    except DataError as error:
        assert "data.jsonl" in str(error) and "\n" not in str(error)
        return
    for sentence in sentences:
        placed = [sentence.source.text[start:end].strip() for start, end in sentence.source.offsets]
        assert placed in ([], [word.strip() for word in sentence.words])


def test_entity_strings_match_whole_words_everywhere_and_the_rest_are_counted(write):
    text = "York or Yorkshire, New\nYork or York, Zoe\u0308 在北京住"
    entities = {"loc": ["York", "New York", "北京", "shire"], "per": ["Zoë"]}
    sentences, findings = read(write(lines({"text": text, "entities": entities})))
    assert stored(sentences) == ["loc:York", "loc:New\nYork", "loc:York", "per:Zoe\u0308", "loc:北京"]
    assert findings.count("\n") == 0 and "entity not found: loc 'shire'" in findings


def test_overlapping_spans_and_the_id_survive_beside_the_tags(write):
    text, spans = "Zoe\u0308 saw New York", [[0, 4, "per"], [9, 17, "loc"], [13, 17, "city"]]
    first, _ = read(write(lines({"id": "007", "text": text, "spans": spans})))
    again, findings = read(
        write(lines({"id": "007", "text": text, "words": first[0].words, "tags": TAGS, "spans": spans}))
    )
    assert (again, again[0].source, findings) == (first, first[0].source, "")
    assert (first[0].source.id, len(first[0].source.spans)) == ("007", 3)


def test_predictions_are_read_back(model, write):
    predictions = load(model).predict_batch(["Boil 2 eggs in salted water.", "", "Fry ham"], top_k=2)
    sentences, findings = read(write(lines(*predictions)))
    assert [(s.words, s.tags) for s in sentences] == [(each["words"], each["tags"]) for each in predictions]
    assert stored(sentences) == [f"{span['label']}:{span['text']}" for each in predictions for span in each["spans"]]
    assert stored(sentences) and not findings


@pytest.mark.parametrize(
    ("other", "option", "expected"),
    [
        ({"chunks": ["B-NP", "O", "B-NP", "I-NP"]}, {"tags_field": "chunks"}, ["NP:Anna", "NP:New York"]),
        ({"verbs": [[5, 8, "verb"]]}, {"spans_field": "verbs"}, ["verb:saw"]),
        ({"found": {"verb": ["saw"]}}, {"spans_field": "found"}, ["verb:saw"]),
    ],
)
def test_labels_that_are_left_aside_are_named_with_their_option(write, other, option, expected):
    path = write(lines({"text": TEXT, "words": WORDS, "tags": TAGS, **other}))
    ((key, field),) = option.items()
    assert f"{key}: '{field}'" in read(path)[1]
    sentences, findings = read(path, type="json", **option)
    assert (tagged(sentences), findings) == (expected, "")


def test_an_unread_field_is_named_even_if_its_spans_are_wrong(write):
    _, findings = read(write(lines({"text": TEXT, "words": WORDS, "tags": TAGS, "verbs": [[50, 80, "verb"]]})))
    assert "'verbs' holds spans" in findings


def test_prodigys_yes_or_no_tasks_are_merged_and_partial(write):
    tasks = [{"text": TEXT, "spans": [span], "_view_id": "ner", "answer": "accept"} for span in SPANS]
    assert [sentence.tags for sentence in read(write(lines(*tasks)))[0]] == [["B-per", None, "B-loc", "I-loc"]]


def test_records_that_nobody_has_labelled(write):
    path = write(lines({"text": TEXT, "label": SPANS}, *[{"text": "It rained", "label": []}] * 11))
    assert "11 of 12 records have no span" in read(path)[1]
    for value, count in {"unlabeled": 1, "outside": 12}.items():
        sentences, findings = read(path, type="json", without_spans=value)
        assert (len(sentences), findings) == (count, "")


def test_numbered_labels(write, tmp_path):
    import datasets

    path = write(lines({"tokens": ["a", "b"], "tags": [1, -100]}))
    assert read(path, type="json", tag_names=["O", "B-x"])[0][0].tags == ["B-x", None]
    number = datasets.Value("int32")
    span = {"start": number, "end": number, "label": datasets.ClassLabel(names=["loc", "per"])}
    features = datasets.Features(text=datasets.Value("string"), spans=datasets.List(span))
    spans = [{"start": 0, "end": 4, "label": 1}, {"start": 9, "end": 17, "label": 0}]
    datasets.Dataset.from_list([{"text": TEXT, "spans": spans}], features).save_to_disk(tmp_path / "saved")
    assert tagged(read(tmp_path / "saved")[0]) == EXPECTED
    assert (
        tagged(read(write(lines({"text": TEXT, "spans": spans})), type="json", tag_names=["loc", "per"])[0]) == EXPECTED
    )


def test_spacys_span_groups_and_blocked_tokens(write):
    import spacy
    from spacy.tokens import DocBin, Span

    doc = spacy.blank("en")(TEXT)
    doc.spans["sc"] = [Span(doc, 0, 1, "per"), Span(doc, 2, 4, "loc")]
    assert stored(read(write(DocBin(docs=[doc]).to_bytes()))[0]) == EXPECTED
    doc.set_ents([Span(doc, 0, 1, "per")], blocked=[doc[1:2]])
    sentences, findings = read(path := write(DocBin(docs=[doc]).to_bytes()))
    assert sentences[0].tags == ["B-per", "O", "O", "O"] and "spans_key: 'sc'" in findings
    assert tagged(read(path, type="spacy", spans_key="sc")[0]) == EXPECTED


def test_tables(write, tmp_path):
    book = openpyxl.Workbook()
    for row in (["My labels"], ["id", "text", "entities"], ["007", TEXT, str(BY_TYPE)], [8, 1984, "{}"]):
        book.active.append(row)
    book.save(tmp_path / "labels.xlsx")
    sentences, _ = read(tmp_path / "labels.xlsx")
    assert (tagged(sentences), [sentence.source.id for sentence in sentences]) == (EXPECTED, ["007", "8"])
    assert stored(read(write(f'text, spans\n{TEXT}, "{SPANS}"\nit rained, []\n'))[0]) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        '{"text": "cut\n{"text": "a b"}\n{"text": null}\n[3]\n{"text": "\0"}\n{"text": \n{"text": "c d"}\n',
        'id,text\n1,a b\n2,x y,z\n3,\0\n4,"x"y\n5,c d\n',
    ],
)
def test_raw_text_can_skip_bad_records(write, content):
    kind, path = "json" if content[0] == "{" else "table", write(content)
    with pytest.raises(DataError, match="on_error"):
        list(read_raw(check(kind, DatasetReader).build(), path))
    sentences = read_raw(check({"type": kind, "on_error": "skip"}, DatasetReader).build(), path)
    assert [sentence.source.text for sentence in sentences] == ["a b", "c d"]
