"""What happens around every request to the API: it gets an id, is held to the limits, and leaves a line in the log."""

import asyncio
import gc
import re
import secrets
from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Any

import structlog
from litestar import Response
from litestar.connection import ASGIConnection

from ..core.kit.refusals import Refusal
from ..core.workspaces.callers import Caller
from ..core.workspaces.credentials import digest_of, unauthenticated
from .bodies import Body
from .limits import SMALL_BYTES, Busy, Limits

SESSION_COOKIE = "duet_session"
GIVEN_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
# A load balancer asks it all day, without a key.
READINESS = "/healthz"
BYTES_BETWEEN_COLLECTIONS = 32 * 1024 * 1024

Connection = ASGIConnection[Any, Any, Any, Any]

log = structlog.get_logger()


@dataclass
class Visit:
    limits: Limits
    address: str
    credential: str
    """A digest of whatever key or cookie came with it, valid or not."""
    caller: Caller | None = None
    size: int = 0
    room: tuple[str, int] = ("", 0)
    """Whose room it has taken, and how much."""

    def count(self) -> None:
        self.limits.count_request(self.credential, self.address)

    async def count_patiently(self) -> None:
        while True:
            try:
                return self.count()
            except Busy as busy:
                await asyncio.sleep(busy.seconds)

    def hold(self, size: int) -> None:
        self.size += size
        if self.size > SMALL_BYTES:
            if self.caller is None:
                raise unauthenticated(
                    f"A request of more than {SMALL_BYTES >> 10} KiB needs a valid API key."
                )
            self.limits.take_room(self.caller.workspace_uid, self.size - self.room[1])
            self.room = self.caller.workspace_uid, self.size


_visit: ContextVar[Visit | None] = ContextVar("visit", default=None)


def note_caller(secret: str, caller: Caller | None) -> None:
    """Only the secret that was checked becomes a sender, whatever else came with it."""
    if visit := _visit.get():
        visit.caller, visit.credential = caller, digest_of(secret)
        visit.limits.accept(visit.credential, caller is not None)


def hold(size: int) -> None:
    """Count what a body has unfolded into, until the request ends."""
    if visit := _visit.get():
        visit.hold(size)


class Visits:
    def __init__(
        self,
        app: Any,
        limits: Limits,
        key_headers: Collection[str],
        refuse: Callable[[Connection, Refusal], Response[Any]],
    ) -> None:
        self._app, self._limits, self._refuse = app, limits, refuse
        self._key_headers = ["authorization", *key_headers]
        self._uncollected = 0

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan" or scope["path"] == READINESS:
            await self._app(scope, receive, send)
            return
        # Litestar leaves the body in the state, and the server keeps its own scope while the connection is idle.
        scope = {**scope, "state": {}}
        connection: Connection = ASGIConnection(scope)
        given = connection.headers.get("x-request-id", "")
        request_id = given if GIVEN_ID.fullmatch(given) else f"api_{secrets.token_hex(8)}"
        address = connection.client.host if connection.client else ""
        visit, began, status = (
            Visit(self._limits, address, self._credential_of(connection)),
            monotonic(),
            None,
        )

        async def send_with_id(message: Any) -> None:
            nonlocal status
            if message["type"].endswith("http.response.start"):
                status = message["status"]
                message["headers"] = [*message["headers"], (b"duet-request-id", request_id.encode())]
            await send(message)

        token = _visit.set(visit)
        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                serve = self._serve_socket if scope["type"] == "websocket" else self._serve_request
                await serve(connection, visit, receive, send_with_id)
            finally:
                _visit.reset(token)
                self._tidy(visit)
                # Without the query, where a sign-in link has its token and the console its searches.
                log.info(
                    "request",
                    method=scope.get("method", "WEBSOCKET"),
                    route=scope.get("path_template"),
                    status=status,
                    ms=round((monotonic() - began) * 1000),
                    workspace=visit.caller and visit.caller.workspace_uid,
                    credential=visit.caller and visit.caller.credential_uid,
                )

    async def _serve_request(self, connection: Connection, visit: Visit, receive: Any, send: Any) -> None:
        body = Body(receive, connection.headers, visit.hold)

        async def send_and_linger(message: Any) -> None:
            if body.is_arriving and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                await body.discard()
                message = {"type": "http.response.body"}
            await send(message)

        try:
            visit.count()
        except Busy as busy:
            await self._turn_away(connection, busy, send_and_linger)
        else:
            await self._app(connection.scope, body.receive, send_and_linger)

    async def _serve_socket(self, connection: Connection, visit: Visit, receive: Any, send: Any) -> None:
        async def paced() -> Any:
            """The protocol has no way to ask for a pause, so messages past the rate wait their turn."""
            message = await receive()
            if message["type"] == "websocket.receive":
                await visit.count_patiently()
            return message

        try:
            visit.count()
            sender = self._limits.open_socket(visit.credential, visit.address)
        except Busy as busy:
            await self._turn_away(
                connection, busy, lambda message: send({**message, "type": f"websocket.{message['type']}"})
            )
            return
        try:
            await self._app(connection.scope, paced, send)
        finally:
            self._limits.close_socket(sender)

    async def _turn_away(self, connection: Connection, busy: Busy, send: Any) -> None:
        response = self._refuse(connection, busy).to_asgi_response(None, connection)  # type: ignore[arg-type]
        await response(connection.scope, connection.receive, send)

    def _tidy(self, visit: Visit) -> None:
        if visit.room[1]:
            self._limits.give_back_room(*visit.room)
            # A finished request is a cycle that holds its body, and the collector goes by objects and not by bytes.
            self._uncollected += visit.size
            if self._uncollected >= BYTES_BETWEEN_COLLECTIONS:
                self._uncollected = 0
                asyncio.get_running_loop().call_soon(gc.collect)

    def _credential_of(self, connection: Connection) -> str:
        """The one that routes go by, so that changing another does not make a sender new."""
        given = [*map(connection.headers.get, self._key_headers), connection.cookies.get(SESSION_COOKIE)]
        return next((digest_of(each.split()[-1]) for each in given if each and each.strip()), "")
