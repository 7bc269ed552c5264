import pytest

from seqvat.data.spans import to_spans
from seqvat.data.text import join_words, over_characters
from seqvat.formats.reading import build_reader, read_labelled
from tests.chat_server import StandIn
from tests.paths import DEV, TRAIN


@pytest.fixture(autouse=True)
def no_earlier_answers(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def known():
    """The distinct texts of the sample's training and dev data, with their spans."""
    records = {}
    for path in (TRAIN, DEV):
        for sentence in read_labelled(build_reader(None), str(path)).sentences:
            text, offsets = join_words(sentence.words)
            spans = over_characters(to_spans(sentence.tags), offsets)
            records[text] = {"text": text, "spans": [span._asdict() for span in spans]}
    return list(records.values())


@pytest.fixture(scope="session")
def types(known):
    return sorted({span["label"] for record in known for span in record["spans"]})


@pytest.fixture
def server(known):
    with StandIn.replaying(known).running() as running:
        yield running
