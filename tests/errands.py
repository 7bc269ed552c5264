"""Invented errands with gold labels, and a labelling session over them whose jobs run when a test says so."""

import random
import re
import subprocess
import sys
from concurrent.futures import Executor, Future
from contextlib import contextmanager

from fastapi.testclient import TestClient

from seqvat import Schema
from seqvat.labelling.opening import Settings, open_session
from seqvat.labelling.routes import create_app
from seqvat.labelling.running import input_records

PEOPLE = "Ada Bo Cyrus Dara Emil Fen Gus Hana Ivo Juno Kit Lev".split()
CITIES = "Tolan Brisk Ormsby Quill Varn Aldwick Marlow Skerry".split()
FRAMES = {
    "send": ["send {} to {} by {}", "please post what {} left in {} before {}"],
    "meet": ["will {} be in {} on {}", "book a table for {} near {} this {}"],
}
DAYS = "monday tuesday friday sunday".split()
TYPES = ["person", "city"]
QUICK = {
    "model": {
        "embedders": {"words": {"type": "word", "dim": 16}},
        "encoder": {"type": "lstm", "hidden_size": 12, "num_layers": 1},
        "decoder": {"type": "crf"},
    },
    "data_loader": {"batch_size": 8},
    "trainer": {"max_steps": 40, "optimizer": {"lr": 0.03}},
}


def texts(count=300):
    frames = [frame for of_intent in FRAMES.values() for frame in of_intent]
    every = [frame.format(who, city, day) for frame in frames for who in PEOPLE for city in CITIES for day in DAYS]
    return random.Random(0).sample(every, count)


def gold_spans(text, types=TYPES):
    names = {"person": PEOPLE, "city": CITIES, "day": DAYS}
    found = ((label, match) for label in types for match in re.finditer("|".join(names[label]), text))
    spans = [{"start": match.start(), "end": match.end(), "label": label} for label, match in found]
    return sorted(spans, key=lambda span: span["start"])


def gold_intent(text):
    return "send" if text.startswith(("send", "please")) else "meet"


def triples(spans):
    return [(span["start"], span["end"], span["label"]) for span in spans]


class HeldJobs(Executor):
    """Keeps each job until `run`. It also holds the time, which passes only when a test adds to it."""

    def __init__(self):
        self.waiting = []
        self.now = 0.0

    def submit(self, function, /, *arguments, **options):
        future = Future()
        self.waiting.append((future, function, arguments, options))
        return future

    def run(self):
        future, function, arguments, options = self.waiting.pop()
        try:
            future.set_result(function(*arguments, **options))
        except Exception as error:
            future.set_exception(error)


class Desk:
    """A session, as a script sees it through the routes."""

    def __init__(self, session, jobs, token):
        self.session, self.jobs = session, jobs
        self.client = TestClient(create_app(session, token=token, default_person="ann"), "http://127.0.0.1:8000")

    def get(self, route, **query):
        response = self.client.get(f"/label/{route}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, route, status=200, **body):
        response = self.client.post(f"/label/{route}", json=body)
        assert response.status_code == status, response.text
        return response.json()

    def next(self, by="ann"):
        return self.get("next", by=by)

    def answer(self, count=1, by="ann", types=TYPES, *, with_intents=False):
        """Give the gold answer for so many texts, and return them as they were shown."""
        shown = []
        for _ in range(count):
            shown.append(self.next(by))
            text = shown[-1]["text"]
            intent = gold_intent(text) if with_intents else None
            self.post("answer", id=shown[-1]["id"], by=by, spans=gold_spans(text, types), intent=intent)
        return shown

    def learn(self):
        """Let the job that is due start and end."""
        self.session.learn()
        self.jobs.run()
        self.session.learn()


@contextmanager
def desk(folder, raw=None, schema=TYPES, *, token=None, **settings):
    jobs = HeldJobs()
    settings = Settings(schema=schema and Schema.read(schema), **settings)
    with open_session(input_records(raw or texts()), folder, settings, jobs, lambda: jobs.now) as session:
        yield Desk(session, jobs, token)


@contextmanager
def served(*arguments):
    """Run `seqvat label` on a free port of loopback, and give its process and its address."""
    command = [sys.executable, "-m", "seqvat", "label", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while "Label at" not in said:
                line = process.stderr.readline()
                assert line, said
                said += line
            yield process, re.search(r"http://127\.0\.0\.1:\d+", said)[0]
        finally:
            process.kill()
