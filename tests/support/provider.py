"""A model provider on a loopback port, whose models do as each test scripts them."""

import asyncio
import inspect
import itertools
import json
import secrets
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field

from aiohttp import web

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


@dataclass
class Call:
    body: dict
    headers: dict
    request: web.Request
    raw: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def last(self):
        return self.messages[-1]

    @property
    def question(self):
        return next(message["content"] for message in reversed(self.messages) if message["role"] == "user")


def calls(*named_arguments):
    """A message that makes tool calls, each given as a name and its arguments."""
    return {
        "content": None,
        "tool_calls": [
            {
                "id": f"call_{secrets.token_hex(4)}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": given if isinstance(given, str) else json.dumps(given),
                },
            }
            for name, given in named_arguments
        ],
    }


def completion(message, usage=USAGE, finish_reason="stop"):
    message = {"content": message} if isinstance(message, str) else message
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish_reason}
    return web.json_response({"choices": [choice], "usage": usage})


def error(status, message="", headers=None, **more):
    return web.json_response({"error": {"message": message, **more}}, status=status, headers=headers)


def in_turn(*answers):
    """Each question gets these answers in order, and then the last one for ever."""
    counters = defaultdict(itertools.count)

    def script(call):
        answer = answers[min(next(counters[call.question]), len(answers) - 1)]
        return answer(call) if callable(answer) else answer

    return script


def after(seconds, answer):
    async def script(call):
        await asyncio.sleep(seconds)
        return answer(call) if callable(answer) else answer

    return script


def held_until(released, answer):
    async def script(_):
        while not released.is_set():  # noqa: ASYNC110 (the event belongs to another thread)
            await asyncio.sleep(0.02)
        return answer

    return script


def uses_tools(call):
    return (
        "It has shipped." if call.last["role"] == "tool" else calls(("lookup_order", {"order_id": "A1042"}))
    )


class Provider:
    """A script is text, a message, or a function from a `Call` to either or to a whole HTTP response."""

    def __init__(self, url):
        self.url = url
        self.scripts = {}
        self.routes = None
        """An aiohttp handler that takes every request instead, to stand in for another kind of service."""
        self.calls = defaultdict(list)
        self.open_calls = 0
        self.most_open_calls = 0

    async def answer(self, request):
        return await (self.routes or self.complete)(request)

    async def complete(self, request):
        raw, headers = await request.read(), {k.lower(): v for k, v in request.headers.items()}
        call = Call(json.loads(raw.decode(errors="replace")), headers, request, raw)
        model = call.body.get("model")
        self.calls[model].append(call)
        if model not in self.scripts:
            return error(404, f"no model {model}")
        self.open_calls += 1
        self.most_open_calls = max(self.most_open_calls, self.open_calls)
        try:
            answer = self.scripts[model]
            answer = answer(call) if callable(answer) else answer
            answer = await answer if inspect.isawaitable(answer) else answer
        finally:
            self.open_calls -= 1
        return answer if isinstance(answer, web.StreamResponse) else completion(answer)


class ProviderHost:
    """One port for all tests. Each gets a provider under a path of its own, and so its own limits."""

    def __init__(self):
        self.address = None
        self._providers = {}

    def new_provider(self):
        name = secrets.token_hex(4)
        self._providers[name] = Provider(f"http://{self.address}/{name}/v1")
        return self._providers[name]

    async def handle(self, request):
        return await self._providers[request.match_info["name"]].answer(request)


@contextmanager
def host_providers():
    host, loop = ProviderHost(), asyncio.new_event_loop()
    app = web.Application(client_max_size=1 << 27)
    app.router.add_route("*", "/{name}/{rest:.*}", host.handle)
    runner = web.AppRunner(
        app, handler_cancellation=True, shutdown_timeout=0.1, max_field_size=1 << 14, access_log=None
    )

    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        host.address = f"127.0.0.1:{runner.addresses[0][1]}"

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield host
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
