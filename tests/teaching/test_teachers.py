import pytest
import torch

import seqvat
from seqvat import Annotation, Annotator, ConfigError, DataError, Schema
from seqvat.teaching.models import TokenClassifier
from tests.transformers_on_disk import save_tiny_transformer


@pytest.mark.parametrize(
    ("written", "schema"),
    [
        ("about: Food.\ntypes:\n  dish: a meal\n  on:\n", Schema(about="Food.", types={"dish": "a meal", "on": ""})),
        ('{\n\t"intents": ["no", "yes"], "types": null}', Schema(intents={"no": "", "yes": ""})),
        ("- PER\n- 2020\n", Schema(types={"PER": "", "2020": ""})),
    ],
)
def test_schemas(write, written, schema):
    assert Schema.read(write(written, "schema.yaml")) == schema


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("typs: [a]", "unknown key 'typs'. Did you mean 'types'"),
        ("", "names no `types`"),
        ("types:\n  a: x\n  a: y", "yaml:3: each name .* stand once"),
        ("types:\n  a:\n    description: x", "yaml:3: expected a name or a description"),
        ("types: a, b", "`types` must list names"),
        ("types: [a", "not valid YAML"),
    ],
)
def test_bad_schemas(write, written, message):
    with pytest.raises(DataError, match=message):
        Schema.read(write(written, "schema.yaml"))


def test_a_seqvat_model_gives_the_types_that_the_schema_names(model, caplog):
    text = "how long do I boil two eggs"
    assert len(seqvat.load(model).predict(text)["spans"]) > 1
    (record,) = seqvat.annotate([text], ["FOOD", "planet"], model)
    assert [(span["text"], span["label"]) for span in record["spans"]] == [("eggs", "FOOD")]
    assert "does not know planet" in caplog.text
    with pytest.raises(ConfigError, match=r"knows nothing that the schema names. It has: .*food"):
        seqvat.annotate([text], ["planet"], model)
    with pytest.raises(ConfigError, match=r"no seqvat model at 'gpt-5'. Other teachers are named .*chat:NAME"):
        seqvat.annotate([text], ["food"], "gpt-5")


def test_a_token_classifier_gives_each_word_the_tag_of_its_first_piece(tmp_path):
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    folder, names = save_tiny_transformer("wordpiece", tmp_path), dict(enumerate(["O", "B-a", "B-b"]))
    network = AutoModelForTokenClassification.from_pretrained(folder, id2label=names).eval()
    torch.nn.init.normal_(network.classifier.weight)
    network.save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    words = "how long do I boil two eggs".split()
    encoded = tokenizer(words, is_split_into_words=True, return_tensors="pt")
    best = network(**encoded).logits[0].argmax(-1).tolist()
    tags = [names[best[encoded.word_ids().index(word)]] for word in range(len(words))]
    short, long = seqvat.annotate([" ".join(words), "boil " * 50], ["a", "b"], f"transformers:{folder}")
    assert short["tags"] == tags and len(set(tags)) > 1
    assert long["tags"][0] and long["tags"][-1] is None


TAGS = dict(enumerate(["O", "B-a", "B-b"]))


@pytest.mark.parametrize("head", ["AutoModel", "AutoModelForSequenceClassification"])
def test_a_checkpoint_with_no_token_classifier_is_refused(tmp_path, head):
    import transformers

    folder = save_tiny_transformer("wordpiece", tmp_path)
    getattr(transformers, head).from_pretrained(folder, id2label=TAGS).save_pretrained(folder)
    with pytest.raises(ConfigError, match="is no trained token classifier"):
        seqvat.annotate(["boil eggs"], ["a"], f"transformers:{folder}")


@pytest.mark.parametrize("family", ["xlnet", "no pad token", "pads on the left"])
def test_a_text_has_the_same_answer_in_a_batch_as_alone(tmp_path, family):
    import transformers as hf

    folder = save_tiny_transformer("byte_level", tmp_path)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder, padding_side="left")
    config = hf.GPT2Config(n_embd=16, n_layer=1, n_head=2, vocab_size=len(tokenizer), id2label=TAGS)
    if family == "xlnet":
        config = hf.XLNetConfig(d_model=16, n_layer=1, n_head=2, d_inner=16, vocab_size=len(tokenizer), id2label=TAGS)
    if family == "no pad token":
        tokenizer.pad_token = None
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    hf.AutoModelForTokenClassification.from_config(config).save_pretrained(folder)
    teacher, texts = TokenClassifier(schema=Schema.read(["a"]), model=folder), ["how long do I boil", "boil " * 20]
    together = list(teacher.annotate(texts))
    assert together == [next(teacher.annotate([text])) for text in texts]
    assert together[0][1].spans and not together[0][1].unknown


def test_a_hub_model_is_known_by_its_weights(tmp_path, monkeypatch):
    from transformers import AutoModelForTokenClassification

    monkeypatch.setattr("seqvat.teaching.models.digest", lambda name: None)  # as for a name that is no folder
    folder, fingerprints = save_tiny_transformer("wordpiece", tmp_path), []
    network = AutoModelForTokenClassification.from_pretrained(folder, id2label=TAGS)
    for bias in (0, 1, 0):
        torch.nn.init.constant_(network.classifier.bias, bias)
        network.save_pretrained(folder)
        fingerprints.append(TokenClassifier(schema=Schema.read(["a"]), model=folder).fingerprint)
    assert fingerprints[0] == fingerprints[2] != fingerprints[1]


def test_a_plugin_is_named_like_any_teacher_and_is_cached(monkeypatch):
    monkeypatch.setattr(Annotator, "_implementations", dict(Annotator._implementations))
    asked = []

    @Annotator.register("first_word")
    class FirstWord(Annotator):
        def __init__(self, *, schema: Schema):
            self.label = next(iter(schema.types))

        def annotate(self, texts):
            asked.extend(texts)
            return ((text, Annotation([(0, text.index(" "), self.label)])) for text in texts)

    for teacher in ("first_word", "{type: 'first_word'}"):
        assert seqvat.annotate(["boil eggs"], ["verb"], teacher)[0]["tags"] == ["B-verb", "O"]
    assert asked == ["boil eggs"]
