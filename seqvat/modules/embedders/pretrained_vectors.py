"""Word vectors read from a text file."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from seqvat.common.errors import DataError
from seqvat.common.local_paths import stand_in_for
from seqvat.common.schema import Count, Positive
from seqvat.data.features import fold
from seqvat.data.pool import Pool
from seqvat.data.sentence import Sentence
from seqvat.data.vocabulary import Vocabulary
from seqvat.formats.files import read_lines
from seqvat.modules.embedders.base import TokenEmbedder, standardize
from seqvat.modules.embedders.words import WordTable

logger = logging.getLogger(__name__)


@TokenEmbedder.register("pretrained_vectors")
class PretrainedVectors(WordTable):
    """Vectors from a GloVe, word2vec or fastText text file, gzipped or not, standardised once.

    The model keeps the file's first `max_extra_words` words, and any later one that its data holds.
    """

    uses_raw_text = True

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        vectors_path: Path,
        max_extra_words: Count = 100_000,
        trainable: bool = False,
        lr: Positive | None = None,
    ) -> None:
        def survey() -> tuple[list[str], int]:
            wanted = {form for word in vocabulary.words for form in (word, word.lower(), fold(word))}
            words, dim = [], 0
            for rank, (_, word, numbers) in enumerate(_rows(vectors_path)):
                dim = len(numbers)
                if rank < max_extra_words or word in wanted:
                    words.append(word)
            return words, dim

        words, dim = vocabulary.remember(f"pretrained_vectors:{stand_in_for(vectors_path)}:{max_extra_words}", survey)
        super().__init__(words, dim=dim, trainable=trainable, lr=lr)
        self.path = vectors_path

    def initialize(self, labelled: Sequence[Sentence], pool: Pool) -> None:
        table = self.weight.data
        unfilled = dict(self.features.index)
        for line, word, numbers in _rows(self.path):
            row = unfilled.pop(word, 0)
            if row:
                try:
                    table[row] = torch.from_numpy(np.array(numbers, np.float32))
                except ValueError:
                    raise DataError(f"{self.path}:{line}", f"expected a word and {self.output_dim} numbers") from None
        standardize(table[1:])
        table[0] = 0
        covered = np.mean(self.features(labelled)["ids"] > 0)
        logger.info("%s covers %.0f%% of the training words.", self.path.name, 100 * covered)


def _rows(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    dim = 0
    for line, text in read_lines(path):
        fields = text.rstrip().replace("\t", " ").split(" ")
        is_header = line == 1 and len(fields) == 2 and all(map(str.isdecimal, fields))  # rows and width
        if is_header or fields == [""]:
            continue
        dim = dim or len(fields) - 1
        if not 0 < dim < len(fields):
            raise DataError(f"{path}:{line}", f"expected a word and {dim or 'its'} numbers, as text")
        yield line, " ".join(fields[:-dim]), fields[-dim:]  # some of GloVe's words hold spaces
    if not dim:
        raise DataError(path, "holds no vectors")
