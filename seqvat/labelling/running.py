"""`seqvat.label`: the server, and the threads that keep the model and the teacher at work."""

import asyncio
import gc
import getpass
import ipaddress
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from seqvat.api.predictor import Paths, as_list
from seqvat.common.errors import DataError, SeqvatError, flag_or_argument, needs_extra
from seqvat.common.logs import logging_unless_set_up
from seqvat.formats.readers.records.memory import Data, is_missing, location_of
from seqvat.formats.texts_to_tag import InputRecord, TextsToTag
from seqvat.inference.cutting import as_record
from seqvat.labelling.opening import Settings, open_session
from seqvat.labelling.process import TrainingProcess
from seqvat.teaching.annotating import Texts
from seqvat.teaching.schema import Schema, SchemaSource
from seqvat.teaching.teacher import TeacherSource

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_STEPS = 0.25


def label(
    texts: Texts,
    schema: SchemaSource | None,
    serialization_dir: str | Path,
    *,
    train: Data | None = None,
    model: str | Path | None = None,
    teacher: TeacherSource | None = None,
    base_url: str | None = None,
    max_tokens: int | None = None,
    lexicon: Paths = (),
    rules: Paths = (),
    config: str | Path | Mapping[str, Any] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    device: str = "auto",
    include_package: str | Iterable[str] = (),
) -> None:
    """Serve a page on which people label the texts while a model learns, until Ctrl-C or a notebook's interrupt.

    `schema` is a list of types, a schema's file or content, or None to keep those of the folder. The answers are in
    the folder's `labels.jsonl`, and `load` opens the folder once a model has trained. The same call goes on after a
    stop. `train`, `model`, `teacher`, `lexicon` and `rules` are things to start from, as the flags are.
    Any `host` but this machine's loopback needs a `token`.
    """
    settings = Settings(
        schema=None if schema is None else Schema.read(schema),
        train=train,
        model=model,
        teacher=teacher,
        base_url=base_url,
        max_tokens=max_tokens,
        lexicon=as_list(lexicon),
        rules=as_list(rules),
        config=config,
        device=device,
        include_package=[include_package] if isinstance(include_package, str) else list(include_package),
    )
    with logging_unless_set_up():
        serve_session(input_records(texts), Path(serialization_dir), settings, host=host, port=port, token=token)


def input_records(texts: Texts) -> Iterator[InputRecord]:
    """Yield the records of a path, or of texts in memory."""
    if isinstance(texts, str | os.PathLike):
        yield from TextsToTag().read(os.fspath(texts))
        return
    if hasattr(texts, "columns"):  # a DataFrame would give its column names
        raise DataError("<texts>", "pass a column of texts, or frame.to_dict('records')")
    for number, query in enumerate(texts, start=1):
        if not is_missing(query):
            yield InputRecord(location_of("<texts>", number), dict(as_record(query)), number)


def serve_session(
    records: Iterable[InputRecord], folder: Path, settings: Settings, *, host: str, port: int, token: str | None
) -> None:
    """Open a folder's session, and serve it until the user stops it."""
    with needs_extra("serve"):
        from seqvat.labelling.routes import create_app
        from seqvat.serving.running import bind

    with ExitStack() as stack:
        listener = stack.enter_context(bind(host, port))
        address, port = listener.getsockname()[:2]
        is_loopback = ipaddress.ip_address(address).is_loopback
        if not token and not is_loopback:
            option = flag_or_argument("Set SEQVAT_TOKEN", "Pass `token`")
            raise SeqvatError(f"anyone who can reach {host} could read the texts and answer. {option} to a secret.")
        process = TrainingProcess()
        session = stack.enter_context(open_session(records, folder, settings, process))
        stack.enter_context(process)
        stack.enter_context(_repeating(session.learn))
        stack.enter_context(_repeating(session.ask_teacher))
        app = create_app(session, token=token, default_person="" if token else _user_name())
        gc.freeze()  # or a collection would walk through all the texts while a person waits
        stack.callback(gc.unfreeze)
        listener.listen()
        shown = f"[{address}]" if ":" in address else address
        logger.info("Label at http://%s:%d. Each answer is saved at once, and Ctrl-C stops.", shown, port)
        _run_until_interrupted(app, listener)


@contextmanager
def _repeating(step: Callable[[], None]) -> Iterator[None]:
    """Call a function again and again, in a thread, until the block ends."""
    stopped = threading.Event()

    def repeat() -> None:
        while not stopped.wait(_SECONDS_BETWEEN_STEPS):
            step()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _run_until_interrupted(app: Any, listener: socket.socket) -> None:
    """Run the server. In a notebook, whose thread has an event loop already, it gets a thread of its own."""
    from seqvat.serving.running import run_server

    if threading.current_thread() is threading.main_thread() and not _has_event_loop():
        run_server(app, listener)
        return
    stopped = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(run_server, app, listener, lambda: asyncio.to_thread(stopped.wait))
        with suppress(KeyboardInterrupt):
            serving.result()
        stopped.set()


def _has_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "me"
