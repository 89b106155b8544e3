"""The plain routes: readiness, and following a sign-in link."""

import asyncio
from typing import Any

from litestar import Response, get
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromQuery
from litestar.response import Redirect
from sqlalchemy import literal, select

from ..core.kit.refusals import Refusal
from ..core.kit.runtime import Runtime
from ..core.workspaces import credentials
from . import console
from .authentication import session_cookie

HEALTH_SECONDS = 3


def plain_routes(runtime: Runtime) -> list[HTTPRouteHandler]:
    async def ask_database() -> None:
        async with runtime.database.transaction() as session:
            await session.execute(select(literal(1)))

    async def ask_stores() -> list[bool]:
        asked = (
            asyncio.wait_for(question, HEALTH_SECONDS) for question in (ask_database(), runtime.redis.ping())
        )
        return [
            not isinstance(a, BaseException) for a in await asyncio.gather(*asked, return_exceptions=True)
        ]

    asking: asyncio.Task[list[bool]] | None = None

    @get("/healthz")
    async def healthz() -> Response[dict[str, bool]]:
        nonlocal asking
        # It has no rate limit, so those who ask together share an answer, and take one connection of the pool.
        if asking is None or asking.done():
            asking = asyncio.create_task(ask_stores())
        database, redis = await asyncio.shield(asking)
        return Response(
            {"database": database, "redis": redis}, status_code=200 if database and redis else 503
        )

    @get("/sign-in")
    async def sign_in(token: FromQuery[str] = "") -> Response[Any]:
        try:
            async with runtime.database.transaction() as session:
                issued = await credentials.sign_in(session, token, runtime.clock())
        except Refusal:
            return console.page(401)
        cookie = session_cookie(runtime, issued.secret)
        return Redirect("/", cookies=[cookie], headers={"cache-control": "no-store"})

    return [healthz, sign_in]
