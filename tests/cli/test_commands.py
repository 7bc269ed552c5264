import json
import os
import subprocess
import sys

import pytest
from pytest import approx

from seqvat.testing import tiny_config
from tests.paths import CONFIGS, DEV, TEST, TRAIN

pytestmark = pytest.mark.slow


@pytest.fixture
def config(write):
    return write(json.dumps(tiny_config({"test_data_path": str(TEST)})), "config.jsonnet")


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_help_imports_nothing_heavy():
    script = "import sys, seqvat.cli; print(sorted({'torch', 'numpy', 'spacy', 'tqdm'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_train_writes_a_run_that_evaluate_and_score_agree_with(cli, config, tmp_path):
    run = tmp_path / "run"
    result = cli("train", config, "-s", run, "--seed", 5, "-o", '{"trainer.max_steps": 30}')
    metrics = json.loads((run / "metrics.json").read_text())
    assert json.loads(result.stdout) == metrics
    assert "Nothing in this config uses raw text" in result.stderr
    assert json.loads((run / "config.json").read_text())["random_seed"] == 5
    assert {"train.log", "checkpoints", "metrics.jsonl", "learning_curve.png", "run.json"} < {
        p.name for p in run.iterdir()
    }

    assert f"test F1 {metrics['test_f1-measure-overall']:.4f}" in result.stderr.splitlines()[-1]

    result = cli("evaluate", run, TEST, "--predictions-output-file", tmp_path / "out.txt")
    evaluated = json.loads(result.stdout)
    assert result.stderr.splitlines()[-1].startswith(f"Overall F1 {evaluated['f1-measure-overall']:.4f} (95% interval")
    assert evaluated == {
        key.removeprefix("test_"): value
        for key, value in metrics.items()
        if key[:5] == "test_" and key != "test_sentences"
    }
    assert json.loads(cli("score", tmp_path / "out.txt").stdout) == evaluated


def test_train_flag_drops_the_other_paths_and_dev_is_held_out(cli, config, tmp_path):
    result = cli("train", config, "-s", tmp_path / "run", "--train", DEV, "--dry-run")
    assert "holding out 12 of the 120" in result.stderr
    assert json.loads(result.stdout) | {"parameters": 0} == {
        "train_sentences": 108,
        "validation_sentences": 12,
        "test_sentences": 0,
        "unlabeled_sentences": 0,
        "parameters": 0,
    }
    assert not (tmp_path / "run").exists()


def test_mixing_the_sample_with_other_data_is_a_warning(cli, write, tmp_path):
    def messages(*flags):
        config = CONFIGS / "paper/seqvat.jsonnet"
        return cli("train", config, "-s", tmp_path / "run", "--dry-run", *flags).stderr

    mine = write(DEV.read_bytes())
    patched = messages("-o", json.dumps({"train_data_path": mine, "test_data_path": None}))
    assert "the cooking sample is dropped from validation_data_path, unlabeled_data_path." in patched
    assert "still named by train_data_path" in messages("--dev", mine)
    assert "Warning" not in messages() + messages("--train", mine)


def test_an_unseen_dev_tag_is_a_warning_and_a_miss(cli, config, write, tmp_path):
    result = cli("train", config, "-s", tmp_path / "run", "--train", TRAIN, "--dev", write("a\tO\nb\tB-alien\n"))
    assert "data.txt:2: never seen in training, so always a miss: alien" in result.stderr
    assert json.loads(result.stdout)["best_validation_recall-alien"] == 0


def test_a_failed_run_leaves_the_earlier_one_whole(cli, config, write, tmp_path):
    run = tmp_path / "run"
    cli("train", config, "-s", run)
    write("mine", "run/notes.txt")

    def snapshot():
        return {path: path.read_bytes() for path in run.rglob("*") if path.is_file() and path.name != "lock"}

    before = snapshot()
    for flags, message in [
        ([], "holds an earlier run"),
        (["-f", "--train", "missing.conll"], "missing.conll: no such file"),
        (["-f", "--train", write("")], "holds no sentences"),
        (["-f", "--train", write("a\tB-x\nb\nc\tO\n", "bad")], "bad:2: this line has no tag"),
        (["-f", "-o", "{trainer: {nope: 1}}"], "trainer.nope: unknown key"),
        (["-f", "-o", "{"], "overrides:1"),
        (["-f", "-o", "{'trainer.optimizer.lr': 3e37, 'trainer.max_steps': 30}"], "Try a lower trainer.optimizer.lr"),
        (["-f", "--device", "tpu"], "unknown device"),
    ]:
        assert message in cli("train", config, "-s", run, *flags, fails=True).stderr.splitlines()[-1]
        assert snapshot() == before
    cli("train", config, "-s", run, "-f", "--seed", 1)
    assert snapshot()[run / "notes.txt"] == b"mine"
    assert snapshot()[run / "model.tar.gz"] != before[run / "model.tar.gz"]


def test_force_spares_a_folder_that_seqvat_did_not_make(cli, config, tmp_path):
    assert "files that seqvat did not write" in cli("train", config, "-s", tmp_path, "-f", fails=True).stderr


def test_predict_writes_a_line_for_each_line(cli, model):
    text = 'boil eggs, now\n\n{"sentence": "fry rice"}\n{"words": ["a b", "c"]}\n{"not": json}\n \n'
    words = [each["words"] for each in lines(cli("predict", model, "-", input=text))]
    assert words[:4] == [["boil", "eggs", ",", "now"], [], ["fry", "rice"], ["a b", "c"]]
    assert len(words) == 6
    assert lines(cli("predict", model, "-", "--pretokenized", input=text))[0]["words"] == ["boil", "eggs,", "now"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_predict_takes_any_encoding(cli, model, write, encoding):
    expected = cli("predict", model, "-", input="sauté eggs\nfry rice\n").stdout
    assert cli("predict", model, write("sauté eggs\r\nfry rice".encode(encoding))).stdout == expected


def test_predict_options(cli, model, write):
    path = write("how do I boil eggs\n")
    assert cli("predict", model, path, "--output-format", "conll").stdout.endswith("boil\tB-method\neggs\tB-food\n\n")
    cli("predict", model, path, "--top-k", 3, "--output-file", path + ".jsonl")
    assert len(json.loads(cli("data", "convert", path + ".jsonl").stdout)["tags"]) == 5


def test_a_wrong_kind_of_argument_is_told_the_right_one(cli, model, write, tmp_path):
    assert "echo TEXT | seqvat predict" in cli("predict", model, "boil an egg " * 50, fails=True).stderr
    missing = str(tmp_path / ("my data " * 10) / "raw.txt")
    assert f"{missing}: no such file" in cli("predict", model, missing, fails=True).stderr
    assert "Name the model first" in cli("evaluate", DEV, model, fails=True).stderr
    script = write("", "export/tag.py")
    assert f"python {script}" in cli("predict", tmp_path / "export", "-", fails=True).stderr


def test_predict_reads_a_file_of_one_word_a_line_as_sentences(cli, model):
    assert len(lines(cli("predict", model, DEV))) == 120
    assert len(lines(cli("predict", model, "-", input=cli("data", "convert", DEV).stdout))) == 120


def test_predict_answers_the_lines_before_a_bad_one(cli, model):
    result = cli("predict", model, "-", input='{"text": "a"}\n{"text": 7}\n', fails=True)
    assert len(lines(result)) == 1
    assert result.stderr.startswith("Error: standard input:2: expected `text`")


@pytest.mark.parametrize("text", ['[\n{"text": "a"}\n]\n', '[{"text": "a"}]\n', '{"text": "a"}\n{"tex\n'])
def test_predict_does_not_take_other_json_for_text(cli, model, text):
    assert "--input-format text" in cli("predict", model, "-", input=text, fails=True).stderr
    assert [
        each["text"] for each in lines(cli("predict", model, "-", "--input-format", "text", input=text))
    ] == text.splitlines()


def test_score_reads_conlleval_layout(cli):
    text = "-DOCSTART- O O\n\na NN I-x I-x\nb NN I-x O\n\nc NN I-y I-y\n"
    metrics = json.loads(cli("score", "-", input=text).stdout)
    assert (metrics["accuracy"], metrics["f1-measure-overall"], metrics["f1-measure-y"]) == approx((2 / 3, 0.5, 1))
    assert json.loads(cli("score", "-", input="a NN NN\nb IN NN\n").stdout) == {"accuracy": 0.5}
    assert "standard input:2" in cli("score", "-", input="a O O\nb O\n", fails=True).stderr
    assert "needs a gold and a predicted tag" in cli("score", DEV, fails=True).stderr


def test_init_never_overwrites(cli, tmp_path):
    cli("init", tmp_path)
    (tmp_path / "config.jsonnet").write_text("mine")
    assert "exists already" in cli("init", tmp_path, fails=True).stderr
    assert (tmp_path / "config.jsonnet").read_text() == "mine"


def test_components_lists_arguments_and_defaults(cli):
    assert "hidden_size=256" in cli("components").stdout
    assert "word_radius = 0.4" in cli("components", "Regularizer", "seqvat").stdout
    assert "Did you mean 'encoder'" in cli("components", "encodr", fails=True).stderr


def test_components_are_listed_into_a_pipe_of_any_encoding():
    command = [sys.executable, "-m", "seqvat", "components", "decoder", "energy"]
    assert "∝" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}).decode()
