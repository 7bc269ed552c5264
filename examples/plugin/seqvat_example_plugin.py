"""A reader and a regularizer. Once this package is installed, configs can name both."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import Tensor

from seqvat import DatasetReader, Pass, Regularizer, Sentence


@DatasetReader.register("slashes")
class SlashReader(DatasetReader):
    """One sentence a line, as `boil/O two/B-quantity eggs/B-food`."""

    def __init__(self, *, separator: str = "/") -> None:
        self.separator = separator

    def read(self, path: str) -> Iterator[Sentence]:
        for line in Path(path).read_text(encoding="utf-8").splitlines():
            pairs = [token.rpartition(self.separator) for token in line.split()]
            yield Sentence(words=[word for word, _, _ in pairs], tags=[tag for _, _, tag in pairs])


@Regularizer.register("dropout_consistency")
class DropoutConsistency(Regularizer):
    """The KL between two readings of a sentence under different dropout masks."""

    def __init__(self, *, symmetric: bool = True, **schedule: Any) -> None:
        super().__init__(**schedule)  # weight, start_step, ramp_up_steps and apply_to
        self.symmetric = symmetric

    def forward(self, clean: Pass) -> Tensor:
        first, second = clean.distribution, clean.rerun(dropout="fresh").distribution
        loss = first.detach().kl(second)
        return (loss + second.detach().kl(first)) / 2 if self.symmetric else loss
