import json
import sqlite3
from contextlib import closing

import diskcache
import pytest

import seqvat
from seqvat import Annotation, Schema, SeqvatError
from seqvat.common.digests import digest_of_json
from seqvat.teaching.answer_cache import AnswerCache
from seqvat.teaching.teacher import CachingTeacher


@pytest.fixture
def old_file(tmp_path):
    (tmp_path / "cache/seqvat").mkdir(parents=True)
    return tmp_path / "cache/seqvat/answers.sqlite"


def store_in_format_3(file, teacher, answers):
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("CREATE TABLE answers (key TEXT PRIMARY KEY, answer TEXT)")
        for text, answer in answers.items():
            row = digest_of_json([teacher, text]), answer and json.dumps(answer)
            database.execute("INSERT INTO answers VALUES (?, ?)", row)


def test_the_answers_of_format_3_are_moved_once(old_file):
    store_in_format_3(old_file, "teacher", {"Ann": [[[0, 3, "x"]], None, []], "failed": None})
    for _ in range(2):
        with AnswerCache.opened("teacher") as cache:
            assert cache.answer("Ann", "") == Annotation([[0, 3, "x"]], None, [])
            assert cache.answer("failed", "") is None
        assert not old_file.exists()


def test_a_chat_answer_of_format_3_names_no_model_and_is_asked_anew(old_file, server):
    teacher = CachingTeacher("chat:m", Schema.read(["x"]), base_url=server.url)
    store_in_format_3(old_file, teacher.identity, {"Ann": [[[0, 3, "x"]], None, []]})
    assert teacher.ask(["Ann"])["Ann"].spans == []


def test_a_pickle_in_the_cache_is_not_loaded(tmp_path):
    with diskcache.Cache(tmp_path / "cache/seqvat/answers") as pickling:
        pickling[diskcache.JSONDisk(tmp_path).put("model teacher")[0].tobytes()] = {"a", "set"}
    with AnswerCache.opened("teacher") as cache, pytest.raises(SeqvatError, match="holds a pickle"):
        cache.last_model  # noqa: B018


@pytest.mark.parametrize("name", ["answers.sqlite", "answers/cache.db"])
def test_a_damaged_cache_is_named(write, server, name):
    write("not a database" * 100, f"cache/seqvat/{name}")
    with pytest.raises(SeqvatError, match=r"seqvat/answers(\.sqlite)?: cannot use this cache"):
        seqvat.annotate(["Ann"], ["x"], "chat:m", base_url=server.url)
