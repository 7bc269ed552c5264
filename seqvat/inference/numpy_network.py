"""The small model's network in NumPy: word vectors, a BiLSTM and a projection to tag scores.

Each kind of word vector mirrors its class in `modules/embedders/`.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, count, islice, repeat
from typing import Any

import numpy as np

from seqvat.common.cached_property import cached_property
from seqvat.data.features import UNKNOWN, CharacterFeatures, WordFeatures, fold, words_of
from seqvat.data.lexicon import MatchFeatures
from seqvat.data.pieces import PieceBagFeatures
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.inference.batches import Array, Packing
from seqvat.inference.numpy_heads import Output

_CACHE_BYTES = 2**27


Embedder = Callable[[list[str]], Array]
"""From N distinct words to (N, D)."""

Settings = Mapping[str, Any]
Weights = Mapping[str, Array]


class LstmNetwork:
    """Sentences in, and out what each of the `outputs` makes of their states. Weights have torch's names."""

    kernels: Any = None
    """The module `compiled`, once a job is large. It is not imported here, since an export has no Numba."""

    def __init__(
        self, embedders: Sequence[Embedder], encoder: Weights, outputs: Sequence[Output], settings: Settings
    ) -> None:
        self._embedders = embedders
        self._layers = [_Layer(encoder, number) for number in range(settings["num_layers"])]
        if self._layers[0].size != settings["hidden_size"] or len(encoder) != 8 * len(self._layers):
            raise ValueError("the weights do not fit the encoder")
        self._outputs = outputs
        self._cache = _WordCache(self._layers[0].width)
        columns = accumulate((embed(["a"]).shape[1] for embed in embedders), initial=0)
        self._lists = [
            (each, column) for each, column in zip(embedders, columns, strict=False) if isinstance(each, MatchVectors)
        ]

    def __call__(self, sentences: Sequence[Sentence]) -> list[Array]:
        packing = Packing(np.array([len(sentence) for sentence in sentences]))
        first, *others = self._layers
        rows = self._rows_of(list(words_of(sentences)))
        projected = self._cache.table
        for vectors, column in self._lists:  # the gates are linear in the inputs, so matches add to the cached rows
            projected = projected[rows] + first.project_part(vectors.in_sentences(sentences), column)
            rows = np.arange(len(rows))
        states = first.run(projected, rows, packing, self.kernels)
        for layer in others:
            states = layer.run(layer.project(states), np.arange(len(states)), packing, self.kernels)
        return [output(states, sentences) for output in self._outputs]

    def _rows_of(self, words: list[str]) -> Array:
        """Return each word's row in the cache, and compute the rows that it lacks.

        All up to the first layer's gates depends on the word alone, and is two thirds of the arithmetic.
        """
        cache = self._cache
        rows = np.fromiter(map(cache.rows.get, words, repeat(-1)), np.int64, len(words))
        missing = np.flatnonzero(rows < 0).tolist()
        if missing:
            new, used = list(dict.fromkeys(map(words.__getitem__, missing))), len(cache.rows)
            if used + len(new) > len(cache.table):
                cache.make_room(len(words))
                return self._rows_of(words)
            vectors = [
                each(new, self.kernels) if isinstance(each, _CharacterCnn) else each(new) for each in self._embedders
            ]
            self._layers[0].project(np.hstack(vectors), out=cache.table[used : used + len(new)])
            cache.rows.update(zip(new, count(used)))
            rows[missing] = [cache.rows[words[place]] for place in missing]
        return rows


class _WordCache(threading.local):
    """A table with a row for each word seen lately. Each of a server's threads has its own."""

    def __init__(self, width: int) -> None:
        self.table = np.empty((_CACHE_BYTES // (4 * width), width), np.float32)  # takes memory only as it fills
        self.rows: dict[str, int] = {}

    def make_room(self, size: int) -> None:
        """Forget words until there is room for `size` more.

        The words that came first stay, since they are mostly the common ones.
        """
        if size > len(self.table):
            self.table = np.empty((size, self.table.shape[1]), np.float32)
        self.rows = dict(islice(self.rows.items(), min(len(self.table) - size, len(self.table) // 2)))


class _Layer:
    """Both directions of one layer, side by side.

    σ(z) = 1 / (1 + exp(-z)) and tanh(z) = 2 σ(2z) - 1. The weights take in those factors, so that one exp serves all
    four gates.
    """

    def __init__(self, weights: Weights, number: int) -> None:
        def both(name: str) -> Array:
            return np.stack([weights[f"{way}.{number}.{name}_l0"] for way in ("rightwards", "leftwards")])

        self.size = both("weight_hh").shape[2]
        self.width = 2 * 4 * self.size
        factors = np.repeat(np.array([-1, -1, -2, -1], np.float32), self.size)  # input, forget, cell, output
        self._inputs = (both("weight_ih") * factors[:, None]).reshape(self.width, -1).T.copy()
        self._bias = ((both("bias_ih") + both("bias_hh")) * factors).ravel()
        self._recurrent = np.ascontiguousarray(both("weight_hh").mT * factors)  # (2, H, 4H)
        # (4, 2, H, H): NumPy is fastest on a gate in one block
        self._by_gate = self._recurrent.reshape(2, self.size, 4, self.size).transpose(2, 0, 1, 3).copy()

    def project(self, inputs: Array, out: Array | None = None) -> Array:
        """(N, D) -> (N, 2 * 4H) What the inputs add to the gates."""
        projected = np.matmul(inputs, self._inputs, out=out)
        projected += self._bias
        return projected

    def project_part(self, inputs: Array, first_column: int) -> Array:
        """Return what some of the inputs' columns add."""
        return inputs @ self._inputs[first_column : first_column + inputs.shape[1]]

    def run(self, projected: Array, rows: Array, packing: Packing, kernels: Any) -> Array:
        """(W, 2H) Run the layer both ways over W words, and return their states.

        `rows` (W,) is each word's row of `projected`. The weights hold the factors that the class describes, so a gate
        is 1 / (1 + exp(z)).
        """
        if kernels:
            return kernels.lstm(self._recurrent, projected, rows, packing)
        parts = projected.reshape(-1, self.size)  # eight a word: the four gates of one direction, then of the other
        places = 8 * rows[packing.words] + np.arange(8).reshape(2, 4).T[..., None]  # (4, 2, W)
        states = np.empty((2, len(rows), self.size), np.float32)
        hidden = cell = np.zeros((2, packing.steps[0].stop, self.size), np.float32)
        with np.errstate(over="ignore"):  # an infinite exp gives a gate of 0, as it should
            for step in packing.steps:
                count = step.stop - step.start
                gates = hidden[:, :count] @ self._by_gate
                gates += parts.take(places[..., step], axis=0)
                np.exp(gates, out=gates)
                gates += 1  # 1 / σ, so a gate divides
                input_gate, forget_gate, content, output_gate = gates
                cell = cell[:, :count] / forget_gate + (2 / content - 1) / input_gate
                hidden = np.divide(np.tanh(cell), output_gate, out=states[:, step])
        return np.hstack([packing.unpack(states[direction], direction) for direction in (0, 1)])


class _WordTable:
    def __init__(self, settings: Settings, vocabulary: Vocabulary, weights: Weights) -> None:
        words = map(fold, vocabulary.words) if settings.get("lowercase", True) else vocabulary.words
        self._features = WordFeatures(list(dict.fromkeys(words)))
        self._table = _with_rows(weights["weight"], 1 + len(self._features.words)).copy()
        self._table[UNKNOWN] = weights.get("unknown", self._table[UNKNOWN])

    def __call__(self, words: list[str]) -> Array:
        return self._table[self._features([Sentence(words)])["ids"]]


class _CharacterCnn:
    def __init__(self, settings: Settings, vocabulary: Vocabulary, weights: Weights) -> None:
        characters = list(dict.fromkeys("".join(vocabulary.words)))
        self._features = CharacterFeatures(characters, min_length=len(settings["filters"]))
        self._table = _with_rows(weights["weight"], CharacterFeatures.RESERVED + len(characters))
        self._convolutions = {
            width: (weights[f"convolutions.{width}.weight"], weights[f"convolutions.{width}.bias"])
            for width, number in enumerate(settings["filters"], start=1)
            if number
        }

    def __call__(self, words: list[str], kernels: Any = None) -> Array:
        inputs = self._features([Sentence(words)])
        characters, ends = inputs["characters"], inputs["lengths"].cumsum()
        if kernels:
            peaks = [
                kernels.pool_characters(each, characters, inputs["lengths"]) + bias for each, bias in self._responses
            ]
            return np.maximum(np.hstack(peaks), 0)
        places = np.arange(len(characters))[:, None] + np.arange(self._features.min_length)
        windows = self._table.take(characters.take(places, mode="wrap"), axis=0).reshape(len(characters), -1)
        pooled = []
        for width, (kernel, bias) in self._convolutions.items():
            responses = kernel @ windows[:, : kernel.shape[1]].T  # (filters, C)
            # A word's own windows alternate with those that run into the next word, which are dropped.
            edges = np.stack([ends - inputs["lengths"], ends - width + 1], axis=1).ravel()
            pooled.append(np.maximum.reduceat(responses, edges[edges < len(characters)], axis=1)[:, ::2].T + bias)
        return np.maximum(np.hstack(pooled), 0)

    @cached_property
    def _responses(self) -> list[tuple[Array, Array]]:
        """For each width, what each character adds at each place of a window (width, characters, filters)."""
        return [
            (np.ascontiguousarray(self._table @ kernel.T.reshape(width, -1, len(kernel))), bias)
            for width, (kernel, bias) in self._convolutions.items()
        ]


class _StaticVectors:
    def __init__(self, settings: Settings, vocabulary: Vocabulary, weights: Weights) -> None:
        self._features = PieceBagFeatures(vocabulary.memory[f"static_vectors:{settings['model_name']}"])
        self._table, self._rows = weights["table"], _with_rows(weights["rows"], 1 + self._features.num_pieces)

    def __call__(self, words: list[str]) -> Array:
        inputs = self._features([Sentence(words)])
        pieces, lengths = self._table[self._rows[inputs["pieces"]]], inputs["lengths"]
        totals = np.add.reduceat(pieces, lengths.cumsum() - lengths, dtype=np.float32)
        return totals * (TABLE_STEP / lengths[:, None]).astype(np.float32)


class MatchVectors:
    """A word alone has no matches, and so gets zeros. `in_sentences` gives what the words around it add."""

    def __init__(self, settings: Settings, vocabulary: Vocabulary, weights: Weights) -> None:
        self._features = MatchFeatures(vocabulary.lexicon, vocabulary.memory.get(MatchFeatures.LABELS_KEY, []))
        self._table = _with_rows(weights["weight"], 1 + MatchFeatures.WIDTH * len(self._features.labels))[1:]

    def __call__(self, words: list[str]) -> Array:
        return np.zeros((len(words), self._table.shape[1]), np.float32)

    def in_sentences(self, sentences: Sequence[Sentence]) -> Array:
        return self._features(sentences)["matches"] @ self._table


TABLE_STEP = 1 / 16
"""What one unit is worth in the bytes of a `static_vectors` table, which so reach eight standard deviations."""

EMBEDDERS: dict[str, Callable[[Settings, Vocabulary, Weights], Embedder]] = {
    "word": _WordTable,
    "pool_vectors": _WordTable,
    "character_cnn": _CharacterCnn,
    "static_vectors": _StaticVectors,
    "lexicon": MatchVectors,
}


def _with_rows(table: Array, rows: int) -> Array:
    if len(table) != rows:
        raise ValueError(f"a table has {len(table)} rows, and its vocabulary needs {rows}")
    return table
