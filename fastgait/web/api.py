"""The HTTP API. Each route parses a request and calls the review. docs/serve.md lists them."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from ..clips.cameras import StoppedError
from ..errors import FastgaitError, NeedsForceError
from ..gallery.intake import Intake
from ..gallery.review import GoneError
from .bodies import LARGEST_UPLOAD, Uploads, parsed
from .guard import Guard
from .page import page

_VIDEOS_AT_ONCE = 2  # more would only take the cores from the cameras
_POLL_SECONDS = 0.1
_QUIET_SECONDS = 15  # after which a stream says something, so that tunnels keep it open
# The library's advice names the command line's options.
_ADVICE = {
    "Choose with --pass, or use --force": "Choose fewer passes, or force it",
    "use --force": "force it",
}


class _Passes(msgspec.Struct, forbid_unknown_fields=True):
    passes: list[str]


class _Rejection(_Passes):
    name: str


class _Enrolment(_Passes):
    name: str
    consent: bool = False
    force: bool = False


class _Renaming(msgspec.Struct, forbid_unknown_fields=True):
    old: str
    new: str
    force: bool = False


class _Forgetting(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    clip: str | None = None


class _Upload(msgspec.Struct, forbid_unknown_fields=True):
    clip: str = "upload"
    enroll: str | None = None
    consent: bool = False
    force: bool = False
    token: str = ""


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    """In ASCII, since a file's name need not be valid Unicode."""
    return Response(json.dumps(content), status, headers, "application/json")


def _require_consent(consent: bool) -> None:
    if not consent:
        raise HTTPException(400, "Enrol only people who have agreed to it, and confirm that with consent.")


class _Api:
    def __init__(self, intake: Intake) -> None:
        self._intake, self._review, self._uploads = intake, intake.review, Uploads()
        self._decoding = asyncio.Semaphore(_VIDEOS_AT_ONCE)

    def passes(self, _: Request) -> Response:
        review = self._review
        limits = {"passes": review.most, "seconds": review.seconds, "upload_bytes": LARGEST_UPLOAD}
        return _json({"groups": review.groups(), "crowded_out": review.crowded_out, "limits": limits})

    def picture(self, request: Request) -> Response:
        return Response(self._review.picture(request.path_params["id"]), media_type="image/jpeg")

    def people(self, _: Request) -> Response:
        return _json({"people": self._review.people()})

    async def clips(self, request: Request) -> Response:
        try:
            asked = msgspec.convert(dict(request.query_params), _Upload, strict=False)
        except msgspec.ValidationError as error:
            raise HTTPException(400, f"The query is not as the API asks: {error}.") from None
        if asked.enroll is not None:
            _require_consent(asked.consent)
        async with self._uploads.video(request) as video, self._decoding:
            if asked.enroll is None:
                return _json(await run_in_threadpool(self._intake.identify, asked.clip, video))
            enroll = self._intake.enroll
            return _json(await run_in_threadpool(enroll, asked.enroll, asked.clip, video, asked.force))

    async def enroll(self, request: Request) -> Response:
        asked = await parsed(request, _Enrolment)
        _require_consent(asked.consent)
        return await _counting("added", self._review.enroll, asked.name, asked.passes, asked.force)

    async def reject(self, request: Request) -> Response:
        asked = await parsed(request, _Rejection)
        await run_in_threadpool(self._review.reject, asked.name, asked.passes)
        return _json({"rejected": len(set(asked.passes))})

    async def dismiss(self, request: Request) -> Response:
        return await _counting("dismissed", self._review.dismiss, (await parsed(request, _Passes)).passes)

    async def rename(self, request: Request) -> Response:
        asked = await parsed(request, _Renaming)
        return await _counting("renamed", self._review.rename, asked.old, asked.new, asked.force)

    async def forget(self, request: Request) -> Response:
        asked = await parsed(request, _Forgetting)
        return await _counting("removed", self._review.forget, asked.name, asked.clip)

    async def events(self, _: Request) -> Response:
        return StreamingResponse(self._events(self._review.serial), media_type="text/event-stream")

    async def _events(self, serial: int) -> AsyncIterator[str]:
        """Each listener looks for itself, so a slow one holds up nothing and fills no queue."""
        version, status, quiet = None, None, 0.0
        while not self._intake.stopped.is_set():
            if version != self._review.version:
                version = self._review.version
                passes, serial = await run_in_threadpool(self._review.since, serial)
                yield "".join(_event("pass", one) for one in passes) + _event("change", {"version": version})
            if status != (present := self._intake.status()) or quiet > _QUIET_SECONDS:
                status, quiet = present, 0.0
                yield _event("status", status)
            await asyncio.sleep(_POLL_SECONDS)
            quiet += _POLL_SECONDS


async def _counting(word: str, job: Callable[..., int], *arguments: Any) -> Response:
    return _json({word: await run_in_threadpool(job, *arguments)})


def _event(kind: str, content: Any) -> str:
    return f"event: {kind}\ndata: {json.dumps(content)}\n\n"


async def _failure(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, StoppedError | ClientDisconnect):
        return _json({"error": "The request was cut short."}, 503)
    if isinstance(error, OSError):
        return _json({"error": f"{error.filename or 'The gallery'}: {error.strerror}."}, 500)
    message = str(error)
    if not isinstance(error, NeedsForceError):
        return _json({"error": message}, 404 if isinstance(error, GoneError) else 422)
    for option, words in _ADVICE.items():
        message = message.replace(option, words)
    return _json({"error": message}, 409)


def application(intake: Intake, token: str) -> ASGIApp:
    api = _Api(intake)
    routes = [
        Route("/", page),
        Route("/api/passes", api.passes),
        Route("/api/passes/{id}/picture", api.picture),
        Route("/api/people", api.people),
        Route("/api/events", api.events),
        Route("/api/clips", api.clips, methods=["POST"]),
        Route("/api/enroll", api.enroll, methods=["POST"]),
        Route("/api/reject", api.reject, methods=["POST"]),
        Route("/api/dismiss", api.dismiss, methods=["POST"]),
        Route("/api/rename", api.rename, methods=["POST"]),
        Route("/api/forget", api.forget, methods=["POST"]),
    ]
    failures = HTTPException, FastgaitError, StoppedError, ClientDisconnect, OSError
    return Guard(Starlette(routes=routes, exception_handlers=dict.fromkeys(failures, _failure)), token)
