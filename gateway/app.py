"""The gateway as an ASGI app: who is asking, whether they may, and which model answers."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

import msgspec
import structlog

from ..core.kit.runtime import Runtime
from ..core.rollouts.access import KEY_PREFIX
from ..core.rollouts.records import RequestRecord, new_request_uid
from ..core.rollouts.rollouts import position_of
from ..core.rollouts.routing import BASE_PATH, Route
from ..core.rollouts.tables import RequestOutcome, Stage
from ..core.workspaces.credentials import digest_of
from .admission import WINDOW_SECONDS, Admission, Pin, Throttled
from .asgi import JSON, ClientLeft, Receive, Refused, Scope, Send, respond
from .exchange import Exchange
from .metrics import Metrics
from .metrics_page import MetricsPage
from .open_calls import OpenCalls
from .presence import Presence
from .recorder import Recorder
from .redis_line import RedisState
from .requests import conversation_id_of, receive_request
from .routes import Routes, Served
from .shadows import Shadows

COMPLETIONS_PATH = f"{BASE_PATH}/chat/completions"
METRICS_PATH = "/metrics"
BEAT_SECONDS = 1
# After the server has drained: for cancelled requests, for shadow calls, and for records to reach Redis.
CLOSE_SECONDS = (2, 3, 5)
NOT_RETRIED = (b"x-should-retry", b"false")

log = structlog.get_logger()


class Gateway:
    def __init__(self, runtime: Runtime, *, is_alone: bool) -> None:
        self._clock, self._is_alone = runtime.clock, is_alone
        self._metrics, self._redis = Metrics(), RedisState()
        self._routes = Routes(runtime)
        self._admission = Admission(runtime.settings.redis_url.get_secret_value(), self._redis)
        self._recorder = Recorder(runtime, self._redis, self._metrics)
        self._open_calls = OpenCalls(runtime, self._redis)
        self._shadows = Shadows(self._recorder, self._open_calls)
        self._presence = Presence(runtime, self._redis, self._metrics)
        self._metrics_page = MetricsPage(runtime, self._presence)
        self._tasks: list[asyncio.Task[None]] = []
        self._open = 0
        made_at = monotonic()
        self._metrics.open.set_function(lambda: self._open)
        self._metrics.redis_up.set_function(lambda: self._redis.is_up)
        self._metrics.routes_age.set_function(lambda: monotonic() - (self._routes.read_at or made_at))

    @staticmethod
    def serves(path: str) -> bool:
        return path.startswith("/api/gateway/") or path == METRICS_PATH

    async def start(self) -> None:
        loops = (self._routes.run, self._admission.run, self._recorder.run, self._open_calls.run, self._beat)
        self._tasks = [asyncio.create_task(_or_stop(loop)) for loop in loops]
        await self._routes.catch_up()

    async def close(self) -> None:
        for_requests, for_shadows, for_records = CLOSE_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(for_requests):
                while self._open:  # noqa: ASYNC110 (a count costs a request less than an event would)
                    await asyncio.sleep(0.01)
        await self._shadows.close(for_shadows)
        await self._recorder.flush(for_records)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._presence.close()

    async def _beat(self) -> None:
        while True:
            # The one inside the API often has no traffic, and then takes no part of a limit.
            is_serving = self._is_alone or monotonic() - self._admission.last_asked < WINDOW_SECONDS
            others = await self._presence.beat(is_serving)
            if others is not None:
                self._admission.other_workers = others
            self._recorder.add_counts()
            await asyncio.sleep(BEAT_SECONDS if self._redis.is_up else BEAT_SECONDS / 4)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        self._open += 1
        try:
            if scope["path"] == COMPLETIONS_PATH and scope["method"] == "POST":
                await self._complete(headers, receive, send)
            else:
                await self._answer_other(scope, headers, send)
        except Refused as refused:
            self._metrics.refusals.labels(refused.code).inc()
            await respond(send, refused.status, refused.headers, refused.body)
        except ClientLeft:
            pass
        finally:
            self._open -= 1

    async def _complete(self, headers: dict[bytes, bytes], receive: Receive, send: Send) -> None:
        key = _key_in(headers)
        served = self._routes.by_key_digest.get(digest_of(key))
        if not (served and served.incumbent and served.route.version.requests_per_minute):
            served = await self._look_again(key)
        route, incumbent, candidate = served.route, served.incumbent, served.candidate
        workspace_uid, limit = route.version.workspace_uid, route.version.requests_per_minute
        assert incumbent and limit  # noqa: PT018
        conversation_id = conversation_id_of(headers.get(b"duet-conversation-id"))
        request = await receive_request(receive, headers)

        record = RequestRecord(
            new_request_uid(), route.agent_uid, self._clock(), RequestOutcome.THROTTLED, conversation_id
        )
        record.stage, record.window, record.streamed = route.stage, route.window, request.streamed
        pin = _pin(route, conversation_id) if candidate and route.stage is not Stage.FULL else None
        try:
            is_pinned = await self._admission.admit(workspace_uid, limit, pin)
        except Throttled as throttled:
            record.status = 429
            await self._recorder.throttled(record)
            raise _over_the_limit(limit, throttled.retry_after, record.uid) from None

        exchange = Exchange(request, headers, record, send)
        is_the_candidates = pin is None or (pin.only_asks and not is_pinned)
        if candidate and candidate.meter and is_the_candidates and not self._recorder.is_keeping_up:
            # Its answer could go unbilled. That is no fault of either model's, so no gate counts the request.
            candidate, record.window = None, None
        if candidate and is_the_candidates:
            with self._open_calls.of_the_candidate(record):
                await exchange.serve(candidate, incumbent, receive, self._recorder)
            return
        await exchange.serve(incumbent, None, receive, self._recorder)
        if (
            candidate
            and route.stage is Stage.SHADOW
            and record.outcome in (RequestOutcome.ANSWERED, RequestOutcome.FAILED)
        ):
            self._shadows.start(exchange, candidate)

    async def _look_again(self, key: str) -> Served:
        if not key.startswith(KEY_PREFIX):
            raise _bad_key(f"Send the agent's gateway key, which starts with {KEY_PREFIX}, as the API key.")
        await self._routes.catch_up()
        if self._routes.read_at is None:
            raise Refused(
                503, "gateway_not_ready", "The gateway has not been able to read its database yet. Try again."
            )
        if (served := self._routes.by_key_digest.get(digest_of(key))) is None:
            raise _bad_key("This gateway key is not known here, or has been revoked.")
        if not served.route.version.requests_per_minute:
            remedy = "An owner or an admin sets it with `duetmachines gateway limit --rpm N`."
            raise Refused(
                503,
                "rate_limit_not_set",
                f"The workspace has no rate limit yet. {remedy}",
                headers=[NOT_RETRIED],
            )
        if not served.incumbent:
            remedy = "An owner or an admin sets it with `duetmachines gateway connect`."
            raise Refused(
                409,
                "current_model_not_set",
                f"The agent has no current model yet. {remedy}",
                headers=[NOT_RETRIED],
            )
        return served

    async def _answer_other(self, scope: Scope, headers: dict[bytes, bytes], send: Send) -> None:
        if scope["path"] == METRICS_PATH:
            await self._metrics_page.serve(_key_in(headers), send)
        elif scope["path"] == "/healthz":
            # It can answer without either store, so neither takes it out of a load balancer.
            is_ready = self._routes.read_at is not None
            health = msgspec.json.encode({"routes": is_ready, "redis": self._redis.is_up})
            await respond(send, 200 if is_ready else 503, [JSON], health)
        elif scope["path"] == COMPLETIONS_PATH:
            raise Refused(405, "method_not_allowed", "Use POST.", headers=[(b"allow", b"POST")])
        else:
            raise Refused(
                404, "unknown_url", f"The gateway serves only Chat Completions, at POST {COMPLETIONS_PATH}."
            )


def _key_in(headers: dict[bytes, bytes]) -> str:
    key = headers.get(b"authorization", b"").strip().rpartition(b" ")[2].decode("latin-1")
    # Azure's clients send it in a header of their own.
    return (
        key if key.startswith(KEY_PREFIX) else headers.get(b"api-key", b"").strip().decode("latin-1") or key
    )


def _pin(route: Route, conversation_id: str) -> Pin:
    position = position_of(route.salt, conversation_id)
    key = f"duet:gateway:{{{route.version.workspace_uid}}}:{position:x}"
    return Pin(key, route.version.idle_minutes * 60, only_asks=position < route.threshold)


def _bad_key(message: str) -> Refused:
    return Refused(401, "invalid_api_key", message)


def _over_the_limit(limit: int, retry_after: int, uid: str) -> Refused:
    return Refused(
        429,
        "rate_limit_exceeded",
        f"The workspace is over its limit of {limit:,} requests a minute. Try again in {retry_after} s.",
        headers=[(b"retry-after", b"%d" % retry_after), (b"duet-request-id", uid.encode())],
    )


async def _or_stop(loop: Callable[[], Awaitable[None]]) -> None:
    """Without one of its loops a worker would hang its requests. It stops instead, and is started again."""
    try:
        await loop()
    except Exception:
        log.exception("the gateway cannot go on")
        os.kill(os.getpid(), signal.SIGTERM)
