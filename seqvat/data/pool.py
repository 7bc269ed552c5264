"""Raw text, split into words once and kept on disk, so that its size is not bounded by memory."""

import hashlib
import marshal
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from seqvat.data.sentence import Sentence

CHUNK_SIZE = 256
_MAX_COUNTED_WORDS = 1_000_000


class Pool:
    """Unlabelled sentences in chunks that can be read in any order. The file vanishes with the process."""

    def __init__(self, sentences: Iterable[Sentence] = ()) -> None:
        self.word_counts: Counter[str] = Counter()
        self._size = 0
        self._offsets = [0]
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the pool
        weakref.finalize(self, self._file.close)
        digest = hashlib.sha256()
        remaining = iter(sentences)
        while chunk := list(islice(remaining, CHUNK_SIZE)):
            rows = [(list(sentence.words), dict(sentence.columns)) for sentence in chunk]
            packed = marshal.dumps(rows, 2)  # version 2 has no back-references, so equal rows give equal bytes
            digest.update(packed)
            self._offsets.append(self._offsets[-1] + self._file.write(packed))
            self._size += len(chunk)
            self._count(chunk)
        self.digest = digest.hexdigest()

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Sentence]:
        return chain.from_iterable(map(self.chunk, range(self.num_chunks)))

    @property
    def num_chunks(self) -> int:
        return len(self._offsets) - 1

    def chunk(self, number: int) -> list[Sentence]:
        start, end = self._offsets[number : number + 2]
        self._file.seek(start)
        return [Sentence(words, columns=columns) for words, columns in marshal.loads(self._file.read(end - start))]

    def _count(self, chunk: list[Sentence]) -> None:
        self.word_counts.update(chain.from_iterable(sentence.words for sentence in chunk))
        if len(self.word_counts) > _MAX_COUNTED_WORDS:
            self.word_counts = Counter(dict(self.word_counts.most_common(_MAX_COUNTED_WORDS // 2)))
