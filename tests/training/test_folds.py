from collections import Counter, defaultdict

import pytest
from hypothesis import given, strategies as st

from seqvat.common.errors import ConfigError, DataError
from seqvat.data.sentence import Sentence, Source
from seqvat.testing import tiny_config
from seqvat.training.corpus import Corpus
from seqvat.training.dev_split import HeldOutText, assign_folds
from seqvat.training.experiment import Experiment

pytestmark = pytest.mark.slow


def texts(sentences):
    return {" ".join(sentence.words).lower() for sentence in sentences}


def folds_by(keys, folds):
    found = defaultdict(set)
    for key, fold in zip(keys, folds, strict=True):
        found[key].add(fold)
    return found


@given(st.lists(st.integers(0, 30), max_size=60), st.integers(2, 6), st.integers(0, 3))
def test_copies_share_a_fold_and_the_folds_are_even(repeats, count, seed):
    numbers = [*range(6), *repeats]
    records = [Sentence([("w" if place % 2 else "W") + str(number)]) for place, number in enumerate(numbers)]
    folds = assign_folds(records, count, seed)
    assert all(len(own) == 1 for own in folds_by(numbers, folds).values())
    sizes = Counter(folds)
    assert sorted(sizes) == list(range(1, count + 1))
    assert max(sizes.values()) - min(sizes.values()) <= max(Counter(numbers).values())


def test_the_seed_draws_the_folds():
    records = [Sentence([str(number)]) for number in range(30)]
    assert assign_folds(records, 3, 0) == assign_folds(records[::-1], 3, 0)[::-1] != assign_folds(records, 3, 1)


def test_a_document_stays_whole_but_for_text_that_another_has_too():
    documents = [str(number) for number in range(8) for _ in range(3)]
    words = ["LONDON" if place % 3 == 0 else str(place) for place in range(24)]
    records = [Sentence([word], source=Source(document=name)) for word, name in zip(words, documents, strict=True)]
    folds = assign_folds(records, 4, 0)
    assert len(set(folds[::3])) == 1 and len(set(folds)) == 4
    assert folds[1::3] == folds[2::3]


def test_too_few_different_records_are_refused():
    with pytest.raises(DataError, match="3 folds need as many different records, and there are 2"):
        assign_folds([Sentence(["a"]), Sentence(["A"]), Sentence(["b"])], 3, 0)
    with pytest.raises(ConfigError, match=r"sampling\.fold: there are only 5"):
        Experiment.from_config(tiny_config({"sampling.fold": 6}))


def test_a_long_quotation_counts_as_held_out_text():
    long = Sentence(list("abcdefghijklmn"))
    quoting, short_echo = Sentence(list("xyBCDEFGHIJKLMz")), Sentence(list("xabcdefghijkz"))
    assert list(HeldOutText([long]).dropped_from([quoting, short_echo])) == [short_echo]


@pytest.mark.parametrize("has_dev_file", [False, True])
def test_a_fold_is_in_nothing_that_its_model_learns_from(write, has_dev_file):
    lines = [f"boil egg{number}" for number in range(40)] + ["BOIL egg0"] * 3
    labelled = write("".join("{}\tO\n{}\tB-food\n\n".format(*line.split()) for line in lines), "train.conll")
    patch = {
        "train_data_path": labelled,
        "validation_data_path": labelled if has_dev_file else None,
        "unlabeled_data_path": write("\n".join([*lines, "fry rice"]), "raw.txt"),
        "regularizers.entropy.type": "entropy",
        "sampling.folds": 3,
    }
    scored = Counter()
    for fold in (1, 2, 3):
        corpus = Corpus.read(Experiment.from_config(tiny_config(patch | {"sampling.fold": fold})))
        rest = {line.lower() for line in lines} - texts(corpus.test)
        assert corpus.dev and texts(corpus.train + corpus.dev) == rest
        assert texts(corpus.pool) == rest | {"fry rice"}
        scored.update(" ".join(record.words) for record in corpus.test)
    assert scored == Counter(lines)
