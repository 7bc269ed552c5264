"""The routes of a Label Studio "ML backend", so that annotators start from the model's guesses."""

import base64
import hmac
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException as AnyHTTPException

from seqvat.common.errors import DataError
from seqvat.formats.label_studio_tasks import TextField, read_interface, usual_field, write_interface
from seqvat.inference.cutting import Query
from seqvat.inference.predictor import BasePredictor
from seqvat.serving.batcher import Batcher, Job
from seqvat.serving.steps import parse, predict_or_refuse, read_body, unless_abandoned

logger = logging.getLogger(__name__)


class _Setup(BaseModel):
    """The request that connects a project. It also holds its owner's access token, which is never read."""

    interface: str | None = Field(None, alias="schema")


class _Task(BaseModel):
    data: dict[str, Any] = {}


class _Tasks(BaseModel):
    tasks: list[_Task]
    label_config: str | None = None


class _Event(BaseModel):
    action: str = ""


def add_label_studio_routes(app: FastAPI, batcher: Batcher, *, model_version: str, token: str | None) -> None:
    """Add the routes. Label Studio skips a task that has a prediction of this `model_version`."""
    predictor = batcher.predictor

    async def authorise(request: Request) -> None:
        given = _password_in(request.headers.get("Authorization", ""))
        if token and not hmac.compare_digest(given, token.encode()):
            problem = "give this server's token as the password of basic authentication, with any user name"
            raise HTTPException(401, problem, {"WWW-Authenticate": 'Basic realm="seqvat"'})

    guards = [Depends(authorise)]

    @app.get("/label-studio/health")
    async def health() -> dict[str, str]:
        return {"status": "UP", "model_version": model_version}

    @app.get("/label-studio/interface", dependencies=guards)
    async def interface() -> PlainTextResponse:
        return PlainTextResponse(write_interface(predictor.span_labels, predictor.labels))

    @app.post("/label-studio/setup", dependencies=guards)
    async def setup(request: Request) -> dict[str, str]:
        with _refusals_logged():
            asked = await parse(await read_body(request), _Setup)
            _warn_of_missing_labels(_fields(asked.interface, predictor), predictor)
        return {"model_version": model_version}

    @app.post("/label-studio/predict", dependencies=guards)
    async def predict(request: Request) -> Response:
        with _refusals_logged():
            body = await read_body(request)
            answer = await unless_abandoned(request, _answer(body, batcher, model_version))
        return Response(answer, media_type="application/json")

    @app.post("/label-studio/webhook")  # Label Studio reports every event here, without a password
    async def webhook(request: Request) -> dict[str, str]:
        event = await parse(await read_body(request), _Event)
        with _refusals_logged():
            if event.action == "START_TRAINING":
                raise HTTPException(501, "this server does not train. Export the project, and run `seqvat train`")
        return {"status": "ignored"}


async def _answer(body: bytes, batcher: Batcher, model_version: str) -> bytes:
    """Answer each task of a request, in order. Label Studio drops them all if one is missing."""
    asked, predictor = await parse(body, _Tasks), batcher.predictor
    fields = _fields(asked.label_config, predictor)
    queries = [_query(task, field, predictor) for task in asked.tasks for field in fields]
    job = Job(queries, top_k=1, min_probability=0.0, size=len(body), with_uncertainty=True)
    predictions = iter(await predict_or_refuse(batcher, job))
    answers = []
    for _ in asked.tasks:
        of_task = [(field, next(predictions)) for field in fields]
        answers.append(
            {
                "result": [result for field, prediction in of_task for result in field.results(prediction)],
                "score": 1 - max(prediction["uncertainty"] for _, prediction in of_task),
                "model_version": model_version,
            }
        )
    return json.dumps({"results": answers}).encode()


def _password_in(authorization: str) -> bytes:
    """Return the password of basic authentication, which is all that Label Studio can send, or a bearer token."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.encode()
    try:
        return base64.b64decode(credentials).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _fields(interface: str | None, predictor: BasePredictor) -> list[TextField]:
    try:
        return read_interface(interface) if interface else [usual_field(list(predictor.labels))]
    except DataError as error:
        raise HTTPException(422, str(error)) from None


def _query(task: _Task, field: TextField, predictor: BasePredictor) -> Query:
    text = field.text_in(task.data)
    if text is None:
        logger.warning("Label Studio sent a task with no text under %r, so it gets no spans.", field.key)
    return {name: task.data.get(name) for name in predictor.columns} | {"text": text or ""}


def _warn_of_missing_labels(fields: Sequence[TextField], predictor: BasePredictor) -> None:
    missing = [
        label
        for name, labels in [(None, predictor.span_labels), *predictor.labels.items()]
        for label in labels
        if not any(field.takes(label, sentence_label=name) for field in fields)
    ]
    if missing:
        advice = "GET /label-studio/interface gives one that has them all"
        logger.warning("The labelling interface lacks %s, which are left out. %s.", ", ".join(missing), advice)


@contextmanager
def _refusals_logged() -> Iterator[None]:
    """Log why a request in the block is refused, since Label Studio shows its user a status at most."""
    try:
        yield
    except AnyHTTPException as error:  # the limit on a body is Starlette's
        advice = " Select fewer tasks, or raise --max-body-bytes." if error.status_code == 413 else ""
        logger.warning("Refused a request of Label Studio: %s.%s", error.detail, advice)
        raise
