"""The local page and its HTTP API, over `gallery`. It needs the `web` extra."""
