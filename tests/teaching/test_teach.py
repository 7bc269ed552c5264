import json
import re
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import seqvat
from seqvat import DataError, SeqvatError
from seqvat.serving.server import create_app
from seqvat.teaching import teach as teaching
from seqvat.teaching.annotating import read_gold
from seqvat.teaching.comparison import side_by_side
from seqvat.teaching.teacher import CachingTeacher
from seqvat.testing import tiny_config
from tests.chat_server import asked_in
from tests.paths import DEV
from tests.test_docs import blocks, follow

pytestmark = pytest.mark.slow


@pytest.fixture
def teach(server, known, types, tmp_path):
    def run(steps=4, **options):
        options = {"n": 60, "config": tiny_config({"trainer.max_steps": steps})} | options
        texts = [record["text"] for record in known]
        model = seqvat.teach(texts, types, "chat:m", base_url=server.url, serialization_dir=tmp_path / "run", **options)
        return model, json.loads((tmp_path / "run/teach.json").read_text())

    return run


def test_without_gold_it_reports_agreement_on_text_that_never_trains(teach, server, tmp_path, cli):
    _, report = teach()
    assert len(server.answered) == len(set(server.answered)) == 60
    assert report["spent"] == {"requests": len(server.requests), "tokens": server.billed}
    assert (report["answers"], set(report["agreement"])) == (54, {"sentences", "spans", "spans-interval"})
    low, high = report["agreement"]["spans-interval"]
    assert low <= report["agreement"]["spans"] <= high and low < high
    to_correct, trained = (
        (tmp_path / "run" / name).read_text().splitlines() for name in ("to_correct.jsonl", "answers.jsonl")
    )
    assert sorted(json.loads(line)["text"] for line in to_correct + trained) == sorted(server.answered)
    scores = json.loads(cli("evaluate", tmp_path / "run", tmp_path / "run/to_correct.jsonl").stdout)
    assert scores["f1-measure-overall"] == pytest.approx(report["agreement"]["spans"])


def test_later_rounds_ask_about_what_the_draft_doubts(teach, server, monkeypatch):
    picked = []

    def select(*arguments, **options):
        picks = seqvat.evaluation.selection.select(*arguments, **options)
        picked.extend(pick["text"] for pick in picks)
        return picks

    monkeypatch.setattr(teaching, "select", select)
    teach()
    assert sorted(server.answered[24:]) == sorted(picked)


def test_with_gold_dev_both_are_scored_and_its_text_never_trains(teach, server, tmp_path):
    model, report = teach(steps=100, dev=DEV, rounds=1, n=200)
    assert report["dev"]["teacher"]["f1"] > 0.99
    assert report["dev"]["student"]["f1"] == pytest.approx(model.evaluate(DEV)["f1-measure-overall"], abs=0.03)
    assert 0.3 < report["dev"]["student"]["f1"] < 0.99
    assert json.loads((tmp_path / "run/metrics.json").read_text())["weak_sentences"] == 200
    assert "agreement" not in report


def test_both_are_scored_on_the_schemas_types_and_a_silent_teacher_is_named(model, server, caplog):
    student, gold = seqvat.load(model), read_gold(DEV, "dev")
    schema = seqvat.Schema.read(student.span_labels[:1])
    scores = side_by_side(CachingTeacher(model, schema), student, gold)
    assert scores["teacher"] == scores["student"]
    server.fault = lambda body, answers: (401, {})
    alone = side_by_side(CachingTeacher("chat:m", schema, base_url=server.url), student, gold)
    assert alone == {"sentences": scores["sentences"], "unanswered": scores["sentences"], "student": scores["student"]}
    assert "answers 401" in caplog.text


def test_it_goes_on_after_a_failure_or_a_limit_and_keeps_a_persons_work(teach, server, tmp_path, caplog):
    server.fault = lambda body, answers: len(server.answered) > 30 and (401, {})
    with pytest.raises(SeqvatError, match="a rerun goes on"):
        teach()
    server.fault = lambda body, answers: None
    assert teach(max_tokens=10)[1]["answers"] < 54
    assert "Training on only" in caplog.text
    (tmp_path / "run/to_correct.jsonl").write_text("corrected")
    for _ in range(2):
        _, report = teach()
        assert (report["answers"], len(server.answered), report["spent"]["tokens"]) == (54, 60, server.billed)
    with pytest.raises(SeqvatError, match=r"holds another run\. force=True replaces it"):
        teach(n=30)
    assert teach(n=30, force=True)[1]["answers"] == 27
    assert (tmp_path / "run/to_correct.jsonl").read_text() == "corrected"


def test_a_refused_sentence_is_named_and_costs_only_itself(teach, server, known, caplog):
    refused = []

    def refuse_one(body, answers):
        texts = [each["text"] for each in asked_in(body)]
        if not refused and len(server.answered) >= 6:
            refused.append(texts[0])
        return any(text in refused[:1] for text in texts) and (403, {})

    server.fault = refuse_one
    _, report = teach(rounds=1)
    number = [record["text"] for record in known].index(refused[0]) + 1
    (place,) = report["unanswered"]
    assert report["answers"] == 53 and re.findall(r"\d+", place) == [str(number)]
    assert place in caplog.text and refused[0] not in caplog.text


def test_what_a_killed_job_spent_is_in_the_report(teach, server, tmp_path):
    state, at_the_kill = tmp_path / "run/.seqvat/teach.json", []

    def stop_at_the_second(body, answers):
        if len(server.requests) == 2:
            at_the_kill.append(state.read_bytes())
        return len(server.requests) == 2 and (401, {})

    server.fault = stop_at_the_second
    with pytest.raises(SeqvatError, match="401"):
        teach(n=12, rounds=2)
    state.write_bytes(at_the_kill[0])
    assert teach(n=12, rounds=2)[1]["spent"] == {"requests": len(server.requests), "tokens": server.billed}


def test_mistakes_are_found_before_anything_is_paid_for(teach, server, write):
    with pytest.raises(seqvat.ConfigError, match=r"trainer\.steps"):
        teach(overrides={"trainer.steps": 1})
    with pytest.raises(DataError, match="shares no type with the schema"):
        teach(dev=[(["Oslo"], ["B-city"])])
    write("mine", "run/notes.txt")
    with pytest.raises(SeqvatError, match="holds files that seqvat did not write"):
        teach(force=True)
    assert not server.requests


def test_a_dry_run_counts_the_gold_sentences_and_reads_them_as_the_student_does(cli, write):
    gold = "".join(f"word{number} B-x B-y\n\n" for number in range(7))
    files = ["--train", write("shown B-x B-y\n", "train.conll"), "--dev", write(gold, "dev.conll")]
    flags = ["--schema", write("types: [y]", "s.yaml"), "--with", "chat:m", "-s", "unused", "--dry-run"]
    shown = cli("teach", write("a b\nc d\n"), *flags, *files, "-o", "{'dataset_reader.tag_column': 2}").stdout
    assert '"text":"shown","label":"y"' in shown and "9 sentences would be asked" in shown


def test_a_schema_of_intents_trains_a_classifier(server):
    texts = [f"{verb} the {food} {when}" for verb in ("boil", "fry") for food in "abcdef" for when in ("now", "later")]
    server.answers = {text: {"intent": text.split()[0]} for text in texts}
    model = seqvat.teach(
        texts, {"intents": ["boil", "fry"]}, "chat:m", base_url=server.url, overrides={"trainer.max_steps": 20}
    )
    assert [model.predict(f"{verb} it")["labels"]["intent"]["label"] for verb in ("boil", "fry")] == ["boil", "fry"]


def test_the_page_goes_from_a_schema_to_a_served_model(cli, server, known, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(seqvat.Annotator, "_implementations", dict(seqvat.Annotator._implementations))
    served = []
    Path("schema.yaml").write_text(dict(blocks("docs/guides/teaching.md"))["yaml"])
    Path("messages.txt").write_text("\n".join(record["text"] for record in known))
    shutil.copy(DEV, "dev.conll")

    def run(*arguments, **options):
        if arguments[0] == "serve":
            return served.append(TestClient(create_app(seqvat.load(arguments[1]))))
        return cli(*(server.url if each.startswith("http") else each for each in arguments), **options)

    follow("docs/guides/teaching.md", run, steps=80)
    with served[0] as client:
        spans = client.post("/predict", json={"texts": ["how long do I boil eggs"]}).json()["predictions"][0]["spans"]
    assert ("eggs", "food") in [(span["text"], span["label"]) for span in spans]
