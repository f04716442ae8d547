"""Run the page and its sources, on loopback."""

import os
import secrets
import socket

import uvicorn

from ..errors import FastgaitError
from ..gallery.intake import Intake
from .api import application

_HOST = "127.0.0.1"
_UNWIND_SECONDS = 3


class Server(uvicorn.Server):
    """It takes its port when made, or any free one for 0. `address` is the page's, with a new token."""

    def __init__(self, intake: Intake, port: int) -> None:
        try:
            self._socket = socket.create_server((_HOST, port))
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise FastgaitError(f"Port {port} cannot be used: {cause}. Choose another with --port.") from None
        self.intake, self.token, self.port = intake, secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self.address = f"http://{_HOST}:{self.port}/?token={self.token}"
        config = uvicorn.Config(
            application(intake, self.token),
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold the token and people's names
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_UNWIND_SECONDS,
        )
        super().__init__(config)

    def serve_until_stopped(self) -> None:
        """Until a signal comes, or `should_exit` is set."""
        self.intake.start()
        try:
            self.run([self._socket])
        finally:
            self.intake.stop()
            self.intake.join(_UNWIND_SECONDS)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.intake.stop()  # first, since streams of events and uploads would keep the server waiting
        await super().shutdown(sockets)
