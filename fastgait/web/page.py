"""The page, with its style and script inside it, so that no request goes without the token."""

import base64
import hashlib
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import HTMLResponse


def _text(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def page(_: Request) -> HTMLResponse:
    style, script = _text("page.css"), _text("page.js")
    html = _text("page.html").replace("/* page.css */", style).replace("/* page.js */", script)
    # Trusted types make the browser itself refuse to parse any text as HTML.
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    )
    return HTMLResponse(html, headers={"Content-Security-Policy": policy})
