"""The GraphQL mount: POST for queries and mutations, a WebSocket for subscriptions, GET for GraphiQL."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urljoin

from litestar import Controller, Request, Response
from strawberry.litestar import make_graphql_controller
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL

from ..core.alerts.protocols import ChannelType
from ..core.conversations.protocols import Importers
from ..core.kit.reading import TooLarge, Unreadable, decode_json
from ..core.kit.refusals import Refusal, RefusalCode
from ..core.kit.runtime import Runtime
from ..core.training.protocols import Trainer
from ..schema.context import Browser, Transport
from ..schema.root import schema
from .authentication import bearer, identify, is_from_our_pages, presented_by, session_cookie
from .limits import SMALL_BYTES
from .refusals import too_large

# More than an agent file may have. Variables are checked one by one, while every other request waits.
MAX_VALUES = 500_000
MOST_OPERATIONS_A_SOCKET = 100


def graphql_controller(
    runtime: Runtime, importers: Importers, channel_types: Sequence[ChannelType], trainers: Sequence[Trainer]
) -> type[Controller]:
    base: Any = make_graphql_controller(
        schema,
        path="/graphql",
        allow_queries_via_get=False,
        subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
        max_subscriptions_per_connection=MOST_OPERATIONS_A_SOCKET,
        # A proxy may replace the Host that a WebSocket's origin is otherwise compared with.
        allowed_origins=[urljoin(runtime.settings.public_url, "/")],
    )

    class GraphQL(base):  # type: ignore[misc]
        async def execute_request(
            self, request: Request[Any, Any, Any], context: Any, root_value: Any
        ) -> Any:
            presented = presented_by(request, runtime)
            if presented and not 0 < (request.content_length or 0) <= SMALL_BYTES:
                # Before the body is read, since only a known caller is given room for a large one.
                with suppress(Refusal):
                    await identify(runtime, presented)

            async def identify_or_mark() -> Any:
                try:
                    return await identify(runtime, presented)
                except Refusal as refusal:
                    if refusal.code is RefusalCode.UNAUTHENTICATED and presented:
                        context["response"].status_code = 401
                    raise

            def keep(secret: str | None) -> None:
                context["response"].set_cookie(session_cookie(runtime, secret))

            address = request.client.host if request.client else ""
            browser = Browser(address, keep) if is_from_our_pages(request, runtime) else None
            context["duet"] = Transport(
                runtime, identify_or_mark, importers, channel_types, trainers, browser
            )
            response: Response[Any] = await super().execute_request(request, context, root_value)
            return response

        async def on_ws_connect(self, context: Any) -> None:
            # Browsers cannot set a WebSocket's headers, so the key may come in the first message instead.
            given = {name.lower(): value for name, value in context.get("connection_params", {}).items()}
            presented = bearer(given.get("authorization")) or presented_by(context["socket"], runtime)
            context["duet"] = Transport(
                runtime, partial(identify, runtime, presented), importers, channel_types, trainers
            )

        def decode_json(self, data: str | bytes) -> object:
            try:
                decoded = decode_json(data, max_values=MAX_VALUES)
            except Unreadable as error:
                # Text is a WebSocket's message, which has no id to refuse it by until it is read.
                if isinstance(error, TooLarge) and isinstance(data, bytes):
                    raise too_large(error) from None
                raise json.JSONDecodeError(str(error), "", 0) from None
            if not isinstance(decoded, dict):
                raise json.JSONDecodeError("it is not an object", "", 0)
            return decoded

    return GraphQL
