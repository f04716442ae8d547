"""Cameras' addresses, and the form of them that is safe to show."""

import os
import re
from urllib.parse import quote

from ..errors import FastgaitError

_SCHEMES = "rtsp", "rtsps", "http", "https"
# Any scheme, so that a mistyped one hides its password too. `Path` leaves one slash of the two.
_START = re.compile(r"""[\s"']*([a-z][a-z0-9+.-]{1,15}):([/\\]+)""", re.IGNORECASE)
_PARTS = re.compile(r"(?:([^/?#]*)@)?((?:[\w.-]+|\[[\w:.%]+\])(?::\d{1,5})?)([/?#][^@]*)?")
# Some cameras take a password or a long token in the path, so only short plain words are shown.
_PLAIN_PATH = re.compile(r"(/[\w.-]{1,15}(?=[/?#]|$))*")


class Address:
    """As text it has no user, password or query. Only `secret` has them, and that is for FFmpeg alone."""

    def __init__(self, text: str) -> None:
        start = _START.match(text)
        if not start or start[1].lower() not in _SCHEMES:
            raise FastgaitError("A camera's address must begin with rtsp://, rtsps://, http:// or https://.")
        self.scheme, rest = start[1].lower(), text[start.end() :].strip()
        # Nobody can tell where a password with these marks ends, so none of such an address is shown.
        parts = _PARTS.fullmatch(rest) if rest.isprintable() else None
        if not parts:
            raise FastgaitError(
                f"The address must have the form {self.scheme}://USER:PASSWORD@HOST:PORT/PATH. "
                "In a password or a query, write / as %2F, ? as %3F, # as %23 and @ as %40."
            )
        path = _PLAIN_PATH.match(parts[3] or "")
        self._shown = f"{self.scheme}://{parts[2]}{path[0] if path else ''}"
        self.secret = f"{self.scheme}://{rest.replace(' ', quote(' '))}"

    def __repr__(self) -> str:
        return self._shown


def is_address(given: object) -> bool:
    """Only text can be one. A `Path` may have come from a folder's listing."""
    start = _START.match(given) if isinstance(given, str) else None
    return bool(start and start[2] == "//")


def refuse_address(given: object, where: str = "") -> None:
    """For all that takes a file, whose own errors would repeat the password."""
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not (isinstance(text, str) and _START.match(text)) or os.path.lexists(text):
        return
    try:
        shown = str(Address(text))
    except FastgaitError:
        shown = "This"
    raise FastgaitError(
        f"{where}{shown} is an address, and a file or a folder is needed here. Record a clip first. "
        "Cameras are read by `fastgait identify` and `Gallery.watch`."
    ) from None
