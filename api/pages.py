"""The plain routes: readiness, signing in, and what a browser finds at the console's addresses."""

import asyncio
from html import escape
from typing import Annotated, Any

from litestar import MediaType, Response, get
from litestar.datastructures import Cookie
from litestar.handlers import HTTPRouteHandler
from litestar.params import Parameter
from litestar.response import Redirect
from sqlalchemy import literal, select

from ..core.kit.refusals import Refusal
from ..core.kit.runtime import Runtime
from ..core.workspaces import credentials
from ..core.workspaces.tables import CredentialKind
from .authentication import SESSION_COOKIE

HEALTH_SECONDS = 3
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Duet</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 40rem; margin: 4rem auto; padding: 0 1rem">
<h1>{title}</h1>
{body}
</body>
</html>
"""
NO_CONSOLE = '<p>This build has no web console. Use the commands, or <a href="/graphql">GraphiQL</a>.</p>'


def _page(title: str, body: str, status: int = 200) -> Response[str]:
    return Response(PAGE.format(title=title, body=body), media_type=MediaType.HTML, status_code=status)


def plain_routes(runtime: Runtime) -> list[HTTPRouteHandler]:
    async def ask_database() -> None:
        async with runtime.database.transaction() as session:
            await session.execute(select(literal(1)))

    @get("/healthz")
    async def healthz() -> Response[dict[str, bool]]:
        asked = (
            asyncio.wait_for(question, HEALTH_SECONDS) for question in (ask_database(), runtime.redis.ping())
        )
        database, redis = (
            not isinstance(a, BaseException) for a in await asyncio.gather(*asked, return_exceptions=True)
        )
        return Response(
            {"database": database, "redis": redis}, status_code=200 if database and redis else 503
        )

    @get("/sign-in")
    async def sign_in(token: Annotated[str, Parameter(query="token")] = "") -> Response[Any]:
        try:
            async with runtime.database.transaction() as session:
                issued = await credentials.sign_in(session, token, runtime.clock())
        except Refusal:
            remedy = (
                "<p>A link works once, for 7 days. Get another with <code>duetmachines sign-in</code>.</p>"
            )
            return _page("This sign-in link is no longer valid", remedy, 401)
        cookie = Cookie(
            SESSION_COOKIE,
            value=issued.secret,
            max_age=int(credentials.LIFETIMES[CredentialKind.SESSION].total_seconds()),
            httponly=True,
            secure=runtime.settings.public_url.startswith("https:"),
        )
        return Redirect("/", cookies=[cookie], headers={"cache-control": "no-store"})

    @get("/")
    async def home() -> Response[str]:
        return _page("Duet is running", NO_CONSOLE)

    @get("/comparisons/{uid:str}")
    async def comparison(uid: Annotated[str, Parameter()]) -> Response[str]:
        command = f"<p>To see these results, run:</p><pre>duetmachines comparisons show {escape(uid)}</pre>"
        # The text is offered for pasting into a shell, so it must be a uid and nothing more.
        return (
            _page("Comparison", command + NO_CONSOLE) if uid.isidentifier() else _page("Not found", "", 404)
        )

    return [healthz, sign_in, home, comparison]
