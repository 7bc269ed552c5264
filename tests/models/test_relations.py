import csv
import io
import json
import shutil

import pyarrow.parquet
import pytest
import spacy
import torch
from fastapi.testclient import TestClient
from pytest import approx

import seqvat
from seqvat.data.spans import to_spans
from seqvat.evaluation.scoring import evaluate
from seqvat.inference import long_texts
from seqvat.reports.error_cases import list_cases
from seqvat.serving.server import create_app
from tests import workplaces
from tests.test_docs import follow

pytestmark = pytest.mark.slow

TEXT = "Ada works for Quill Mills, but Bo walked past it.\n\nGus reports to Eka.\n\nTolan hired Dov."
RELATIONS = [("Ada", "works_for", "Quill Mills"), ("Eka", "manages", "Gus"), ("Dov", "works_for", "Tolan")]


def triples(prediction):
    texts = [span["text"] for span in prediction["spans"]]
    return [(texts[each["head"]], each["label"], texts[each["tail"]]) for each in prediction["relations"]]


def test_a_document_gives_its_relations_and_ids_whole_or_in_parts(relation_model, monkeypatch):
    model = seqvat.load(relation_model)
    prediction = model.predict(TEXT)
    assert triples(prediction) == RELATIONS
    assert [span["kb_id"] for span in prediction["spans"] if span["label"] == "ORG"] == ["F1", "F3"]
    for each in prediction["relations"]:
        assert (
            0.5 < each["probability"] <= min(prediction["spans"][each[end]]["probability"] for end in ("head", "tail"))
        )
    assert model.predict("")["relations"] == model.predict("Ada")["relations"] == []
    assert "(Eka -manages-> Gus)" in str(seqvat.render(prediction))
    monkeypatch.setattr(long_texts, "PART_LENGTH", 60)
    assert triples(model.predict(TEXT)) == RELATIONS


def test_min_probability_drops_a_doubtful_relation_and_keeps_its_spans(relation_model):
    model = seqvat.Predictor(seqvat.load(relation_model).archive)
    model.tagger.heads["relations"].temperature.fill_(4)  # the calibrated model is sure of all
    prediction = model.predict(TEXT)
    least, second, _ = sorted(each["probability"] for each in prediction["relations"])
    strict = model.predict(TEXT, min_probability=(least + second) / 2)
    assert strict["relations"] == [each for each in prediction["relations"] if each["probability"] > least]
    assert strict["spans"] == prediction["spans"]


def test_every_way_to_run_it_agrees(relation_model, cli, tmp_path):
    expected = seqvat.Predictor(seqvat.load(relation_model).archive).predict(TEXT)
    cli("export", relation_model, "--onnx", tmp_path)
    with TestClient(create_app(seqvat.load(relation_model))) as client:
        (served,) = client.post("/predict", json={"texts": [TEXT]}).json()["predictions"]
    for found in (served, seqvat.load(tmp_path).predict(TEXT)):
        for key in ("relations", "spans"):
            assert found[key] == [
                each | {"probability": approx(each["probability"], abs=1e-4)} for each in expected[key]
            ]
    nlp = spacy.blank("en")
    nlp.add_pipe("seqvat", config={"model": str(relation_model)})
    doc = nlp(TEXT)
    assert [
        (doc.char_span(*each["head"]).text, each["label"], doc.char_span(*each["tail"]).text)
        for each in doc._.seqvat_relations
    ] == RELATIONS
    assert [each.kb_id_ for each in doc.ents if each.label_ == "ORG"] == ["F1", "F3"]
    assert nlp("Hello")._.seqvat_relations == []


def test_the_score_and_the_report_need_the_label_the_direction_and_both_spans(relation_model):
    def record(text, spans, *relations):
        listed = [
            {"start": text.index(name), "end": text.index(name) + len(name), "label": label} for name, label in spans
        ]
        return {
            "text": text,
            "spans": listed,
            "relations": [dict(zip(("head", "tail", "label"), each, strict=True)) for each in relations],
        }

    pair, people = [("Ada", "PER"), ("Tolan", "ORG")], [("Ada", "PER"), ("Bo", "PER")]
    records = [
        record("Ada works for Tolan.", pair, (0, 1, "works_for")),
        record("Ada founded Tolan.", pair, (0, 1, "works_for")),
        record("Ada manages Bo.", people, (1, 0, "manages")),
        record("Ada walked past Tolan.", [("Ada", "ORG"), ("Tolan", "ORG")], (0, 1, "owns")),
        record("Ada walked past Tolan.", pair, (0, 1, "founded")),
    ]
    evaluation = evaluate(seqvat.load(relation_model), records)
    scores = {key: evaluation.metrics()[f"relation-{key}"] for key in ("precision", "recall", "f1", "f1-works_for")}
    assert scores == approx({"precision": 1 / 3, "recall": 1 / 5, "f1": 1 / 4, "f1-works_for": 2 / 3})
    kinds = [case.heading for case in list_cases([evaluation]) if "relation" in case.heading]
    assert kinds == [
        "wrong relation",
        "spurious relation",
        "missed relation",
        "relation lost with its span",
        "missed relation",
    ]


def test_unknown_relations_add_no_loss_and_known_ones_their_log_probability(relation_model):
    model = seqvat.load(relation_model)
    (record,) = evaluate(model, workplaces.records(1, seed=5)).sentences
    unknown = seqvat.Sentence(record.words, record.tags)
    run, head = model.tagger(model.tagger.batch([record, unknown])), model.tagger.heads["relations"]
    (labels,) = head.targets([record], head.pairs([record], [to_spans(record.tags)]))
    distribution, targets = run.heads["relations"], head.tagset.encode(labels)
    expected = distribution.scores[0].log_softmax(-1)[range(len(targets)), targets].sum()
    assert any(targets)
    assert head.gold_log_prob(distribution, run.batch).tolist() == [approx(expected.item()), 0]


@pytest.mark.parametrize("name", ["mean_teacher", "seqvat", "entropy", "distillation", "self_training"])
def test_regularizers_train_the_head_on_raw_text(relation_model, tmp_path, write, name):
    regularizer = {"type": name, "apply_to": "unlabeled"} | (
        {"teacher_path": relation_model} if name in ("distillation", "self_training") else {}
    )
    (tmp_path / "a").mkdir()
    patch = {
        "regularizers.it": regularizer,
        "trainer.moving_average": 0.5,
        "trainer.max_steps": 1,
        "initial_model_path": relation_model,
    }
    patch |= {"unlabeled_data_path": write(TEXT), "lexicon_path": relation_model.parent / "ORG.csv"}
    weights = []
    for weight in (0, 50):
        seqvat.train(workplaces.config(tmp_path, patch | {"regularizers.it.weight": weight}), tmp_path / str(weight))
        weights.append(seqvat.load(tmp_path / str(weight)).tagger.heads["relations"].classify.weight)
    assert not torch.equal(*weights)


def test_further_training_keeps_the_relations_that_the_new_data_lacks(relation_model, tmp_path, write, caplog):
    records = workplaces.records(100, seed=5)
    for record in records:
        record["relations"] = [each for each in record["relations"] if each["label"] == "founded"]
    new = write("".join(json.dumps(record) + "\n" for record in records), "new.jsonl")
    patch = {"initial_model_path": relation_model, "train_data_path": new, "trainer.max_steps": 100}
    seqvat.train(workplaces.config(tmp_path, patch | {"validation_data_path": new}), tmp_path / "run")
    (relation,) = seqvat.load(tmp_path / "run").predict("Ada works for Tolan.")["relations"]
    assert relation["label"] == "works_for"
    assert "has no relation manages and no works_for" in caplog.text


def test_a_recovered_run_repeats_an_unbroken_one(tmp_path, write):
    regularizers = {"mean_teacher": "mean_teacher", "cvt": {"type": "cvt", "learn_from_average": True}}
    patch = {"regularizers": regularizers, "trainer.moving_average": 0.9, "unlabeled_data_path": write(TEXT)}
    config = workplaces.config(
        tmp_path, patch | {"trainer.max_steps": 6, "trainer.validation_interval": 6, "augmentations.case": "case"}
    )
    seqvat.train(config, tmp_path / "whole")
    seqvat.train(config, tmp_path / "cut", overrides={"trainer.max_steps": 3})
    seqvat.train(config, tmp_path / "cut", recover=True)
    whole, cut = (seqvat.load(tmp_path / name).tagger.state_dict() for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole, atol=0, rtol=0)


def test_rows_by_a_type_have_a_column_for_each_relation(relation_model, cli, write, tmp_path):
    path = write(json.dumps({"id": "a", "text": TEXT}))
    rows = list(csv.DictReader(io.StringIO(cli("predict", relation_model, path, "--rows-by", "PER").stdout)))
    columns = ["text", "works_for", "works_for_kb_id", "manages", "manages_by", "founded"]
    assert [[row[name] for name in columns] for row in rows] == [
        ["Ada", "Quill Mills", "F1", "", "", ""],
        ["Bo", "", "", "", "", ""],
        ["Gus", "", "", "", "Eka", ""],
        ["Eka", "", "", "Gus", "", ""],
        ["Dov", "Tolan", "F3", "", "", ""],
    ]
    cli("predict", relation_model, path, "--rows-by", "ORG", "--output-file", tmp_path / "firms.parquet")
    firms = pyarrow.parquet.read_table(tmp_path / "firms.parquet").to_pylist()
    assert [(row["kb_id"], row["works_for"], row["founded"]) for row in firms] == [
        ("F1", "Ada", None),
        ("F3", "Dov", None),
    ]
    assert seqvat.load(relation_model).rows_by("ORG", [{"id": "a", "text": TEXT}]) == firms
    assert "Did you mean 'PER'" in cli("predict", relation_model, path, "--rows-by", "PERS", fails=True).stderr


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("Ada works for Tolan\nBo", [("Ada", "Tolan"), ("Bo", None)]),
        ("Ada manages Bo. Gus works for Tolan.", [("Ada", None), ("Bo", None), ("Gus", "Tolan")]),
        ("Ada works for Tolan, but Bo works for Norvale", [("Ada", "Tolan"), ("Bo", "Norvale")]),
        ("Ada and Bo left Tolan and Norvale", [("Ada", "Tolan; Norvale"), ("Bo", "Tolan; Norvale")]),
    ],
)
def test_without_relations_a_row_has_the_spans_of_its_line_or_sentence(model, write, text, rows):
    names = "phrase,label\nAda,PER\nBo,PER\nGus,PER\nTolan,ORG\nNorvale,ORG\n"
    ruled = seqvat.load(model).extended(rules=write(names, "names.csv"))
    assert [(row["text"], row["ORG"]) for row in ruled.rows_by("PER", [text])] == rows


def test_the_page_goes_from_a_labelled_export_to_a_table(relation_model, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open("doccano.jsonl", "w") as export:
        for record in workplaces.records(200, seed=0):
            entities = [
                {"id": 10 + n, "start_offset": s["start"], "end_offset": s["end"], "label": s["label"]}
                for n, s in enumerate(record["spans"])
            ]
            relations = [
                {"from_id": 10 + r["head"], "to_id": 10 + r["tail"], "type": r["label"]} for r in record["relations"]
            ]
            print(json.dumps({"text": record["text"], "entities": entities, "relations": relations}), file=export)
    shutil.copy(relation_model.parent / "ORG.csv", "ORG.csv")
    (tmp_path / "news").mkdir(), (tmp_path / "news/a.txt").write_text(TEXT)
    follow("docs/guides/records.md", cli, steps=120)
    first, *_ = csv.DictReader(io.StringIO((tmp_path / "people.csv").read_text("utf-8-sig")))
    assert (first["id"], first["text"], first["works_for"], first["works_for_kb_id"]) == (
        "a.txt",
        "Ada",
        "Quill Mills",
        "F1",
    )
