import gzip
import json
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from duet_sdk import Duet


class FakeDuet:
    """It stores everything, once it has used up `faults`.

    A fault is a status, a body and headers, a function from the items to those or to None, "hang" or "hang up".
    """

    key = "duet_key_for_tests"

    def __init__(self, url):
        self.url = url
        self.faults = deque()
        self.requests = []
        self.stored = []
        self.released = threading.Event()

    @property
    def ids(self):
        return [item["id"] for item in self.stored]

    def answer(self, request):
        self.requests.append(request)
        fault = self.faults.popleft() if self.faults else None
        if fault == "hang":
            self.released.wait()
        elif fault := fault(request.items) if callable(fault) else fault:
            return fault
        self.stored += request.items
        return 200, {"stored": len(request.items), "rejected": []}, {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        items = json.loads(body, parse_constant=pytest.fail)
        request = SimpleNamespace(path=self.path, headers=self.headers, items=items, at=time.monotonic())
        answer = self.server.fake.answer(request)
        if answer == "hang up":
            self.close_connection = True
            return
        status, said, headers = answer
        data = (said if isinstance(said, str) else json.dumps(said)).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """Both clients honour a developer's proxy settings, and these tests stay on loopback."""
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def fake():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fake = FakeDuet(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.fake
        server.fake.released.set()
        server.shutdown()


@pytest.fixture
def connect(fake):
    """Its clients send only when flushed or full, so that a test decides what shares a batch."""
    made = []

    def make(agent="Desk", **settings):
        usual = {"url": fake.url, "api_key": fake.key, "batch_delay": 3600, "flush_timeout": 60}
        made.append(Duet(agent, **usual | settings))
        return made[-1]

    yield make
    for client in made:
        client.close(0)


@pytest.fixture
def sdk(connect):
    return connect()
