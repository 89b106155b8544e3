"""From a request's headers and cookie to a caller."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from litestar.connection import ASGIConnection
from litestar.datastructures import Cookie

from ..core.kit.refusals import Refusal
from ..core.kit.runtime import Runtime
from ..core.workspaces import credentials
from ..core.workspaces.callers import Caller
from ..core.workspaces.tables import CredentialKind
from .visits import SESSION_COOKIE, note_caller


@dataclass(frozen=True)
class Presented:
    kind: CredentialKind
    secret: str = field(repr=False)


def bearer(authorization: object) -> Presented | None:
    if not isinstance(authorization, str) or not authorization.strip():
        return None
    return Presented(CredentialKind.API_KEY, authorization.split()[-1])


def presented_by(connection: ASGIConnection[Any, Any, Any, Any], runtime: Runtime) -> Presented | None:
    if key := bearer(connection.headers.get("authorization")):
        return key
    secret = connection.cookies.get(SESSION_COOKIE)
    return (
        Presented(CredentialKind.SESSION, secret)
        if secret and is_from_our_pages(connection, runtime)
        else None
    )


def is_from_our_pages(connection: ASGIConnection[Any, Any, Any, Any], runtime: Runtime) -> bool:
    """SameSite is not enough: a browser also sends the cookie on behalf of pages at other ports of the same host."""
    ours = {connection.headers.get("host"), urlsplit(runtime.settings.public_url).netloc}
    origin = connection.headers.get("origin")
    return origin is None or origin.partition("://")[2] in ours


def session_cookie(runtime: Runtime, secret: str | None) -> Cookie:
    """With no secret, it clears the one that the browser has."""
    return Cookie(
        SESSION_COOKIE,
        value=secret or "",
        max_age=int(credentials.LIFETIMES[CredentialKind.SESSION].total_seconds()) if secret else 0,
        httponly=True,
        samesite="lax",
        secure=runtime.settings.public_url.startswith("https:"),
    )


async def identify(runtime: Runtime, presented: Presented | None) -> Caller:
    if presented is None:
        raise credentials.unauthenticated("No API key was sent.")
    try:
        async with runtime.database.transaction() as session:
            caller = await credentials.authenticate(
                session, presented.kind, presented.secret, runtime.clock()
            )
    except Refusal:
        note_caller(presented.secret, None)
        raise
    note_caller(presented.secret, caller)
    return caller
