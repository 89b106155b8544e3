"""What happens around every request to the API: it gets an id, is held to the limits, and leaves a line in the log."""

import asyncio
import re
import secrets
from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Any

import structlog
from litestar.connection import ASGIConnection

from ..core.kit.refusals import Refusal, RefusalCode
from ..core.workspaces.callers import Caller
from ..core.workspaces.credentials import digest_of, unauthenticated
from .limits import SMALL_BYTES, Busy, Limits
from .refusals import refused

SESSION_COOKIE = "duet_session"
GIVEN_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
BODY_SECONDS = 120
# A load balancer asks it all day, without a key.
READINESS = "/healthz"

log = structlog.get_logger()


@dataclass
class Visit:
    limits: Limits
    credential: str
    """A digest of whatever key or cookie came with it, valid or not."""
    caller: Caller | None = None
    size: int = 0
    room: int = 0

    def hold(self, size: int) -> None:
        self.size += size
        if self.size > SMALL_BYTES:
            if self.caller is None:
                raise unauthenticated(
                    f"A request of more than {SMALL_BYTES >> 10} KiB needs a valid API key."
                )
            self.limits.take_room(self.credential, self.size - self.room)
            self.room = self.size


_visit: ContextVar[Visit | None] = ContextVar("visit", default=None)


def note_caller(caller: Caller | None) -> None:
    if visit := _visit.get():
        visit.caller = caller
        if visit.credential:
            visit.limits.accept(visit.credential, caller is not None)


def hold(size: int) -> None:
    """Count what a body has unfolded into, until the request ends."""
    if visit := _visit.get():
        visit.hold(size)


class Visits:
    def __init__(self, app: Any, limits: Limits, key_headers: Collection[str]) -> None:
        self._app, self._limits, self._key_headers = app, limits, ["authorization", *key_headers]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan" or scope["path"] == READINESS:
            await self._app(scope, receive, send)
            return
        connection: ASGIConnection[Any, Any, Any, Any] = ASGIConnection(scope)
        given = connection.headers.get("x-request-id", "")
        request_id = given if GIVEN_ID.fullmatch(given) else f"api_{secrets.token_hex(8)}"
        visit, began, status = Visit(self._limits, self._credential_of(connection)), monotonic(), None

        async def send_with_id(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"duet-request-id", request_id.encode())]
            await send(message)

        token = _visit.set(visit)
        with structlog.contextvars.bound_contextvars(request_id=request_id):
            try:
                await self._admit(connection, visit, receive, send_with_id)
            finally:
                _visit.reset(token)
                if visit.room:
                    self._limits.give_back_room(visit.credential, visit.room)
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

    async def _admit(
        self, connection: ASGIConnection[Any, Any, Any, Any], visit: Visit, receive: Any, send: Any
    ) -> None:
        scope: Any = connection.scope
        address = connection.client.host if connection.client else ""
        is_socket, sender = scope["type"] == "websocket", visit.credential or address
        try:
            self._limits.count_request(visit.credential, address)
            if is_socket:
                self._limits.open_socket(sender)
        except Busy as busy:
            if is_socket:
                await send({"type": "websocket.close"})
            else:
                response = refused(busy, as_graphql=scope["path"] == "/graphql")
                await response.to_asgi_response(None, connection)(scope, receive, send)  # type: ignore[arg-type]
            return
        try:
            await self._app(scope, receive if is_socket else _counting(receive, visit), send)
        finally:
            if is_socket:
                self._limits.close_socket(sender)

    def _credential_of(self, connection: ASGIConnection[Any, Any, Any, Any]) -> str:
        """The one that routes go by, so that changing another does not make a sender new."""
        given = [*map(connection.headers.get, self._key_headers), connection.cookies.get(SESSION_COOKIE)]
        return next((digest_of(each.split()[-1]) for each in given if each and each.strip()), "")


def _counting(receive: Any, visit: Visit) -> Any:
    deadline: float | None = asyncio.get_running_loop().time() + BODY_SECONDS

    async def counted() -> Any:
        nonlocal deadline
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise Refusal(
                RefusalCode.LIMIT_EXCEEDED,
                f"The body had not arrived after {BODY_SECONDS} s.",
                "Send less at a time.",
            ) from None
        visit.hold(len(message.get("body", b"")))
        deadline = deadline if message.get("more_body") else None
        return message

    return counted
