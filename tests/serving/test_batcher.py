import asyncio
import threading

import pytest

import seqvat
from seqvat.common.errors import DataError
from seqvat.serving.batcher import Batcher, Job, QueueFull


class Held:
    """Records the words that each call reads, and holds those that start with `wait` until it is released."""

    def __init__(self, predictor):
        self.calls, self.entered, self.released = [], threading.Event(), threading.Event()
        self._read, predictor.read = predictor.read, self

    def __call__(self, sentences, top_k=0):
        self.calls.append([word for sentence in sentences for word in sentence.words])
        if self.calls[-1][:1] == ["wait"]:
            self.entered.set()
            assert self.released.wait(30)
        return self._read(sentences, top_k)

    async def start(self, batcher, job):
        task = asyncio.create_task(batcher.predict(job))
        assert await asyncio.to_thread(self.entered.wait, 30)
        return task


@pytest.fixture
def batcher(model):
    return Batcher(seqvat.load(model), max_queue=2)


def job(*texts, top_k=0):
    return Job(list(texts), top_k, 0.0, sum(map(len, texts)))


def test_a_small_request_is_answered_while_large_ones_run_and_fill_their_queue(batcher):
    held, large = Held(batcher.predictor), job("wait " * 1_000)

    async def crowd():
        tasks = [await held.start(batcher, large), *(asyncio.create_task(batcher.predict(large)) for _ in range(2))]
        (small,) = await batcher.predict(job("boil eggs"))
        with pytest.raises(QueueFull):
            await batcher.predict(large)
        assert not any(task.done() for task in tasks)
        held.released.set()
        await asyncio.gather(*tasks)
        return small

    assert asyncio.run(crowd())["words"] == ["boil", "eggs"]


def test_what_is_left_of_an_abandoned_request_is_dropped(batcher):
    held = Held(batcher.predictor)

    async def abandon():
        running = await held.start(batcher, job(*["wait " * 100] * 600))
        queued = asyncio.create_task(batcher.predict(job("queued " * 1_000)))
        await asyncio.sleep(0)
        running.cancel(), queued.cancel()
        await asyncio.wait([running, queued])
        held.released.set()
        await batcher.predict(job("last " * 1_000, " " * 900_000))

    asyncio.run(abandon())
    assert [words[0] for words in held.calls] == ["wait", "last"]


def test_a_job_gets_the_predictions_of_predict_batch(batcher):
    texts = ["", "How do I boil eggs?\n\nFry the onions. " * 400, "boil eggs", " ", "fry rice " * 900, ""]
    found = asyncio.run(batcher.predict(job(*texts, top_k=2)))
    for mine, whole in zip(found, batcher.predictor.predict_batch(texts, top_k=2), strict=True):
        assert (mine["text"], mine["tags"]) == (whole["text"], whole["tags"])
        assert len(mine["alternatives"]) == len(whole["alternatives"])


def test_a_bad_text_is_named(batcher):
    with pytest.raises(DataError, match=r"texts\[2\]"):
        asyncio.run(batcher.predict(job("a " * 2_500, "b", {})))


def test_both_threads_can_be_inside_the_network(batcher):
    both = threading.Barrier(2, timeout=20)

    @batcher.predictor.tagger.backbone.register_forward_pre_hook
    def wait_for_the_other(*_):
        both.wait()

    async def meet():
        return await asyncio.gather(batcher.predict(job("a" * 5_000)), batcher.predict(job("a")))

    assert len(asyncio.run(meet())) == 2


def test_linked_sentences_are_read_together(model):
    linked = seqvat.load(model, overrides={"segmenter": "sentences", "model.consistency": 4})
    text = "How do I boil eggs?\n\n" * 380 + "Eggs\n\n" * 300
    (found,) = asyncio.run(Batcher(linked, max_queue=1).predict(job(text)))
    expected = [span["probability"] for span in linked.predict(text)["spans"]]
    assert [span["probability"] for span in found["spans"]] == pytest.approx(expected, abs=1e-4)
