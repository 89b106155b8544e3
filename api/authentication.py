"""From a request's headers and cookie to a caller."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from litestar.connection import ASGIConnection

from ..core.kit.runtime import Runtime
from ..core.workspaces import credentials
from ..core.workspaces.callers import Caller
from ..core.workspaces.tables import CredentialKind

SESSION_COOKIE = "duet_session"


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
    # A browser also sends the cookie on behalf of pages at other ports of the same host.
    ours = {connection.headers.get("host"), urlsplit(runtime.settings.public_url).netloc}
    origin = connection.headers.get("origin")
    secret = connection.cookies.get(SESSION_COOKIE)
    if secret and (origin is None or origin.partition("://")[2] in ours):
        return Presented(CredentialKind.SESSION, secret)
    return None


async def identify(runtime: Runtime, presented: Presented | None) -> Caller:
    if presented is None:
        raise credentials.unauthenticated("No API key was sent.")
    async with runtime.database.transaction() as session:
        return await credentials.authenticate(session, presented.kind, presented.secret, runtime.clock())
