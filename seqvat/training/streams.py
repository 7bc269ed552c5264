"""Endless streams of batches, each a pure function of the seed and a position."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from seqvat.common.schema import PositiveInt, Rate
from seqvat.data.pool import CHUNK_SIZE, Pool
from seqvat.data.sentence import Sentence
from seqvat.inference.batches import group_by_length


class Stream:
    """Goes through `load(0)`, `load(1)` and so on, each round cut into shuffled batches of similar length."""

    def __init__(
        self, load: Callable[[int], Sequence[Sentence]], batch_size: int, settings: "DataLoader", seed: str
    ) -> None:
        self._load = load
        self._batch_size = batch_size
        self._settings = settings
        self._seed = seed
        self.seek(0, 0)

    def __len__(self) -> int:
        """Return the number of batches in this round."""
        return len(self._batches)

    def __next__(self) -> list[Sentence]:
        batch = self._batches[self.index]
        self.index += 1
        if self.index == len(self):
            self.seek(self.round + 1, 0)
        return batch

    def seek(self, round: int, index: int) -> None:
        self.round, self.index = round, index
        sentences = self._load(round)
        chance = random.Random(f"{self._seed}:{round}")
        lengths = [len(sentence) for sentence in sentences]
        noise = self._settings.padding_noise
        order = sorted(
            range(len(lengths)), key=lambda i: (lengths[i] * chance.uniform(1 - noise, 1 + noise), chance.random())
        )
        groups = group_by_length(order, lengths, max_sentences=self._batch_size, max_words=self._settings.max_words)
        self._batches = [[sentences[i] for i in group] for group in groups]
        chance.shuffle(self._batches)


@dataclass(frozen=True, kw_only=True)
class DataLoader:
    """Batches hold sentences of similar length, and at most `max_words` words with padding.

    Raw text passes through a buffer of `shuffle_buffer` sentences, drawn from all over the pool.
    """

    batch_size: PositiveInt = 64
    unlabeled_batch_size: PositiveInt = 64
    weak_batch_size: PositiveInt = 32
    max_words: PositiveInt = 4096
    padding_noise: Rate = 0.1
    shuffle_buffer: PositiveInt = 20_000

    def labelled(self, sentences: Sequence[Sentence], seed: int) -> Stream:
        """Return the stream of labelled batches, in which a round is an epoch."""
        return Stream(lambda _: sentences, self.batch_size, self, f"labelled:{seed}")

    def weak(self, sentences: Sequence[Sentence], seed: int) -> Stream:
        return Stream(lambda _: sentences, self.weak_batch_size, self, f"weak:{seed}")

    def raw(self, pool: Pool, seed: int) -> Stream:
        buffers = math.ceil(pool.num_chunks / math.ceil(self.shuffle_buffer / CHUNK_SIZE))

        def fill_buffer(round: int) -> list[Sentence]:
            passes, buffer = divmod(round, buffers)
            chunks = random.Random(f"chunks:{seed}:{passes}").sample(range(pool.num_chunks), pool.num_chunks)
            return list(chain.from_iterable(map(pool.chunk, chunks[buffer::buffers])))

        return Stream(fill_buffer, self.unlabeled_batch_size, self, f"raw:{seed}")
