"""Learning from another, finished model: self-training and distillation."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from seqvat.common.errors import ConfigError
from seqvat.common.schema import PositiveInt, Probability, Rate
from seqvat.data.sentence import Sentence
from seqvat.data.spans import OUTSIDE, Relation
from seqvat.data.tagset import TagSet
from seqvat.models.archive import Archive
from seqvat.models.tagger import Pass, Tagger
from seqvat.models.torch_engine import read_in_torch
from seqvat.modules.structures import TagDistribution, bucketed_kl
from seqvat.regularizers.base import Regularizer, Target

logger = logging.getLogger(__name__)

_MAX_CACHED_SENTENCES = 200_000


ScoredPaths = dict[tuple[int, ...], float]
"""The probability of some sequences of the student's tags."""


class Teacher:
    """A frozen model's k best tag sequences, in the student's tags. Each sentence is read once.

    Tags and heads are matched by name, so the two may differ in scheme, decoder and vocabulary. A span type
    that the student lacks is read as O, and a sentence label that it lacks is passed over.
    """

    def __init__(self, model: Tagger, student: Tagger, k: int) -> None:
        self.model = model
        self.tagset = student.vocabulary.tags
        self.k = k
        self._cache: dict[object, list[ScoredPaths]] = {}
        theirs, ours = model.vocabulary.tags, self.tagset
        self._heads = [
            name
            for name, head in student.heads.items()
            if name in model.heads and model.heads[name].marks_spans == head.marks_spans and not head.links_spans
        ]
        self._relation_heads = student.relation_heads if model.relation_heads else []
        self._relations: dict[object, tuple[list[Relation], float]] = {}
        self._tagsets = [(theirs, ours), *((model.heads[n].tagset, student.heads[n].tagset) for n in self._heads)]
        if theirs.has_spans != ours.has_spans or not any(set(a.labels) & set(b.labels) for a, b in self._tagsets):
            raise ConfigError("the teacher shares no tags with the training data")
        unknown = set(theirs.labels) - set(ours.labels)
        if unknown and not ours.has_spans:
            raise ConfigError(f"the training data lacks the teacher's tags {sorted(unknown)}")
        unshared = {label for a, b in self._tagsets for label in set(a.labels) ^ set(b.labels)}
        if unshared:
            logger.warning("Only one of teacher and student knows %s.", ", ".join(sorted(unshared)))
        untaught = student.heads.keys() - {*self._heads, *(head.name for head in self._relation_heads)}
        if untaught:
            logger.warning("The teacher has no head %s, so it cannot teach that.", ", ".join(sorted(untaught)))

    def lessons(self, student: Pass) -> Iterator[tuple[TagDistribution, Tensor, Tensor]]:
        """Yield, for the tags and for each head that both models have, what the student is to learn.

        That is the student's distribution, the teacher's paths (B, K, T), and their log-probabilities (B, K), which are
        -inf where there are fewer paths.
        """
        batch = student.batch.original
        if len(self._cache) > _MAX_CACHED_SENTENCES:
            self._cache.clear()
            self._relations.clear()
        self.model.to(batch.device)
        unread = [sentence for sentence in batch.sentences if _key(sentence) not in self._cache]
        # Batch neighbours change the last bits of a score, and a recovered run has other ones. A GPU is not exact
        # anyway, and a transformer takes twice as long over single sentences.
        singly = batch.device.type == "cpu" and not any(each.sees_context for each in self.model.all_embedders())
        groups = [[sentence] for sentence in unread] if singly else [unread]
        for group in groups:
            self._learn(group)
        known = [self._cache[_key(sentence)] for sentence in batch.sentences]
        for number, of_student in enumerate([student.distribution, *(student.heads[name] for name in self._heads)]):
            yield of_student, *self._as_tensors([each[number] for each in known], of_student)
        for head in self._relation_heads:  # one path: the teacher's relations, over the pairs that the student has
            relations, chances = zip(*(self._relations[_key(sentence)] for sentence in batch.sentences), strict=True)
            of_student, targets = (
                student.heads[head.name],
                head.targets(batch.sentences, student.pairs(head), relations),
            )
            rows = [{tuple(head.tagset.encode(each)): chance} for each, chance in zip(targets, chances, strict=True)]
            yield of_student, *self._as_tensors(rows, of_student)

    def _as_tensors(self, rows: Sequence[ScoredPaths], like: TagDistribution) -> tuple[Tensor, Tensor]:
        paths = torch.zeros(len(rows), self.k, like.mask.shape[1], dtype=torch.long)
        probabilities = torch.zeros(len(rows), self.k, dtype=like.scores.dtype)
        for row, options in enumerate(rows):
            if options:
                found = torch.tensor(list(options))
                paths[row, : len(found), : found.shape[1]] = found
                probabilities[row, : len(found)] = probabilities.new_tensor(list(options.values()))
        return paths.to(like.mask.device), probabilities.log().to(like.mask.device)

    def _learn(self, sentences: Sequence[Sentence]) -> None:
        if self._relation_heads:
            for sentence, reading in zip(sentences, read_in_torch(self.model, sentences), strict=True):
                self._relations[_key(sentence)] = list(reading.relations), reading.heads_probability
        for places, distribution, heads in self.model.predict_with_heads(sentences):
            outputs = zip([distribution, *(heads[name] for name in self._heads)], self._tagsets, strict=True)
            found = [self._best_paths(output, *tagsets) for output, tagsets in outputs]
            for row, place in enumerate(places):
                self._cache[_key(sentences[place])] = [rows[row] for rows in found]

    def _best_paths(self, distribution: TagDistribution, theirs: TagSet, ours: TagSet) -> list[ScoredPaths]:
        paths, log_probs = distribution.topk(self.k)
        rows: list[ScoredPaths] = []
        for options, scores, length in zip(
            paths.tolist(), log_probs.tolist(), distribution.mask.sum(1).tolist(), strict=True
        ):
            rows.append({})
            for path, log_prob in zip(options, scores, strict=True):
                if log_prob == -math.inf:
                    continue
                translated = _translate(theirs.decode(path[:length]), ours)
                if translated:
                    rows[-1][translated] = rows[-1].get(translated, 0.0) + math.exp(log_prob)
        return rows


def _translate(tags: list[str], tagset: TagSet) -> tuple[int, ...] | None:
    if tagset.has_spans:
        return tuple(tagset.encode([tag if tag in tagset.index else OUTSIDE for tag in tags]))
    return tuple(tagset.encode(tags)) if all(tag in tagset.index for tag in tags) else None


class Taught(Regularizer):
    """A regularizer with a `Teacher`, which the run attaches once the tags of the data are known.

    `hide_words` replaces the model's word dropout for this loss.
    """

    teacher: Teacher
    k = 1
    rounds = 1

    def __init__(self, *, teacher_path: Path | None = None, hide_words: Rate | None = None, **schedule: Any) -> None:
        super().__init__(**schedule)
        if teacher_path and not teacher_path.exists():
            raise ConfigError(f"no such model: {teacher_path}", key="teacher_path")
        self.teacher_path = teacher_path
        self.hide_words = hide_words

    def attach(self, teacher: Path, student: Tagger) -> None:
        self.teacher = Teacher(Archive.load(teacher).tagger, student, self.k)

    def _student(self, clean: Pass) -> Pass:
        return clean if self.hide_words is None else replace(clean, hide_words=self.hide_words)


@Regularizer.register("self_training")
class SelfTraining(Taught):
    """-log p of the teacher's best sequence, on sentences where it has probability `threshold` or more.

    Without `teacher_path`, the same config is first trained without this regularizer. With several
    `rounds`, each student teaches the next.
    """

    def __init__(
        self, *, threshold: Probability = 0.5, rounds: PositiveInt = 1, apply_to: Target = "unlabeled", **options: Any
    ) -> None:
        super().__init__(apply_to=apply_to, **options)
        self.threshold = threshold
        self.rounds = rounds

    def forward(self, clean: Pass) -> Tensor:
        losses = [
            -of_student.log_prob(paths[:, 0]) * (log_probs[:, 0].isfinite() & (log_probs[:, 0].exp() >= self.threshold))
            for of_student, paths, log_probs in self.teacher.lessons(self._student(clean))
        ]
        return torch.stack(losses).sum(0)


@Regularizer.register("distillation")
class Distillation(Taught):
    """The KL from a teacher, over its `k` best sequences and one bucket for the rest.

    The teacher is the model at `teacher_path`, or is first trained by `teacher_config`. That holds the top-level keys,
    such as `model` and `trainer`, in which the teacher's config differs from this one. The data is the same.
    """

    def __init__(self, *, teacher_config: Mapping[str, Any] | None = None, k: PositiveInt = 5, **options: Any) -> None:
        super().__init__(**options)
        if not (self.teacher_path or teacher_config):
            raise ConfigError("is required, unless there is a teacher_config", key="teacher_path")
        self.k = k

    def forward(self, clean: Pass) -> Tensor:
        lessons = self.teacher.lessons(self._student(clean))
        return torch.stack(
            [bucketed_kl(log_probs, of_student.log_prob(paths)) for of_student, paths, log_probs in lessons]
        ).sum(0)


def _key(sentence: Sentence) -> object:
    context = hash((tuple(sentence.source.before), tuple(sentence.source.after)))  # far longer than the sentence
    return tuple(sentence.words), *map(tuple, sentence.columns.values()), context
