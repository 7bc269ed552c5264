import json
import logging
import signal

import datasets
import numpy as np
import pandas as pd
import pytest
import spacy
import torch
from spacy.tokens import Doc

import seqvat
from seqvat import Sentence
from seqvat.formats.readers import DatasetReader
from seqvat.testing import tiny_config
from tests.paths import TEST, TRAIN

pytestmark = pytest.mark.slow

CONFIG = tiny_config({"trainer.max_steps": 4})
SENTENCES = list(DatasetReader.by_name("auto")().read(str(TRAIN)))[:40]
WORDS, TAGS = [list(each.words) for each in SENTENCES], [list(each.tags) for each in SENTENCES]
TAG_NAMES = sorted({tag for tags in TAGS for tag in tags})


def docs():
    vocab = spacy.blank("xx").vocab
    return [Doc(vocab, words, ents=tags) for words, tags in zip(WORDS, TAGS, strict=True)]


def spans(doc):
    return [(span.start_char, span.end_char, span.label_) for span in doc.ents]


def frame(convert=list):
    return pd.DataFrame({"tokens": map(convert, WORDS), "tags": map(convert, TAGS), "seen": pd.Timestamp(0), "x": None})


def dataset():
    numbers = [list(map(TAG_NAMES.index, tags)) for tags in TAGS]
    columns = datasets.Dataset.from_dict({"tokens": WORDS, "ner_tags": numbers})
    return columns.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=TAG_NAMES)))


def word_rows():
    rows = ((n, *pair) for n, each in enumerate(SENTENCES) for pair in zip(each.words, each.tags, strict=True))
    return pd.DataFrame(rows, columns=["sentence_id", "word", "tag"])


def label_studio_task(doc):
    regions = [{"value": {"start": start, "end": end, "labels": [label]}} for start, end, label in spans(doc)]
    return {"data": {"text": doc.text}, "annotations": [{"result": regions}]}


KINDS = {
    "sentences": lambda: map(Sentence, WORDS, TAGS),
    "sentences of arrays": lambda: map(Sentence, map(np.array, WORDS), map(np.array, TAGS)),
    "words and tags": lambda: ({"tokens": tuple(w), "labels": tuple(t)} for w, t in zip(WORDS, TAGS, strict=True)),
    "pairs of words and tags": lambda: zip(WORDS, TAGS, strict=True),
    "named tuples": lambda: frame().itertuples(),
    "spans": lambda: [{"text": doc.text, "spans": spans(doc)} for doc in docs()],
    "spaCy's pairs": lambda: [(doc.text, {"entities": spans(doc)}) for doc in docs()],
    "Label Studio's tasks": lambda: list(map(label_studio_task, docs())),
    "columns": lambda: {"tokens": WORDS, "tags": TAGS},
    "docs": lambda: iter(docs()),
    "a frame": frame,
    "a frame of arrays": lambda: frame(np.array),
    "a frame from read_csv": lambda: frame(str),
    "a frame of spans": lambda: pd.DataFrame({"text": doc.text, "label": spans(doc)} for doc in docs()),
    "a frame with one word a row": word_rows,
    "a data set": dataset,
    "a data set of tensors": lambda: dataset().with_format("numpy"),
    "a streamed data set": lambda: dataset().to_iterable_dataset(),
}


@pytest.fixture(scope="module")
def labelled_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "train.conll"
    blocks = ("".join(map("{}\t{}\n".format, words, tags)) for words, tags in zip(WORDS, TAGS, strict=True))
    file.write_text("\n".join(blocks))
    return file


@pytest.fixture(scope="module")
def from_files(labelled_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    paths = {"train_data_path": str(labelled_file), "validation_data_path": None, "unlabeled_data_path": None}
    seqvat.train(CONFIG, folder, overrides=paths)
    return seqvat.load(folder)


@pytest.fixture(scope="module")
def half_trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("half")
    seqvat.train(tiny_config({"trainer.max_steps": 60, "tokenizer.type": "auto", "model.span_threshold": None}), folder)
    return folder


def has_same_weights(one, other):
    ours, theirs = one.tagger.state_dict(), other.tagger.state_dict()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_data_scores_as_its_file_does(kind, half_trained, labelled_file, cli):
    printed = json.loads(cli("evaluate", half_trained, labelled_file).stdout)
    assert 0 < printed["f1-measure-overall"] < 1
    assert seqvat.load(half_trained).evaluate(KINDS[kind]()) == printed


@pytest.mark.parametrize("kind", ["sentences", "spans", "docs", "a frame with one word a row", "a data set"])
def test_data_in_memory_trains_the_model_that_its_file_does(kind, from_files):
    fitted = seqvat.fit(KINDS[kind](), config=CONFIG)
    assert isinstance(fitted, seqvat.Predictor)
    assert has_same_weights(fitted, from_files)


def test_raw_text_from_a_generator_trains_as_its_file_does(write):
    texts = [f"boil {number} kumquats, then serve" for number in range(30)]
    config = tiny_config({"trainer.max_steps": 4, "tokenizer": "auto", "regularizers.entropy": {"type": "entropy"}})
    with_gaps = (text for text in ["", *texts, None, float("nan")])
    in_memory = seqvat.fit(SENTENCES, SENTENCES[:9], with_gaps, config)
    assert "kumquats" in in_memory.tagger.vocabulary.words
    assert has_same_weights(in_memory, seqvat.fit(SENTENCES, SENTENCES[:9], write("\n".join(texts)), config))


def test_the_options_of_a_files_reader_reach_data_in_memory_and_files_keep_the_reader(write):
    records = [{"text": "ignored", "body": doc.text, "spans": spans(doc)} for doc in docs()]
    dev = write("\n".join(map(json.dumps, records)))
    fitted = seqvat.fit(
        records, dev, config=CONFIG, overrides={"dataset_reader": {"type": "json", "text_field": "body"}}
    )
    assert "ignored" not in fitted.tagger.vocabulary.words
    assert fitted.archive.config["validation_dataset_reader"]["type"] == "json"
    assert fitted.evaluate(records) == fitted.evaluate(dev)


def test_a_model_that_learnt_from_a_column_of_a_file_scores_data_in_memory(labelled_file):
    fitted = seqvat.fit(labelled_file, config=CONFIG, overrides={"dataset_reader.tag_column": 1})
    assert fitted.evaluate(SENTENCES) == fitted.evaluate(labelled_file)


def test_reader_names_the_fields_of_the_test_data(model):
    predictor = seqvat.load(model)
    records = [{"tokens": w, "tags": ["O"] * len(w), "gold": t} for w, t in zip(WORDS, TAGS, strict=True)]
    assert predictor.evaluate(records, reader={"tags_field": "gold"}) == predictor.evaluate(SENTENCES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"train": []}, "<train>: holds no records"),
        ({"train": None}, "`train` is None"),
        ({"train": 3}, "<train>: expected a path, a table or an iterable of records, got int"),
        ({"train": [*SENTENCES[:2], object()]}, "<train>, record:3: expected a Sentence.* got object"),
        ({"train": [SENTENCES[0], {"text": "a"}]}, "<train>, record:2: records are mixed with Sentence objects"),
        ({"train": [Sentence("a b", "O O")]}, "<train>, record:1: a Sentence takes a list of words"),
        ({"train": ["boil eggs"]}, "<train>, record:1: no tags found"),
        ({"train": datasets.DatasetDict(train=dataset())}, r"pass one of them, such as dataset\['train'\]"),
        ({"dev": [SENTENCES[0], Sentence(["a"], ["O", "O"])]}, "<dev>, record:2: 1 words but 2 tags"),
        ({"dev": [{"text": "a", "spans": {(0, 1): "x"}}]}, "<dev>, record:1: a record must be made of"),
        ({"unlabeled": "boil the eggs. " * 50}, "<unlabeled>: a lone string is taken for a path"),
        ({"config": "few_labels"}, "Did you mean 'few_label'"),
    ],
)
def test_a_mistake_is_named_by_argument_and_record(arguments, message):
    with pytest.raises(seqvat.SeqvatError, match=message):
        seqvat.fit(**{"train": SENTENCES, "config": CONFIG} | arguments)


def test_a_recipe_goes_by_name_and_leaves_nothing_on_disk(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(logging.getLogger("seqvat"), "propagate", False)  # as if nobody had set up logging
    fitted = seqvat.fit(SENTENCES, overrides={"trainer.max_steps": 2})
    assert fitted.archive.config["segmenter"]["type"] == "sentences"
    assert list(tmp_path.glob("seqvat*")) == []
    said = capsys.readouterr().err
    assert "step 2/2" in said
    assert "Dev F1" in said
    assert str(tmp_path) not in said


def test_lists_come_through_overrides_and_stay_in_the_model(write, tmp_path):
    rules = tmp_path / write("zzyzx\n", "food.txt")
    fitted = seqvat.fit(SENTENCES, config=CONFIG, overrides={"lexicon_path": [rules], "rules_path": [rules]})
    rules.unlink()
    fitted.save(tmp_path / "saved")
    spans = seqvat.load(tmp_path / "saved").predict("a zzyzx")["spans"]
    assert ("zzyzx", "food") in [(span["text"], span["label"]) for span in spans]


@pytest.mark.parametrize("gold", [SENTENCES, None], ids=["with gold", "alone"])
def test_weak_labels_come_through_overrides(gold, tmp_path):
    seqvat.fit(gold, config=CONFIG, overrides={"weak_data_path": TEST}).save(tmp_path)
    assert "| Sentences with weak labels | 1" in (tmp_path / "README.md").read_text()


def test_a_stopped_run_goes_on_only_from_a_folder(tmp_path, monkeypatch, from_files):
    with monkeypatch.context() as patch:
        stop = "seqvat.training.callbacks.reporting.Progress.on_step"
        patch.setattr(stop, lambda self, state: state.step == 2 and signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt, match="pass serialization_dir"):
            seqvat.fit(SENTENCES, config=CONFIG)
        with pytest.raises(seqvat.SeqvatError, match="recover=True"):
            seqvat.fit(SENTENCES, config=CONFIG, serialization_dir=tmp_path)
    assert has_same_weights(seqvat.fit(SENTENCES, config=CONFIG, serialization_dir=tmp_path, recover=True), from_files)


def test_an_export_loads_and_scores_as_its_model_does(model, cli, tmp_path):
    cli("export", model, "--onnx", tmp_path / "onnx")
    exported = seqvat.load(tmp_path / "onnx")
    assert exported.evaluate(TEST) == seqvat.load(model).evaluate(TEST)
    exported.save(tmp_path / "copy")
    assert seqvat.load(tmp_path / "copy").evaluate(TEST) == exported.evaluate(TEST)
