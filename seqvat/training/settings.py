import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Lazy, Positive, PositiveInt, Rate
from seqvat.evaluation.named_metrics import Metric
from seqvat.training.callbacks import Callback
from seqvat.training.optimizers import Adam, LearningRateScheduler, Optimizer, ParameterGroup


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    """Training stops at the first limit it meets. An epoch is one pass over the labelled data.

    With neither `num_epochs` nor `max_steps`, it runs until it has made both `min_steps` and `min_epochs`,
    which lets one config serve any amount of data.

    `validation_interval` is in steps (null: each epoch) and `patience` in validations. With a
    `moving_average` decay, the average is what gets validated and archived. `calibrate` fits a
    temperature on dev, and `fit_consistency` fits `model.consistency` if dev holds documents.

    `validation_metric` chooses the weights that are kept. With null it is F1, or accuracy for plain tags, averaged
    with the scores of any sentence labels and relations. `parameter_groups` give some weights settings of their own.
    """

    optimizer: Optimizer = Adam()
    learning_rate_scheduler: LearningRateScheduler | None = None
    num_epochs: PositiveInt | None = 100
    max_steps: PositiveInt | None = None
    min_epochs: PositiveInt = 1
    min_steps: PositiveInt | None = None
    max_minutes: Positive | None = None
    patience: PositiveInt | None = 10
    validation_interval: PositiveInt | None = None
    grad_norm: Positive | None = 5.0
    num_gradient_accumulation_steps: PositiveInt = 1
    moving_average: Rate | None = None
    calibrate: bool = True
    precision: Literal["float32", "bf16"] = "float32"
    checkpoint_every_steps: PositiveInt | None = None
    checkpoint_every_minutes: Positive | None = 2.0
    callbacks: Mapping[str, Lazy[Callback]] = field(default_factory=dict)
    fit_consistency: bool = True
    parameter_groups: Sequence[ParameterGroup] = ()
    validation_metric: Lazy[Metric] | None = None

    def __post_init__(self) -> None:
        if self.num_epochs is None and self.max_steps is None and self.min_steps is None:
            raise ConfigError("set num_epochs, max_steps or min_steps, so that training ends")

    def total_steps(self, batches_an_epoch: int) -> int:
        def steps_in(epochs: int) -> int:
            return math.ceil(epochs * batches_an_epoch / self.num_gradient_accumulation_steps)

        limits = [limit for limit in (steps_in(self.num_epochs or 0), self.max_steps) if limit]
        return min(limits) if limits else max(steps_in(self.min_epochs), self.min_steps or 0)
