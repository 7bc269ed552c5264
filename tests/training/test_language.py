import json

import pytest

import seqvat
from seqvat import ConfigError
from seqvat.testing import tiny_config
from seqvat.training.experiment import Experiment, assemble_config

pytestmark = pytest.mark.slow

PORTUGUESE = [
    ("A reunião com a Sra. Almeida foi adiada para a próxima semana.", "Almeida"),
    ("Ontem o Sr. Pereira não conseguiu chegar a tempo ao trabalho.", "Pereira"),
    ("Os documentos que a Dra. Costa pediu já estão na secretaria.", "Costa"),
]
PARAGRAPH = " ".join(text for text, _ in PORTUGUESE * 2)


@pytest.fixture
def config(write):
    records = [
        {"text": text, "spans": [{"start": text.index(name), "end": text.index(name) + len(name), "label": "PER"}]}
        for text, name in PORTUGUESE
    ]
    path = write("".join(json.dumps(record) + "\n" for record in records), "train.jsonl")
    data = {"train_data_path": path, "validation_data_path": None, "unlabeled_data_path": None}
    return tiny_config(data | {"tokenizer.type": "auto"})


def count_sentences(folder):
    return len(seqvat.load(folder).prepare(PARAGRAPH).sentences)


def test_the_detected_language_cuts_the_sentences_and_is_logged(config, tmp_path):
    seqvat.train(config, tmp_path / "run")
    assert count_sentences(tmp_path / "run") == 6
    assert "The language is 'pt'" in (tmp_path / "run/train.log").read_text()
    seqvat.train(config, tmp_path / "run", overrides={"trainer.max_steps": 5}, recover=True)


def test_a_given_language_wins(config, tmp_path, cli, write):
    cli("train", write(json.dumps(config), "config.json"), "-s", tmp_path / "run", "--language", "en")
    assert count_sentences(tmp_path / "run") > 6
    assert seqvat.fit(config["train_data_path"], config=config, language="es").segmenter.language == "es"
    with pytest.raises(ConfigError, match='language: must be a code such as "de"'):
        Experiment.from_config(config | {"language": "Portuguese"})


def test_training_on_keeps_the_language_of_the_first_model(config, tmp_path):
    seqvat.train(config | {"language": "gl"}, tmp_path / "first")
    seqvat.train(config | {"initial_model_path": str(tmp_path / "first")}, tmp_path / "second")
    assert seqvat.load(tmp_path / "second").segmenter.language == "gl"


@pytest.mark.parametrize("recipe", ["few_label_static", "few_label_transformer", "few_label_fine_tuned"])
def test_the_language_chooses_the_pretrained_model_unless_one_is_named(recipe, config):
    experiment = Experiment.from_config(assemble_config(recipe, {"train_data_path": config["train_data_path"]}))

    def model_name(experiment, language):
        embedders = experiment.in_language(language).to_config()["model"]["embedders"].values()
        return next(each["model_name"] for each in embedders if "model_name" in each)

    assert model_name(experiment, "pt") == "FacebookAI/xlm-roberta-base" != model_name(experiment, "en-GB")
    assert model_name(experiment.in_language("en"), "pt") == model_name(experiment, "en")


def test_a_run_stores_the_model_that_its_language_chose(config, tmp_path, transformer, monkeypatch):
    monkeypatch.setattr("seqvat.training.language._MULTILINGUAL_MODEL", str(transformer["model_name"]))
    seqvat.train(config, tmp_path / "run", overrides={"model.embedders.words": transformer | {"model_name": "auto"}})
    assert f"The pretrained model is {transformer['model_name']}." in (tmp_path / "run/train.log").read_text()
    assert seqvat.load(tmp_path / "run").predict("A Sra. Almeida")["words"]
