from typing import Any

from torch import Tensor

from seqvat.common.errors import ConfigError
from seqvat.common.schema import Positive, Rate
from seqvat.models.tagger import Pass, Tagger
from seqvat.regularizers.base import Regularizer, Target
from seqvat.regularizers.global_energy import GlobalEnergy


@Regularizer.register("mean_teacher")
class MeanTeacher(Regularizer):
    """The exact KL from the moving average's tags for the clean sentence to the model's for a damaged one.

    The teacher's scores are multiplied by `sharpen`. The student has dropout and a share `hide_words` of
    its words unknown. An `energy` over whole sequences corrects the teacher's tags first.
    """

    def __init__(
        self,
        *,
        average: Tagger | None,
        hide_words: Rate = 0.3,
        sharpen: Positive = 1.5,
        energy: GlobalEnergy | None = None,
        apply_to: Target = "unlabeled",
        **schedule: Any,
    ) -> None:
        super().__init__(apply_to=apply_to, **schedule)
        if average is None:
            raise ConfigError("the teacher is the moving average of the weights: set trainer.moving_average")
        self._teach = average.forward
        self.hide_words = hide_words
        self.sharpen = sharpen
        self.energy = energy

    def before_step(self, step: int) -> None:
        since_start = step - self.start_step
        if self.energy and since_start >= 0 and since_start % self.energy.refit_every == 0:
            self.energy.fit(self.sharpen)

    def forward(self, clean: Pass) -> Tensor:
        teacher, student = clean.by_teacher(self._teach), clean.damaged(self.hide_words)
        if self.energy:
            loss = self.energy.corrected(teacher, self.sharpen).kl(student.distribution)
        else:
            loss = teacher.distribution.sharpen(self.sharpen).kl(student.distribution)
        for target, of_student in zip(teacher.heads.values(), student.heads.values(), strict=True):
            loss = loss + target.sharpen(self.sharpen).kl(of_student)
        return loss
