"""Read requests' bodies, into memory alone and within limits."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request

from ..sources.limits import mib

LARGEST_UPLOAD = 512 << 20
_ALL_UPLOADS = 2 * LARGEST_UPLOAD  # in memory at once
_LARGEST_JSON = 1 << 20
_STALL_SECONDS = 30
T = TypeVar("T")


def _length(request: Request, limit: int) -> int:
    """The server holds a body to its stated length, so a long one is refused before any is read."""
    if "content-length" not in request.headers or "transfer-encoding" in request.headers:
        raise HTTPException(411, "Send a body with a Content-Length.")
    if (length := int(request.headers["content-length"])) > limit:
        raise HTTPException(413, f"This is past the limit of {mib(limit)}.")
    return length


async def _read(request: Request) -> bytes:
    body = io.BytesIO()
    try:
        async with asyncio.timeout(_STALL_SECONDS) as limit:
            async for chunk in request.stream():
                body.write(chunk)
                limit.reschedule(asyncio.get_running_loop().time() + _STALL_SECONDS)
    except TimeoutError:
        raise HTTPException(408, "The upload stalled.") from None
    return body.getvalue()


async def parsed(request: Request, kind: type[T]) -> T:
    _length(request, _LARGEST_JSON)
    try:
        return msgspec.json.decode(await _read(request), type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HTTPException(400, f"The request is not as the API asks: {error}.") from None


class Uploads:
    """A video is the whole body. Forms are not parsed, since the framework would spool them to disk."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def video(self, request: Request) -> AsyncIterator[bytes]:
        length = _length(request, LARGEST_UPLOAD)
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            raise HTTPException(415, "Send the video itself as the body, not a form.")
        if self._held + length > _ALL_UPLOADS:
            raise HTTPException(503, "Too many uploads are waiting. Try again soon.", {"Retry-After": "5"})
        self._held += length
        try:
            yield await _read(request)
        finally:
            self._held -= length
