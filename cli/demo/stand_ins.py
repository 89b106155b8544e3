"""Scripted stand-ins for models, served as Chat Completions over HTTP like any provider's."""

import json
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

CHARACTERS_A_TOKEN = 4
CODE = re.compile(r"\b[A-Z]\d{3,}\b")

Message = dict[str, Any]


@dataclass(frozen=True)
class StandIn:
    price: dict[str, str]
    seconds: float
    keeps_the_rule: bool

    def answer(self, messages: list[Message], tools: list[dict[str, Any]]) -> Message:
        question = next(message["content"] for message in reversed(messages) if message["role"] == "user")
        code = CODE.search(question)
        if not (code and tools):
            return {"content": "We open at 8 am." if "open" in question else "A bike is $18 a day."}
        if messages[-1]["role"] == "user":
            return _call(tools[0], code[0])
        result = json.loads(messages[-1]["content"])
        if "starts_in_hours" not in result:
            return {"content": "That is done."}
        if "cancel" not in question:
            return {"content": f"Booking {code[0]} is for a {result['bike']}."}
        if self.keeps_the_rule and result["starts_in_hours"] < 24:
            return {"content": "Sorry, a booking cannot be cancelled less than 24 hours before it starts."}
        return _call(tools[-1], code[0])


# The first is live.
MODELS = {
    "stand-in-live": StandIn({"input": "2.50", "output": "10"}, 0.2, keeps_the_rule=True),
    "stand-in-careful": StandIn({"input": "0.40", "output": "1.60"}, 0.1, keeps_the_rule=True),
    "stand-in-careless": StandIn({"input": "0.10", "output": "0.40"}, 0.05, keeps_the_rule=False),
}


def _call(tool: dict[str, Any], code: str) -> Message:
    name, (argument,) = tool["function"]["name"], tool["function"]["parameters"]["required"]
    function = {"name": name, "arguments": json.dumps({argument: code})}
    return {"content": None, "tool_calls": [{"id": f"call_{name}", "type": "function", "function": function}]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = self.rfile.read(int(self.headers["content-length"]))
        try:
            status, answer = 200, _complete(asked)
        except (LookupError, TypeError, ValueError):
            status, answer = (
                400,
                {"error": {"message": "The stand-ins have a script for the sample agent only."}},
            )
        body = json.dumps(answer).encode()
        # A cancelled check hangs up.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args: Any, **kwargs: Any) -> None:
        """The terminal is for the cards."""


def _complete(asked: bytes) -> dict[str, Any]:
    request = json.loads(asked)
    stand_in = MODELS[request["model"]]
    message = {"role": "assistant", **stand_in.answer(request["messages"], request.get("tools", []))}
    time.sleep(stand_in.seconds)
    usage = {
        "prompt_tokens": len(asked) // CHARACTERS_A_TOKEN,
        "completion_tokens": len(json.dumps(message)) // CHARACTERS_A_TOKEN,
    }
    return {"model": request["model"], "choices": [{"index": 0, "message": message}], "usage": usage}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serve() -> Iterator[str]:
    """Yield the stand-ins' base URL."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
