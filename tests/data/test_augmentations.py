from dataclasses import replace
from random import Random

import pytest
import torch

import seqvat
from seqvat import Augmentation, Regularizer, Sentence, SeqvatError, Source
from seqvat.common.config import read_config, recipes
from seqvat.data.augmentations import Accents, Case, Punctuation, Typos, augmented
from seqvat.testing import SENTENCES, tiny_config, tiny_tagger

NAMED = Sentence(["Odo", "left"], ["B-x", "O"], source=Source(before=["Then"]))


def test_case_changes_its_share_of_sentences_and_keeps_their_tags():
    chance, case = Random(0), Case(rate=0.2, labelled=[NAMED])
    changed = [augmented(NAMED, [case], chance) for _ in range(2000)]
    forms = {(*each.source.before, *each.words) for each in changed}
    assert forms == {("Then", "Odo", "left"), ("then", "odo", "left"), ("THEN", "ODO", "LEFT"), ("Then", "Odo", "Left")}
    assert sum(each != NAMED for each in changed) == pytest.approx(400, abs=50)
    assert all(each.tags == NAMED.tags for each in changed)


def test_case_does_nothing_where_the_labelled_text_has_no_capital():
    assert augmented(NAMED, [Case(rate=1, labelled=[Sentence(["odo"])])], Random(0)) is NAMED


def test_accents_are_left_off():
    assert augmented(Sentence(["José", "está", "´"]), [Accents(rate=1)], Random(0)).words == ["Jose", "esta", "´"]


def test_only_punctuation_that_is_known_to_lie_outside_the_spans_is_dropped():
    text = "Ah , AT & T ( Ohio ) !"
    tags = ["O", "O", "B-x", "I-x", "I-x", "O", "B-y", None, "O"]
    source = Source(text=text, offsets=seqvat.Tokenizer("whitespace").offsets(text))
    bare = augmented(
        Sentence(text.split(), tags, {"n": list("012345678")}, source=source), [Punctuation(rate=1)], Random(0)
    )
    assert bare == Sentence("Ah AT & T Ohio )".split(), ["O", "B-x", "I-x", "I-x", "B-y", None], {"n": list("023467")})
    assert [text[start:end] for start, end in bare.source.offsets] == bare.words
    for unchanged in (Sentence(["!"], ["O"]), Sentence(["raw", "!"])):
        assert augmented(unchanged, [Punctuation(rate=1)], Random(0)) is unchanged


def test_a_typo_is_one_slip():
    typos = Typos(rate=1, words=1)
    forms = {augmented(Sentence(["left"]), [typos], Random(seed)).words[0] for seed in range(99)}
    assert forms == {"lft", "let", "leeft", "lefft", "lfet", "letf"}


@pytest.mark.parametrize("recipe", recipes())
def test_every_recipe_changes_case(recipe):
    assert read_config(recipe)["augmentations"]["case"]["rate"] > 0


def test_a_teacher_reads_the_original():
    tagger = tiny_tagger().eval()
    shouted = [replace(each, words=[word.upper() for word in each.words]) for each in SENTENCES]
    student = tagger(tagger.batch(shouted, SENTENCES))
    original = tagger(tagger.batch(SENTENCES)).distribution.scores
    assert torch.allclose(student.by_teacher(tagger.forward).distribution.scores, original, atol=1e-6)
    assert not torch.allclose(student.distribution.scores, original)


class Reversed(Augmentation):
    def __init__(self, *, drops: bool = False, **options):
        super().__init__(**options)
        self.drops = drops

    def change(self, sentence, chance):
        return replace(sentence, words=[word[::-1] for word in sentence.words[self.drops :]])


class Spy(Regularizer):
    pairs = []  # noqa: RUF012

    def forward(self, clean):
        self.pairs += zip(clean.batch.sentences, clean.batch.original.sentences, strict=True)
        return clean.distribution.entropy()


@pytest.fixture
def plugins(monkeypatch):
    monkeypatch.setitem(Augmentation._implementations, "test_reversed", Reversed)
    monkeypatch.setitem(Regularizer._implementations, "test_spy", Spy)
    monkeypatch.setattr(Spy, "pairs", [])


def test_a_plugin_changes_labelled_and_raw_sentences(plugins, tmp_path):
    patch = {"augmentations.mine": {"type": "test_reversed", "rate": 1}, "regularizers.spy": "test_spy"}
    seqvat.train(tiny_config(patch), tmp_path)
    assert {original.tags is None for _, original in Spy.pairs} == {True, False}
    assert all(changed.words == [word[::-1] for word in original.words] for changed, original in Spy.pairs)


def test_an_augmentation_may_not_change_the_number_of_words(plugins, tmp_path):
    with pytest.raises(SeqvatError, match="test_reversed changed the number of words"):
        seqvat.train(tiny_config({"augmentations.mine": {"type": "test_reversed", "rate": 1, "drops": True}}), tmp_path)
