"""`predict` answers a pipe as it comes, and spreads a long file over the cores."""

import json
import os
import subprocess
import sys

import pytest

from seqvat.api import workers
from seqvat.common.errors import SeqvatError
from tests.inference.test_same_spans import TEXTS, assert_same

pytestmark = pytest.mark.slow


def test_a_pipe_gets_each_answer_before_it_sends_more(model):
    command = [sys.executable, "-m", "seqvat", "predict", model, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for burst in (["boil eggs"], ["fry rice", "", "how do I boil eggs"]):
            print(*burst, sep="\n", file=process.stdin, flush=True)
            assert [json.loads(process.stdout.readline())["text"] for _ in burst] == burst


@pytest.fixture
def two_workers(monkeypatch):
    monkeypatch.setattr("seqvat.inference.predictor._WORDS_A_WINDOW", 20)
    monkeypatch.setattr(workers, "_usable_cores", lambda: 2)


def test_workers_answer_in_order_and_keep_what_came_before_a_bad_record(cli, model, write, tmp_path, request):
    path = write("\n".join([*TEXTS, "\0", *TEXTS]))
    alone = [json.loads(line) for line in cli("predict", model, path, "--on-error", "skip").stdout.splitlines()]
    request.getfixturevalue("two_workers")
    stopped = cli("predict", model, path, "--output-file", tmp_path / "out.jsonl", fails=True)
    assert alone[len(TEXTS)]["error"].rstrip(".") in stopped.stderr
    finished = (tmp_path / "out.unfinished.jsonl").read_text(encoding="utf-8").splitlines()
    assert_same(map(json.loads, finished), alone[: len(TEXTS)])


def test_a_worker_that_dies_is_one_message(two_workers, monkeypatch):
    monkeypatch.setattr(workers, "_DONE_ALONE", 0)
    with pytest.raises(SeqvatError, match="a worker was killed"):
        list(workers.map_in_workers(os._exit, [1, 1], None))
