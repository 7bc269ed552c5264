"""A sweep file, and the runs that it stands for."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Annotated, Any

from annotated_types import MinLen

from seqvat.common.config import DATA_PATH_KEYS, Config, apply_overrides
from seqvat.common.errors import ConfigError, did_you_mean
from seqvat.common.schema import Count, PositiveInt

Patch = Mapping[str, Any]
Choices = Mapping[str, Annotated[Sequence[Any], MinLen(1)]]


@dataclass(frozen=True, kw_only=True)
class Method:
    """A method is a named patch on the sweep's config.

    `vary` gives it a row for each combination. `tune` tries each and keeps the best on dev.
    """

    name: str
    patch: Patch = field(default_factory=dict)
    vary: Choices = field(default_factory=dict)
    tune: Choices = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    """One line of the table: all that is fixed while seeds change."""

    dataset: str
    method: str
    shared_setting: dict[str, Any]
    """The values of the axes that every method crosses."""
    method_setting: dict[str, Any]
    """The values of the method's `vary`."""
    config: Config
    candidates: list[dict[str, Any]]
    """The combinations of the method's `tune`."""


@dataclass(frozen=True)
class Cell:
    """One run."""

    row: Row
    seed: int
    sampling_seed: int
    tuned: dict[str, Any]
    is_trial: bool = False
    """A trial chooses settings, and never sees the test data."""

    @property
    def config(self) -> Config:
        patch = self.tuned | {"random_seed": self.seed, "sampling.seed": self.sampling_seed}
        if self.is_trial:
            patch["test_data_path"] = None
        return apply_overrides(self.row.config, patch)

    @property
    def folder(self) -> str:
        """The run's folder. Its name has a digest of the config, so that an edited sweep reruns just what changed."""
        digest = hashlib.sha256(json.dumps(self.config, sort_keys=True).encode()).hexdigest()[:10]
        parent = "trials" if self.is_trial else "runs"
        return f"{parent}/{_for_file_name(self.row.dataset)}-{_for_file_name(self.row.method)}-seed{self.seed}-{digest}"


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """A sweep crosses `datasets`, `methods`, label budgets, amounts of raw text, `vary` and both kinds of seed.

    `config` is the base of every run, and each data set and method a patch on it. `seeds` seed the model.
    `sampling_seeds` pick the labelled and raw subsets, the same for every method.
    """

    config: Patch
    methods: Annotated[Sequence[Method], MinLen(1)]
    datasets: Mapping[str, Patch] = field(default_factory=dict)
    labeled: Sequence[PositiveInt | None] = ()
    unlabeled: Sequence[Count | None] = ()
    vary: Choices = field(default_factory=dict)
    seeds: Annotated[Sequence[Count], MinLen(1)] = (0, 1, 2)
    sampling_seeds: Annotated[Sequence[int], MinLen(1)] = (0,)
    baseline: str | None = None
    title: str = "Sweep"

    def __post_init__(self) -> None:
        names = [method.name for method in self.methods]
        for key, values in {"methods": names, "seeds": self.seeds, "sampling_seeds": self.sampling_seeds}.items():
            value, count = Counter(values).most_common(1)[0]
            if count > 1:
                raise ConfigError(f"{value!r} is listed twice", key=key)
        if self.baseline is not None and self.baseline not in names:
            raise ConfigError(
                f"no method is named {self.baseline!r}. {did_you_mean(self.baseline, names)}", key="baseline"
            )

    def rows(self) -> Iterator[Row]:
        """Yield the rows of the table: by data set, then by shared setting, then by method."""
        budgets = {"sampling.labeled": self.labeled, "sampling.unlabeled": self.unlabeled}
        axes = {key: values for key, values in budgets.items() if values} | dict(self.vary)
        datasets = self.datasets or {"data": {}}
        for dataset, shared_setting, method in product(datasets, _grid(axes), self.methods):
            config = dict(self.config)
            if "train_data_path" in datasets[dataset]:  # the base's other files would not go with it
                config |= dict.fromkeys(DATA_PATH_KEYS)
            for patch in (datasets[dataset], shared_setting, method.patch):
                config = apply_overrides(config, patch)
            for method_setting in _grid(method.vary):
                row_config = apply_overrides(config, method_setting)
                yield Row(dataset, method.name, shared_setting, method_setting, row_config, _grid(method.tune))

    def trials(self, row: Row) -> list[Cell]:
        """List the runs that choose among a row's candidates. There are none if there is no choice."""
        if len(row.candidates) <= 1:
            return []
        return [Cell(row, self.seeds[0], self.sampling_seeds[0], tuned, is_trial=True) for tuned in row.candidates]

    def cells(self, row: Row, tuned: dict[str, Any]) -> list[Cell]:
        """List a row's runs with one of its candidates: one for each pair of seeds."""
        seed_pairs = product(self.sampling_seeds, self.seeds)
        return [Cell(row, seed, sampling_seed, tuned) for sampling_seed, seed in seed_pairs]


def _grid(axes: Choices) -> list[dict[str, Any]]:
    """List every combination of the axes' values."""
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _for_file_name(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")[:40]
