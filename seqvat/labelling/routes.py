"""The page of `seqvat label` and its routes, and who may use them."""

import asyncio
import base64
import hashlib
import ipaddress
import json
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from seqvat.common.errors import DataError
from seqvat.common.theme import MARKS, THEME
from seqvat.common.version import VERSION
from seqvat.data.spans import Span
from seqvat.labelling.examples import Marks
from seqvat.labelling.session import Session, UnknownText
from seqvat.serving.steps import check_token, parse, read_body

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("requests.js", "editor.js", "progress.js", "main.js")
_MAX_BODY_BYTES = 1_000_000
_LONGEST_NAME = 100


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Span(BaseModel):
    """A span. Other keys are ignored, so that a suggestion or a prediction can be sent back as it is."""

    model_config = ConfigDict(strict=True)

    start: int
    end: int
    label: str


class _ByPerson(_Body):
    by: str = Field("", max_length=_LONGEST_NAME)


class _Answer(_ByPerson):
    id: str
    spans: list[_Span] | None = None
    intent: str | None = None
    types: list[str] | None = None
    skip: bool = False

    def marks(self) -> Marks | None:
        """Return what it marks, or None for a skip."""
        if self.skip:
            if self.spans or self.intent:
                raise DataError("", "an answer that skips its text cannot also mark it")
            return None
        if self.spans is None and self.intent is None:
            raise DataError("", 'give `spans`, which is [] for a text that has none, or "skip": true')
        return Marks(tuple(sorted(Span(each.start, each.end, each.label) for each in self.spans or ())), self.intent)


class _NewType(_Body):
    name: str


def create_app(session: Session, *, token: str | None = None, default_person: str = "") -> FastAPI:
    """Return the ASGI app of a session. Without a token, it answers only requests that name a loopback host."""

    async def check_host(request: Request) -> None:
        # A site can point its own name at 127.0.0.1, and the browser then takes this server for a part of that site.
        if not token and not _names_loopback(request.headers.get("host", "")):
            raise HTTPException(403, "without a token, this server answers only as localhost or 127.0.0.1")

    async def authorise(request: Request) -> None:
        _refuse_other_sites(request)
        given = await HTTPBearer(auto_error=False)(request)
        check_token(given.credentials if given else None, token)

    app = FastAPI(
        title="seqvat label",
        version=VERSION,
        openapi_url=None,
        max_body_size=_MAX_BODY_BYTES,
        dependencies=[Depends(check_host)],
        exception_handlers={DataError: _refusal, OSError: _failure_to_save},
    )
    page, headers = _page()

    @app.get("/")
    async def home() -> HTMLResponse:
        return HTMLResponse(page, headers=headers)

    app.include_router(_routes(session, default_person), dependencies=[Depends(authorise)])
    return app


def _routes(session: Session, default_person: str) -> APIRouter:
    """Return the routes below /label. The session is called in threads, since it waits for the disk."""
    routes = APIRouter(prefix="/label")

    @routes.get("/next")
    def next_text(by: Annotated[str, Query(max_length=_LONGEST_NAME)] = "") -> Response:
        return _json(session.next_text(by))

    @routes.post("/answer")
    async def answer(request: Request) -> Response:
        body = await parse(await read_body(request), _Answer)
        types = [] if body.spans is None and not body.skip else body.types  # an intent alone says nothing of spans
        await asyncio.to_thread(session.answer, body.by, body.id, body.marks(), types)
        return _json({"saved": body.id})

    @routes.post("/undo")
    async def undo(request: Request) -> Response:
        body = await parse(await read_body(request), _ByPerson)
        return _json(await asyncio.to_thread(session.undo, body.by))

    @routes.get("/progress")
    def progress() -> Response:
        return _json(session.progress())

    @routes.get("/alternatives")
    def alternatives(id: str) -> Response:
        return _json({"alternatives": session.alternatives(id)})

    @routes.get("/answers")
    def search(q: str = "") -> Response:
        return _json(session.search(q))

    @routes.get("/schema")
    def schema() -> Response:
        return _json(session.schema() | {"by": default_person})

    @routes.post("/types")
    async def add_type(request: Request) -> Response:
        body = await parse(await read_body(request), _NewType)
        await asyncio.to_thread(session.add_type, body.name)
        return _json(session.schema())

    @routes.get("/doubts")
    def doubts() -> Response:
        return _json({"answers": session.doubts()})

    @routes.post("/doubts")
    def find_doubts() -> Response:
        session.request("doubts")
        return _json(session.progress(), 202)

    @routes.post("/finish")
    def finish() -> Response:
        session.request("full")
        return _json(session.progress(), 202)

    return routes


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _refuse_other_sites(request: Request) -> None:
    """Refuse a request that a browser sends for any page but this server's own. A script sends neither header."""
    origin, host = request.headers.get("origin"), request.headers.get("host")
    is_other_origin = origin is not None and origin not in (f"http://{host}", f"https://{host}")
    if is_other_origin or request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise HTTPException(403, "another site may not use this server")


def _page() -> tuple[str, dict[str, str]]:
    """Return the page with its styles and scripts inside, and headers that let it run nothing else."""

    def read(name: str) -> str:
        return (_PAGE / name).read_text(encoding="utf-8")

    script = "\n".join(map(read, _SCRIPTS))
    page = read("page.html").replace("/* styles */", THEME + MARKS + read("page.css")).replace("/* scripts */", script)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; connect-src 'self'; "
        "img-src data:; frame-ancestors 'none'"
    )
    return page, {"Content-Security-Policy": policy}


def _json(content: object, status: int = 200) -> Response:
    return Response(json.dumps(content), status, {"Cache-Control": "no-store"}, media_type="application/json")


async def _refusal(request: Request, error: Exception) -> Response:
    return _json({"detail": str(error)}, 404 if isinstance(error, UnknownText) else 422)


async def _failure_to_save(request: Request, error: OSError) -> Response:
    return _json({"detail": f"cannot write {error.filename}: {error.strerror}"}, 507)
