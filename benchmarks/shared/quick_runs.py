"""A short supervised run with pool vectors, for benchmarks that compare training sets."""

import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

import seqvat
from seqvat import Sentence
from seqvat.common.model_paths import is_finished
from seqvat.formats.writers import json_record

from benchmarks.shared.corpora import CONFIGS, recorded_test_f1, task_paths

QUICK = {
    "regularizers": {"mean_teacher": None, "cvt": None, "seqvat": None, "swap_spans": None},
    "trainer": {"max_steps": 600, "validation_interval": 300, "calibrate": False},
}


def train_on(sentences: Iterable[Sentence], task: Path, run: Path, seed: int) -> float:
    """Test F1 in points. A finished run is reused."""
    if not is_finished(run):
        data = run.with_suffix(".jsonl")
        data.parent.mkdir(parents=True, exist_ok=True)
        data.write_text("".join(json.dumps(json_record(sentence)) + "\n" for sentence in sentences))
        patch = QUICK | task_paths(task) | {"train_data_path": data, "random_seed": seed}
        seqvat.train(CONFIGS / "few_label.jsonnet", run, overrides=patch, recover=True)
    return recorded_test_f1(run)


def spread(scores: Sequence[float]) -> str:
    return f"{statistics.fmean(scores):.1f} ± {statistics.stdev(scores):.1f}"
