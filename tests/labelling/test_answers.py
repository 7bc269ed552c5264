"""Giving out texts and keeping answers, with no model."""

import errno
import json
import os
import shutil

import pytest

from seqvat import DataError, SeqvatError
from seqvat.labelling import passages
from seqvat.teaching.annotating import read_gold
from tests.errands import desk, gold_spans, texts, triples
from tests.paths import FIXTURES


def labels_in(folder):
    return [json.loads(line) for line in (folder / "labels.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def at(tmp_path):
    with desk(tmp_path) as opened:
        yield opened


def test_labels_hold_each_texts_latest_answer_and_no_skip(at, tmp_path, cli):
    changed, skipped_later, kept = at.answer(3)
    at.post("answer", id=at.next()["id"], by="ann", skip=True)
    at.post("answer", id=changed["id"], by="bo", spans=[])
    at.post("answer", id=skipped_later["id"], by="ann", skip=True)

    read = read_gold(tmp_path / "labels.jsonl", "train")
    assert [(each.source.text, list(each.source.spans)) for each in read] == [
        (changed["text"], []),
        (kept["text"], triples(gold_spans(kept["text"]))),
    ]
    assert [(each["by"], each["types"]) for each in labels_in(tmp_path)] == [
        ("bo", ["person", "city"]),
        ("ann", ["person", "city"]),
    ]
    progress = at.get("progress")
    assert [progress[key] for key in ("answers", "skipped", "trained_on", "f1", "f1-interval")] == [2, 2, 0, None, None]
    at.answer(30)
    cli("data", "check", tmp_path / "labels.jsonl", "--strict")


def test_a_repeated_answer_is_kept_once_with_what_was_suggested(tmp_path, write):
    with desk(tmp_path / "run", ["go to Tolan"], lexicon=[write("phrase,label\nTolan,city\n", "list.csv")]) as at:
        shown = at.next()
        for _ in range(2):
            at.post("answer", id=shown["id"], by="ann", spans=shown["spans"])
    events = [json.loads(line) for line in (tmp_path / "run/history.jsonl").read_text().splitlines()]
    assert [each["event"] for each in events] == ["named", "offered", "answered"]
    assert events[1]["suggested"]["spans"] == [[6, 11, "city"]]


def test_offsets_count_characters_and_may_end_inside_a_word(tmp_path):
    with desk(tmp_path, ["😀😀 Tolanese 🧀"]) as at:
        at.post("answer", id=at.next()["id"], spans=[{"start": 3, "end": 8, "label": "city"}])
    (record,) = read_gold(tmp_path / "labels.jsonl", "train")
    assert record.words[record.tags.index("B-city")] == "Tolan"


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ({"spans": [{"start": 0, "end": 999, "label": "city"}]}, 422, "lies outside the text"),
        ({"spans": [{"start": -1, "end": 2, "label": "city"}]}, 422, "lies outside the text"),
        ({"spans": [{"start": 3, "end": 1, "label": "city"}]}, 422, "covers no text"),
        ({"spans": [{"start": 0, "end": 2, "label": "citty"}]}, 422, "Did you mean 'city'"),
        ({"spans": [{"start": 0, "end": 3, "label": name} for name in ("city", "person")]}, 422, "overlaps another"),
        ({"spans": [{"start": 0, "end": 2, "label": "city"}], "skip": True}, 422, "cannot also mark"),
        ({"spans": [], "intent": "send"}, 422, "unknown intent"),
        ({"spans": [], "types": ["day"]}, 422, "unknown type"),
        ({"spans": [], "types": []}, 422, "labels no type"),
        ({"span": []}, 422, "span: Extra inputs"),
        ({}, 422, "give `spans`"),
        ({"id": "other", "spans": []}, 404, "no text with the id"),
    ],
)
def test_a_bad_answer_is_refused_and_the_text_stays(at, tmp_path, body, status, reason):
    shown = at.next()
    assert reason in at.post("answer", status, **{"id": shown["id"], "by": "ann"} | body)["detail"]
    assert labels_in(tmp_path) == []
    assert at.next() == shown


def test_people_never_share_a_text_until_one_has_left_it_long(tmp_path):
    with desk(tmp_path, texts(9) * 2) as at:
        held = at.next("ann")
        others = [*at.answer(4, "bo"), *at.answer(4, "cy")]
        assert sorted(each["text"] for each in [held, *others]) == sorted(texts(9))
        assert at.next("bo") == {"id": None, "text": None, "spans": []}
        at.jobs.now += 3600
        assert at.next("bo")["id"] == held["id"]
        assert at.next("cy")["id"] is None


def test_undo_goes_back_over_ones_own_answers_across_a_restart(tmp_path):
    with desk(tmp_path) as at:
        first, second = at.answer(2)
        (others,) = at.answer(1, "bo")
        at.post("answer", id=first["id"], by="ann", spans=[])
        held = at.next()
    with desk(tmp_path, schema=None) as at:
        assert at.next() == held
        assert triples(at.post("undo", by="ann")["spans"]) == triples(gold_spans(first["text"]))
        assert [at.post("undo", by="ann")["id"] for _ in range(2)] == [second["id"], first["id"]]
        at.post("undo", 422, by="ann")
        assert [each["id"] for each in labels_in(tmp_path)] == [others["id"]]
        again = at.answer(3)
    assert [each["id"] for each in again] == [first["id"], second["id"], held["id"]]
    assert triples(again[1]["spans"]) == triples(gold_spans(second["text"]))


def test_a_type_that_is_added_is_unknown_in_earlier_answers(tmp_path):
    with desk(tmp_path, schema=["person"]) as at:
        at.answer(types=["person"])
    with desk(tmp_path, schema=["city"]) as at:
        at.answer()
        at.post("types", name="day")
        at.answer(types=["person", "city", "day"])
        for name in ("", "O", "a\nb", "City"):
            at.post("types", 422, name=name)
    read = read_gold(tmp_path / "labels.jsonl", "train")
    assert [set(each.types) for each in read] == [{"person"}, {"person", "city"}, {"person", "city", "day"}]


def test_a_failed_save_is_reported_and_can_be_tried_again(at, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    shown = at.next()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        assert "No space left" in at.post("answer", 507, id=shown["id"], by="ann", spans=[])["detail"]
    assert at.answer() == [shown]
    assert (tmp_path / "history.jsonl").read_text().count('"answered"') == 1


def test_half_a_line_is_dropped_and_a_damaged_line_is_named(tmp_path):
    with desk(tmp_path) as at:
        at.answer()
    history = tmp_path / "history.jsonl"
    history.write_bytes(history.read_bytes() + b'{"by": "an')
    (tmp_path / "labels.jsonl").unlink()
    for count in (2, 3):
        with desk(tmp_path) as at:
            at.answer()
        assert len(labels_in(tmp_path)) == count
    history.write_text(history.read_text().replace('"answered"', '"answ', 1))
    with pytest.raises(DataError, match=r"history\.jsonl:3: this line is damaged"), desk(tmp_path):
        pass


def test_edits_of_the_labels_file_are_not_overwritten(tmp_path, caplog):
    with desk(tmp_path) as at:
        at.answer(2)
    edited = (tmp_path / "labels.jsonl").read_text().replace('"label": "city"', '"label": "town"')
    (tmp_path / "labels.jsonl").write_text(edited)
    for _ in range(2):
        with desk(tmp_path):
            pass
    assert [file.read_text() for file in tmp_path.glob("labels.edited*")] == [edited]
    assert "was edited" in caplog.text


def test_nor_are_edits_that_are_made_while_the_page_is_open(tmp_path):
    with desk(tmp_path) as at:
        at.answer()
        (tmp_path / "labels.jsonl").write_text('{"text": "mine"}\n')
        at.answer()
    assert [file.read_text() for file in tmp_path.glob("labels.edited*")] == ['{"text": "mine"}\n']
    assert len(labels_in(tmp_path)) == 2


def test_a_folder_of_other_files_or_in_use_is_refused(at, tmp_path):
    with pytest.raises(SeqvatError, match="another `seqvat label`"), desk(tmp_path):
        pass
    (tmp_path / "other").mkdir()
    (tmp_path / "other/labels.jsonl").write_text("mine")
    with pytest.raises(SeqvatError, match="did not write"), desk(tmp_path / "other"):
        pass


def test_search_finds_answers_by_text_author_and_skipping(at):
    (first,) = at.answer(by="zoe")
    at.answer(3)
    skipped = at.next()
    at.post("answer", id=skipped["id"], by="ann", skip=True)
    for query, wanted in {"zoe": first, "skipped": skipped, first["text"].upper(): first}.items():
        assert [each["id"] for each in at.get("answers", q=query)["answers"]] == [wanted["id"]]


def test_a_sentence_of_a_document_comes_with_its_context(tmp_path):
    with desk(tmp_path, [{"id": "letter", "text": "Dear Bo,\n\nAda is in Tolan.\n\nYours, Kit"}]) as at:
        (shown,) = (each for each in at.answer(3) if each["text"] == "Ada is in Tolan.")
    assert (shown["before"], shown["after"], shown["record"]) == ("Dear Bo,\n\n", "\n\nYours, Kit", "letter")


def test_a_long_input_is_sampled_alike_in_any_order_and_repeats_take_no_room(tmp_path, monkeypatch):
    monkeypatch.setattr(passages, "MAX_PASSAGES", 10)
    samples = []
    for name, raw in {"a": texts(60) * 3, "b": texts(60)[::-1]}.items():
        with desk(tmp_path / name, raw) as at:
            samples.append([each["text"] for each in at.answer(10)])
            assert at.next()["id"] is None
    assert samples[0] == samples[1]


def test_only_the_servers_own_page_and_scripts_are_answered(at):
    body = {"id": at.next()["id"], "spans": []}
    strangers = [
        {"Host": "other.example:8000", "Origin": "http://other.example:8000"},
        {"Host": "127.0.0.1.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    for headers in strangers:
        assert at.client.post("/label/answer", json=body, headers=headers).status_code == 403
        assert at.client.get("/label/next", headers=headers).status_code == 403
    assert at.get("progress")["answers"] == 0
    own = {"Host": "localhost:8000", "Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}
    assert at.client.post("/label/answer", json=body, headers=own).status_code == 200
    assert "frame-ancestors 'none'" in at.client.get("/").headers["Content-Security-Policy"]


def test_every_route_but_the_page_needs_the_token(tmp_path):
    with desk(tmp_path, token="secret") as at:
        routes = at.client.app.openapi()["paths"]
        assert len(routes) > 5
        for path in routes.keys() - {"/"}:
            for method in routes[path]:
                for headers in ({}, {"Authorization": "Bearer wrong"}):
                    assert at.client.request(method, path, headers=headers).status_code == 401
        headers = {"Authorization": "Bearer secret", "Host": "labels.example"}
        assert at.client.get("/", headers={"Host": "labels.example"}).status_code == 200
        assert at.client.get("/label/next", headers=headers).status_code == 200


def test_a_stored_folder_opens_with_its_answers_and_its_score(tmp_path):
    stored = FIXTURES / "format_4/labelling"
    shutil.copytree(stored, tmp_path / "folder", ignore=shutil.ignore_patterns("labels.jsonl", "progress.json"))
    with desk(tmp_path / "folder", schema=None) as at:
        progress = at.get("progress")
        at.answer()
    expected = json.loads((stored / "progress.json").read_bytes())
    assert {key: progress[key] for key in expected} == pytest.approx(expected)
    assert labels_in(tmp_path / "folder")[:-1] == labels_in(stored)
