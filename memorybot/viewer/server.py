"""Serves the app on the loopback address."""

import errno
import socket
from typing import Any

from flask import Flask
from werkzeug.serving import WSGIRequestHandler, make_server

from memorybot.errors import MemorybotError

DEFAULT_PORT = 7315

_LOOPBACK = "127.0.0.1"


class _Unlogged(WSGIRequestHandler):
    """A request's line holds the token or what was searched for, and so does the complaint about a malformed one."""

    def log(self, type: str, message: str, *args: Any) -> None:
        pass


def listen(port: int | None) -> socket.socket:
    """Bound here, since Werkzeug would print its own message and exit."""
    try:
        return socket.create_server((_LOOPBACK, DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        why = "another program is using it" if error.errno == errno.EADDRINUSE else "the system refused"
        raise MemorybotError(
            f"Cannot listen on port {port}: {why}.", "Name another with --port, or let --port 0 pick one."
        ) from error


def address(listener: socket.socket, token: str) -> str:
    return f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}"


def serve(app: Flask, listener: socket.socket) -> None:
    """Until Ctrl-C. It has threads, as a browser holds idle connections open."""
    host, port = listener.getsockname()
    make_server(
        host, port, app, threaded=True, request_handler=_Unlogged, fd=listener.fileno()
    ).serve_forever()
