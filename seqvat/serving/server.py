"""`seqvat serve`: a predictor behind HTTP."""

import asyncio
import json
import secrets
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import BaseModel, ConfigDict, Field

from seqvat.common.errors import DataError
from seqvat.common.theme import MARKS, RELATION_SCRIPT, THEME, hue_of
from seqvat.common.version import VERSION
from seqvat.data.prediction import Prediction
from seqvat.data.sentence import INTENT, MAX_WORDS
from seqvat.inference.predictor import BasePredictor
from seqvat.inference.profile import caution
from seqvat.redaction.redactor import Masking, Piece, Redactor, text_for_model
from seqvat.serving.batcher import Batcher, Job
from seqvat.serving.label_studio import add_label_studio_routes
from seqvat.serving.metrics import ModelFigures, Timing
from seqvat.serving.rasa import ParseRequest, ParseResult, parse_result, payload_result
from seqvat.serving.steps import check_token, parse, predict_or_refuse, read_body, unless_abandoned

MAX_TEXTS = 1_000
MAX_SERVED_TOP_K = 20

_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"
)


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[str | dict[str, Any]] = Field(
        max_length=MAX_TEXTS,
        description="Strings, or objects with `text` or `words`, and any `id`.",
        examples=[["boil two eggs"]],
    )
    top_k: int = Field(
        0, ge=0, le=MAX_SERVED_TOP_K, description="How many of the most probable readings and labels to add."
    )
    min_probability: float = Field(0.0, ge=0, le=1, description="Less probable spans become O, and labels null.")


class PredictResponse(BaseModel):
    predictions: list[Prediction]


class RedactRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    texts: list[str] = Field(max_length=MAX_TEXTS, description="A name in one of them is masked in all.")
    recall: float = Field(0.98, gt=0, lt=1, description="The share of spans to cover, on average.")
    types: list[str] | None = Field(None, min_length=1, description="The types to mask. The default is all of them.")
    style: Masking = "label"
    patterns: bool = Field(True, description="Whether to mask identifiers of fixed form too, such as phone numbers.")


class RedactResponse(BaseModel):
    texts: list[str]
    warning: str | None = Field(None, description="Only if the text is unlike the model's own.")


def create_app(
    predictor: BasePredictor,
    *,
    token: str | None = None,
    max_body_bytes: int = 1_000_000,
    max_queue: int = 256,
    model_version: str | None = None,
) -> FastAPI:
    """Return the ASGI app of a model. Without a `model_version`, Label Studio takes it for a new one at each start."""
    # FastAPI's own documentation pages load their scripts from elsewhere, so only /openapi.json is served.
    app = FastAPI(title="seqvat", version=VERSION, docs_url=None, redoc_url=None, max_body_size=max_body_bytes)
    batcher = Batcher(predictor, max_queue=max_queue)
    page = Path(__file__).with_name("page.html").read_text(encoding="utf-8").replace("/* theme */", THEME + MARKS)
    page = page.replace("/* relations */", RELATION_SCRIPT)

    bearer = HTTPBearer(auto_error=False)  # its own refusal is a 403 in older releases of FastAPI

    async def authorise(given: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> None:
        check_token(given.credentials if given else None, token)

    guarded = [Depends(authorise)] if token else []

    @app.post("/predict", dependencies=guarded, response_model=PredictResponse, **_documented(PredictRequest))
    async def predict(request: Request) -> Response:
        """Tag each text."""
        body = await read_body(request)
        return Response(await unless_abandoned(request, _answer(body, batcher)), media_type="application/json")

    @app.post("/redact", dependencies=guarded, response_model=RedactResponse, **_documented(RedactRequest))
    async def redact(request: Request) -> Response:
        """Mask each text."""
        body = await read_body(request)
        return Response(await unless_abandoned(request, _redacted(body, batcher)), media_type="application/json")

    @app.post("/model/parse", response_model=ParseResult, **_documented(ParseRequest))
    async def parse_for_rasa(request: Request) -> Response:
        """Return the intent and entities of one message, as Rasa gives them."""
        body = await read_body(request)
        asked, header = await parse(body, ParseRequest), await bearer(request)
        # A bot sends its token in the body, and Rasa's other clients in the address.
        check_token(asked.token or request.query_params.get("token") or (header.credentials if header else None), token)
        answer = await unless_abandoned(request, _answer_as_rasa(asked.text, len(body), batcher))
        return Response(answer, media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    registry = CollectorRegistry()
    registry.register(ModelFigures(batcher))
    app.add_middleware(Timing, registry=registry)

    @app.get("/metrics", dependencies=guarded, include_in_schema=False)
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/model", dependencies=guarded)
    async def model() -> dict[str, Any]:
        """Return what the model tags, and the limits of this server."""
        return {
            "labels": predictor.span_labels,
            "has_spans": predictor.tagset.has_spans,
            "sentence_labels": predictor.labels,
            "relations": predictor.relation_labels,
            "hues": {label: hue_of(label) for label in (*predictor.span_labels, *predictor.relation_labels)},
            "nested": predictor.nests,
            "tokenizer": predictor.tokenizer.style,
            "columns": list(predictor.columns),
            "example": predictor.example,
            "limits": {
                "body_bytes": max_body_bytes,
                "texts": MAX_TEXTS,
                "words": MAX_WORDS,
                "top_k": MAX_SERVED_TOP_K,
                "queue": max_queue,
            },
            "seqvat_version": VERSION,
        }

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    version = model_version or f"seqvat-{secrets.token_hex(4)}"
    add_label_studio_routes(app, batcher, model_version=version, token=token)
    return app


def _documented(body: type[BaseModel]) -> dict[str, Any]:
    """Return the arguments that describe, in /openapi.json, a route that reads its own body."""
    refusals = {413: "Body too large", 422: "Bad body", 503: "Queue full"}
    content = {"application/json": {"schema": body.model_json_schema()}}
    return {
        "responses": {status: {"description": reason} for status, reason in refusals.items()},
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


async def _answer_as_rasa(text: str, size: int, batcher: Batcher) -> bytes:
    intents = batcher.predictor.labels.get(INTENT, ())
    result = payload_result(text, intents)
    if not result:
        thresholds = {head.name: head.threshold for head in batcher.predictor.description.heads}
        (prediction,) = await predict_or_refuse(batcher, Job([text], min(len(intents), MAX_SERVED_TOP_K), 0.0, size))
        result = parse_result(prediction, batcher.predictor.glossary, intents, thresholds.get(INTENT, 0.0))
    return json.dumps(result).encode()


async def _redacted(body: bytes, batcher: Batcher) -> bytes:
    """Answer a request to redact. Decoding and masking run in threads, so that other requests go on."""
    asked, predictor = await parse(body, RedactRequest), batcher.predictor
    try:
        redactor = await asyncio.to_thread(
            Redactor, predictor, recall=asked.recall, types=asked.types, style=asked.style, patterns=asked.patterns
        )
        for_model: list[Any] = await asyncio.to_thread(lambda: [text_for_model(Piece(text)) for text in asked.texts])
        read: list[Any] = await predict_or_refuse(batcher, Job(for_model, 0, 0.0, len(body), wants_readings=True))
        answer: dict[str, Any] = {"texts": await asyncio.to_thread(redactor.redact_texts, asked.texts, read)}
    except DataError as error:
        raise HTTPException(422, str(error)) from None
    oddities = redactor.take_oddities()
    if oddities:
        predictor.drift.warn_of(oddities)
        answer["warning"] = caution(oddities)
    return json.dumps(answer).encode()


async def _answer(body: bytes, batcher: Batcher) -> bytes:
    asked = await parse(body, PredictRequest)
    job = Job(list(asked.texts), asked.top_k, asked.min_probability, len(body))
    return json.dumps({"predictions": await predict_or_refuse(batcher, job)}).encode()
