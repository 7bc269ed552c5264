import gc

import pytest

import seqvat
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.readings import Reading


@pytest.mark.parametrize("was_running", [True, False])
def test_the_collector_rests_during_a_batch_and_is_left_as_it_was_even_after_an_error(model, was_running):
    seen = []

    def engine(sentences, top_k):
        seen.append(gc.isenabled())
        return [Reading(["O"] * len(sentence)) for sentence in sentences]

    predictor = BasePredictor(seqvat.load(model).description, engine)
    if not was_running:
        gc.disable()
    try:
        with pytest.raises(seqvat.SeqvatError):
            predictor.predict_batch(["boil eggs", 7])
        assert gc.isenabled() == was_running
    finally:
        gc.enable()
    assert seen == [False]


def test_tagging_leaves_nothing_for_the_collector(model):
    predictor = seqvat.load(model)
    predictor.predict_batch(["fry the salmon"] * 100)
    gc.collect()
    predictor.predict_batch(["how long do I boil two eggs"] * 100)
    assert gc.collect() == 0
