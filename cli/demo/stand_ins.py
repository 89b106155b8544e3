"""Serving the stand-ins as Chat Completions over HTTP, like any provider's models, and a receiver for alerts."""

import json
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .models import MODELS, complete

HOST = "127.0.0.1"
ALERTS_PATH = "/alerts"
NO_SCRIPT = {"error": {"message": "The stand-ins have scripts for the demo's agents only."}}


def base_url(port: int) -> str:
    return f"http://{HOST}:{port}/v1"


def alerts_url(port: int) -> str:
    return f"http://{HOST}:{port}{ALERTS_PATH}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A cancelled check hangs up.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        asked = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, answer = (200, {}) if self.path == ALERTS_PATH else _respond(asked)
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: Any, **kwargs: Any) -> None:
        """The terminal is for the cards."""


def _respond(asked: bytes) -> tuple[int, dict[str, Any]]:
    try:
        answer = complete(json.loads(asked))
    except (LookupError, TypeError, ValueError):
        return 400, NO_SCRIPT
    time.sleep(MODELS[answer["model"]].seconds * random.uniform(0.7, 1.3))
    return 200, answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serve(usual_port: int) -> Iterator[int]:
    """Yield the port. To Duet, a model at another URL is another model, so it is the usual one if that is free."""
    try:
        server = _Server((HOST, usual_port), _Handler)
    except OSError:
        server = _Server((HOST, 0), _Handler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
