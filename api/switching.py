"""Switch live, for a script that has no GraphQL client."""

from typing import Any

import msgspec
from litestar import Request, Response, post
from litestar.handlers import HTTPRouteHandler

from ..core.kit.refusals import invalid
from ..core.kit.runtime import Runtime
from ..core.switches.switches import switch_live
from .authentication import bearer, identify

MAX_BODY_BYTES = 10_000


class _Body(msgspec.Struct):
    check: str


def switch_route(runtime: Runtime) -> HTTPRouteHandler:
    @post("/api/agents/{agent:str}/switches", request_max_body_size=MAX_BODY_BYTES)
    async def switch(request: Request[Any, Any, Any]) -> Response[dict[str, Any]]:
        # Keys only: a cookie would let another site post here.
        caller = await identify(runtime, bearer(request.headers.get("authorization")))
        check = _read(await request.body()).check
        async with runtime.database.transaction() as session:
            made = await switch_live(session, caller, check, runtime.clock(), request.path_params["agent"])
        fields = {name: getattr(made, name) for name in ("uid", "from_model", "to_model", "switched_at")}
        return Response(
            fields | {"check": check, "configuration": made.to_configuration_uid}, status_code=201
        )

    return switch


def _read(body: bytes) -> _Body:
    try:
        return msgspec.json.decode(body, type=_Body)
    except (ValueError, RecursionError) as error:
        raise invalid(f"The body cannot be read: {error}.", 'Send {"check": "chk_…"}.') from None
