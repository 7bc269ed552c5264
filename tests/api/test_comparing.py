"""Where two models differ on unlabelled text."""

import json
import tracemalloc
from collections import Counter

import pytest

import seqvat
from seqvat.evaluation.disagreement import EXAMPLES_KEPT, Disagreement
from tests import workplaces
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

TEXTS = [record["text"] for record in workplaces.records(40, seed=5)]


def made_up(text, spans, relations=(), intent=None):
    """A prediction with spans given by their text, and relations by the places of their spans."""
    placed = [(text.index(words), len(words), label) for words, label in spans.items()]
    return {
        "text": text,
        "spans": [{"start": at, "end": at + size, "label": label, "probability": 0.9} for at, size, label in placed],
        "relations": [
            {"head": head, "tail": tail, "label": name, "probability": 0.8} for head, name, tail in relations
        ],
        "labels": {"intent": {"label": intent, "probability": 0.7}},
    }


def changes(section):
    return {(each["kind"], each["old"], each["new"]): each["count"] for each in section["changes"]}


def test_each_kind_of_change_is_counted():
    text = "Ada met Bo Cyra at Quill Mills in Oslo on Monday with Gus and Hana"
    old = {"Ada": "PER", "Bo": "PER", "Quill Mills": "ORG", "Oslo": "ORG", "Monday": "DAY", "Hana": "PER"}
    new = {"Ada": "PER", "Bo Cyra": "PER", "Mills": "PER", "Oslo": "LOC", "Gus": "PER", "Hana": "PER"}
    before = made_up(text, old, [(0, "in", 3), (0, "knows", 5), (5, "knows", 0)], "meet")
    after = made_up(text, new, [(0, "in", 3), (0, "met", 5), (4, "knows", 0)], "greet")
    found = Disagreement(has_relations=True, label_names=["intent"])
    found.add("a", before, after)
    found.add("b", made_up("Ada", {"Ada": "PER"}), made_up("Ada", {"Ada": "PER"}))
    content = found.to_json()
    assert (content["records"], content["records-that-differ"]) == (2, 1)
    assert changes(content["spans"]) == {
        ("resized", "PER", "PER"): 1,
        ("relabelled and resized", "ORG", "PER"): 1,
        ("relabelled", "ORG", "LOC"): 1,
        ("dropped", "DAY", None): 1,
        ("added", None, "PER"): 1,
    }
    assert content["spans"]["by-label"]["PER"] == {"old": 4, "new": 6, "same": 3, "agreement": 0.6}
    assert changes(content["relations"]) == {
        ("relabelled", "knows", "met"): 1,
        ("dropped", "knows", None): 1,
        ("added", None, "knows"): 1,
    }
    assert changes(content["labels"]["intent"]) == {("relabelled", "meet", "greet"): 1}


def test_memory_does_not_grow_with_the_input_and_examples_come_from_all_of_it():
    def compared(count):
        found = Disagreement()
        tracemalloc.start()
        for number in range(count):
            text = "filler " * 500 + f"Ada{number} " + "filler " * 500
            found.add(number, made_up(text, {f"Ada{number}": "PER"}), made_up(text, {}))
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return found, size

    (_, small), (found, large) = compared(200), compared(2_000)
    assert large < small + 20_000
    (kept,) = found.examples.values()
    assert len(kept) == EXAMPLES_KEPT and sum(example.id >= 1_000 for example in kept) >= 5
    for example in found.to_json()["spans"]["changes"][0]["examples"]:
        name = f"Ada{example['id']}"
        assert [(span["text"], span["start"]) for span in example["old"]["spans"]] == [(name, 3_500)]
        assert set(example["excerpt"].split(" ")) == {"filler", name}


def test_the_command_counts_what_the_predictions_of_two_models_hold(relation_model, cli, write, tmp_path):
    old = FIXTURES / "format_3/folders/relations.tar.gz"
    table = write("key,body\n" + "".join(f'k{n},"{text}"\n' for n, text in enumerate(TEXTS)), "texts.csv")
    flags = ["--text-column", "body", "--id-column", "key", "--report", tmp_path / "page.html"]
    seqvat.load(relation_model).extended(rules=write("label,phrase\nORG,Ada\n", "rules.csv")).save(tmp_path / "new")
    found = json.loads(cli("compare", old, tmp_path / "new", table, *flags).stdout)

    before, after = (
        {
            (number, span["start"], span["end"], span["label"])
            for number, prediction in enumerate(seqvat.load(model).predict_batch(TEXTS))
            for span in prediction["spans"]
        }
        for model in (old, tmp_path / "new")
    )
    for name, spans in {"old": before, "new": after, "same": before & after}.items():
        counts = Counter({label: row[name] for label, row in found["spans"]["by-label"].items()})
        assert counts == Counter(label for *_, label in spans)
    assert 0 < found["spans"]["agreement"] < 1 and found["relations"]["changes"]
    assert all(each["id"].startswith("k") for change in found["spans"]["changes"] for each in change["examples"])
    assert "Agreement on relations" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert seqvat.compare(old, tmp_path / "new", iter(TEXTS))["spans"]["by-label"] == found["spans"]["by-label"]


@pytest.mark.parametrize("name", ["heads.tar.gz", "documents.tar.gz"])
def test_a_model_agrees_with_itself(name, tmp_path):
    model = seqvat.load(FIXTURES / "format_2" / name)
    found = seqvat.compare(model, model, [*TEXTS, ""], report=tmp_path / "page.html")
    assert (found["records"], found["records-that-differ"], found["spans"]["agreement"]) == (41, 0, 1)
    assert found.get("labels", {}).keys() == model.labels.keys()


def test_plain_tags_are_compared_word_by_word_and_not_with_spans(plain_model, model):
    old = seqvat.load(plain_model)
    tags = old.predict("boil two eggs")["tags"]
    label = next(label for label in old.span_labels if label != "O")
    found = seqvat.compare(old, old.extended(rename={label: "X"}), ["boil two eggs"])
    assert (found["spans"]["old"], found["spans"]["same"]) == (3, 3 - tags.count(label))
    with pytest.raises(seqvat.SeqvatError, match="cannot be compared"):
        seqvat.compare(old, model, ["boil"])


def test_what_only_one_model_predicts_is_left_out(model, relation_model, caplog):
    assert "relations" not in seqvat.compare(model, relation_model, TEXTS[:2])
    assert "only one of the models predicts it: relations" in caplog.text


def test_a_bad_record_stops_it_or_is_skipped_and_no_input_is_written_over(model, cli, write):
    texts = write('{"text": "boil eggs"}\n{"text": 3}\n{"text": "fry fish"}\n', "texts.jsonl")
    assert "texts.jsonl:2" in cli("compare", model, model, texts, fails=True).output
    assert json.loads(cli("compare", model, model, texts, "--on-error", "skip").stdout)["records"] == 2
    for taken in (texts, model / "model.tar.gz"):
        assert "Error" in cli("compare", model, model, texts, "--on-error=skip", "--report", taken, fails=True).output
