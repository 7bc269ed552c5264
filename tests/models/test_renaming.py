"""New names for the types of a stored model, of data, and of a run."""

import json
import re
from collections import Counter

import pytest
from pytest import approx

import seqvat
from seqvat import ConfigError, Predictor
from seqvat.data.renaming import Renaming
from seqvat.data.spans import to_spans
from seqvat.models.export import export_onnx
from seqvat.testing import tiny_config
from tests import workplaces
from tests.paths import FIXTURES

pytestmark = pytest.mark.slow

ENGINES = ["numpy", "torch", "onnx"]
TEXTS = [record["text"] for record in workplaces.records(12, seed=5)] + ["Quill works for Hana Tools."]
SWAP = {"PER": "ORG", "ORG": "PER"}


def replaced(content, names):
    """The content with each old name replaced in its JSON, in labels and in tags."""
    pattern = "|".join(map(re.escape, names))
    return json.loads(re.sub(rf'(?<=["-])({pattern})(?=")', lambda found: names[found[0]], json.dumps(content)))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(scope="module")
def stored(relation_model, tmp_path_factory):
    """By engine, a function that opens a stored model, and the path of one."""
    export = tmp_path_factory.mktemp("export")
    export_onnx(seqvat.load(relation_model).archive, export)
    return {
        "numpy": (seqvat.load, relation_model),
        "torch": (lambda path: Predictor(seqvat.load(path).archive), relation_model),
        "onnx": (seqvat.load, export),
    }


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("names", [{"ORG": "a firm"}, SWAP])
def test_a_rename_gives_the_same_answers_under_the_new_names(stored, engine, names, cli, tmp_path):
    load, path = stored[engine]
    before = load(path)
    answers = before.predict_batch(TEXTS, top_k=3)
    assert any(answer["relations"] for answer in answers) and "kb_id" in json.dumps(answers)
    cli("extend", path, tmp_path / "new", *(f"--rename={old}={new}" for old, new in names.items()))
    for after in (load(tmp_path / "new"), before.extended(rename=names)):
        assert after.predict_batch(TEXTS, top_k=3) == replaced(answers, names)
        for field in ("held_out", "summary", "list_labels"):
            found, expected = (getattr(each.description, field) for each in (after, before))
            assert json.loads(json.dumps(found)) == replaced(expected, names)
    assert before.predict_batch(TEXTS, top_k=3) == answers


@pytest.mark.parametrize("name", ["heads.tar.gz", "heads_export"])
def test_inner_spans_and_roles_are_renamed_in_a_model_of_an_earlier_release(name):
    before = seqvat.load(FIXTURES / "format_2" / name)
    texts = [each["text"] for each in json.loads((FIXTURES / "format_2/heads.json").read_text())]
    names = {label: label.swapcase() for label in before.span_labels}
    after = before.extended(rename=names)
    assert before.nests and after.span_labels == list(names.values())
    for old, new in zip(before.predict_batch(texts), after.predict_batch(texts), strict=True):
        assert new["spans"] == [span | {"label": names[span["label"]]} for span in old["spans"]]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("threshold", [0.4, None])
def test_a_merged_span_has_the_probability_of_all_its_parts(relation_model, engine, threshold, tmp_path):
    archive = seqvat.load(relation_model, overrides={"model.span_threshold": threshold}).archive
    archive.tagger.temperature.fill_(6)  # so that it is in doubt between the types
    path = tmp_path / "model"
    export_onnx(archive, path) if engine == "onnx" else archive.save(path)
    before = Predictor(archive) if engine == "torch" else seqvat.load(path)
    merged, gains = before.extended(rename={"PER": "name", "ORG": "name"}), []
    for text in ("Zork hired Tolan", "Ada Mills", "Quill Hana works", "Bo manages Press"):
        every_sequence = before.predict(text, top_k=100)["alternatives"]
        assert sum(each["probability"] for each in every_sequence) == approx(1, abs=1e-3)
        expected, of_sequences = Counter(), Counter()
        for each in every_sequence:
            expected.update({span[:2]: each["probability"] for span in to_spans(each["tags"])})
            of_sequences[" ".join(tag[0] for tag in each["tags"])] += each["probability"]

        answer = merged.predict(text, top_k=100)
        found = {(span["token_start"], span["token_end"]): span["probability"] for span in answer["spans"]}
        assert found == approx({place: expected[place] for place in found}, abs=1e-3)
        assert {span["label"] for span in answer["spans"]} <= {"name"}
        if threshold:
            assert {place for place in expected if expected[place] > 0.5} <= found.keys()
        sequences = {" ".join(tag[0] for tag in each["tags"]): each["probability"] for each in answer["alternatives"]}
        assert sequences == approx(of_sequences, abs=1e-3)
        gains.append(sum(found.values()) - sum(span["probability"] for span in before.predict(text)["spans"]))
    assert max(gains) > 0.1


@pytest.mark.parametrize("engine", ENGINES)
def test_a_merged_model_keeps_its_spans_relations_and_ids(stored, engine, cli, tmp_path):
    load, path = stored[engine]
    cli("extend", path, tmp_path / "new", "--rename", "PER=ORG")
    before, after = load(path), load(tmp_path / "new")
    assert after.span_labels == ["ORG"] and "dev" not in after.description.summary
    assert all(word.keys() == {"ORG"} for _, words, _ in after.description.held_out for word in words)
    pairs = list(zip(before.predict_batch(TEXTS[:-1]), after.predict_batch(TEXTS[:-1]), strict=True))
    for old, new in pairs:
        assert new["tags"] == replaced(old["tags"], {"PER": "ORG"})
        assert [span["kb_id"] for span in new["spans"]] == [span.get("kb_id") for span in old["spans"]]
    assert any(new["relations"] for _, new in pairs)


def test_plain_tags_merge(plain_model):
    before = seqvat.load(plain_model)
    after = before.extended(rename={label: "X" for label in before.span_labels if label != "O"})
    old, new = (each.predict("boil", top_k=100) for each in (before, after))
    assert {each["tags"][0] for each in new["alternatives"]} == {"X", "O"}
    of_tag = [each["probability"] for each in old["alternatives"] if (each["tags"] == ["O"]) == (new["tags"] == ["O"])]
    assert new["tag_probabilities"] == approx([sum(of_tag)], abs=2e-3)


def test_rules_that_are_added_with_a_rename_have_the_new_names(relation_model, write):
    rules = write("label,phrase\nfirm,walked\n", "rules.csv")
    after = seqvat.load(relation_model).extended(rename={"ORG": "firm"}, rules=rules)
    assert after.predict("Ada walked past Tolan.")["tags"] == ["B-PER", "B-firm", "O", "B-firm", "O"]


@pytest.mark.parametrize(
    ("renames", "message"),
    [
        (["PERS=person"], "there is no type 'PERS' in the model. Did you mean 'PER'?"),
        (["PER"], "expected OLD=NEW"),
        (["PER="], "expected OLD=NEW"),
        (["PER=O"], "is no type"),
        (["PER=a", "PER=b"], "'PER' cannot become both 'a' and 'b'"),
    ],
)
def test_a_bad_rename_gets_one_message(relation_model, cli, tmp_path, renames, message):
    result = cli("extend", relation_model, tmp_path / "new", *(f"--rename={each}" for each in renames), fails=True)
    assert message in result.output and len(result.output.splitlines()) == 1
    assert not (tmp_path / "new").exists()


def test_convert_renames_spans_tags_relations_and_types(cli, write):
    path = write(lines(record | {"types": ["ORG", "PER"]} for record in workplaces.records(9, seed=0)), "data.jsonl")

    def converted(*flags):
        return list(map(json.loads, cli("data", "convert", path, *flags).stdout.splitlines()))

    assert converted("--rename", "ORG=FIRM") == replaced(converted(), {"ORG": "FIRM"})
    assert "no type 'LOC' in " + path in cli("data", "convert", path, "--rename", "LOC=x", fails=True).output


@pytest.mark.parametrize(
    ("types", "expected"), [(["a", "b", "d"], ("c", "d")), (["a", "d"], ("d",)), (["c"], ("c",)), (None, None)]
)
def test_a_record_labels_a_merged_type_if_it_labelled_every_part(types, expected):
    record = seqvat.Sentence(["word"], ["O"], types=types)
    assert Renaming({"a": "c", "b": "c"}).record(record, has_spans=True).types == expected


def test_a_role_follows_its_type(tmp_path):
    patch = {"trainer.max_steps": 1, "model.heads.intent": "sentence_label", "unlabeled_data_path": None}
    paths = dict.fromkeys(["train_data_path", "validation_data_path"], FIXTURES / "cases/rasa_roles.yml")

    def trained(name, rename):
        seqvat.train(tiny_config(patch | paths | {"test_data_path": None, "rename": rename}), tmp_path / name)
        return seqvat.load(tmp_path / name)

    for model in (trained("before", None).extended(rename={"city": "town"}), trained("after", ["city=town"])):
        assert model.span_labels and all(label.startswith("town.") for label in model.span_labels)
        assert {model.glossary.describe(label, "Oslo")["entity"] for label in model.span_labels} == {"town"}


@pytest.mark.parametrize("names", [{"ORG": "FIRM"}, {"ORG": "name", "PER": "name"}])
def test_training_goes_on_from_a_model_under_the_new_names(relation_model, names, cli, tmp_path, caplog):
    config = workplaces.config(tmp_path, {"trainer.max_steps": 2, "initial_model_path": relation_model})
    (tmp_path / "train.jsonl").write_text(lines(replaced(workplaces.records(40, seed=3), names)))
    (tmp_path / "config.json").write_text(json.dumps(config, default=str))
    flags = [f"--rename={old}={new}" for old, new in names.items()]
    cli("train", tmp_path / "config.json", "-s", tmp_path / "run", *flags)
    model = seqvat.load(tmp_path / "run")
    assert set(model.span_labels) == {names["ORG"], names.get("PER", "PER")}
    assert "would forget" not in caplog.text
    assert json.loads((tmp_path / "run/metrics.json").read_text())["best_validation_f1-measure-overall"] > 0.95
    assert model.evaluate(tmp_path / "dev.jsonl")["f1-measure-overall"] > 0.95


def test_a_run_renames_its_lists_and_rules_and_refuses_an_unknown_type(tmp_path, write):
    lists = {"lexicon": write("Tolan\n", "org.txt"), "rules": write("label,phrase\nLOC,Oslo\n", "rules.csv")}
    records = workplaces.records(20, seed=0)
    config = tiny_config({"trainer.max_steps": 1})
    model = seqvat.fit(records, config=config, rename={"ORG": "FIRM", "LOC": "place"}, **lists)
    assert (model.span_labels, model.description.lexicon.labels) == (["FIRM", "PER", "place"], ["FIRM", "place"])
    with pytest.raises(ConfigError, match="rename: there is no type 'Org' in the data"):
        seqvat.fit(records, config=config, overrides={"rename": {"Org": "FIRM"}})
