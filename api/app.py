"""The API process: `python -m duet_machines.api.app FD`, where FD is a socket that is already listening."""

import socket
import sys
from collections.abc import Sequence
from typing import Any

import structlog
from litestar import Litestar, Request, Response
from litestar.exceptions import HTTPException, NotFoundException
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from ..core.alerts.protocols import ChannelType
from ..core.conversations.protocols import Importers
from ..core.kit.heartbeats import Duty
from ..core.kit.logs import configure_logs, log_crashes
from ..core.kit.refusals import Refusal
from ..core.kit.runtime import Runtime
from ..core.kit.serving import serve
from ..core.kit.settings import Settings
from ..core.training.protocols import Trainer
from ..gateway.app import Gateway
from ..plugins.manager import load_channel_types, load_importers, load_trainers
from . import console
from .datasets import dataset_route
from .graphql_mount import graphql_controller
from .limits import Limits
from .pages import plain_routes
from .receiving import receiver_at, receiver_route, refused_by
from .refusals import refused, too_large
from .statements import statement_route
from .switching import switch_route
from .visits import Connection, Visits

# Room for the largest agent file after JSON has escaped it.
MAX_REQUEST_BYTES = 32 * 1024 * 1024

log = structlog.get_logger()


def create_app(
    runtime: Runtime,
    importers: Importers,
    channel_types: Sequence[ChannelType],
    trainers: Sequence[Trainer] = (),
) -> Litestar:
    return Litestar(
        route_handlers=[
            graphql_controller(runtime, importers, channel_types, trainers),
            *plain_routes(runtime),
            console.home,
            console.asset,
            switch_route(runtime),
            statement_route(runtime),
            dataset_route(runtime),
            *(receiver_route(runtime, receiver) for receiver in importers.receivers),
        ],
        exception_handlers={
            NotFoundException: console.page_or_not_found,
            Refusal: _refuse,
            413: _refuse_body,
        },
        after_exception=[_log_fault],
        request_max_body_size=MAX_REQUEST_BYTES,
        openapi_config=None,
        logging_config=None,
    )


def _refuse(connection: Connection, refusal: Refusal) -> Response[Any]:
    return refused(refusal, as_graphql=connection.scope["path"] == "/graphql")


def _refuse_body(request: Request[Any, Any, Any], _: Exception) -> Response[Any]:
    most = request.route_handler.resolve_request_max_body_size()
    return _refuse(request, too_large(f"it is larger than {most:,} bytes"))


async def _log_fault(error: Exception, _: object) -> None:
    if not isinstance(error, HTTPException | Refusal):
        log.error("unexpected error", exc_info=error)


def guarded(litestar: Litestar, settings: Settings, importers: Importers) -> Any:
    def refuse(connection: Connection, refusal: Refusal) -> Response[Any]:
        receiver = receiver_at(importers.receivers, connection.scope["path"])
        return refused_by(receiver, connection, refusal) if receiver else _refuse(connection, refusal)

    key_headers = {each.key_header for each in importers.receivers if each.key_header}
    visits: Any = Visits(litestar, Limits(settings.api_requests_per_minute), sorted(key_headers), refuse)
    # Some limits go by address, so only these proxies are believed about whose a request is.
    return ProxyHeadersMiddleware(visits, trusted_hosts=settings.trusted_proxies)


def with_gateway(api: Any, gateway: Gateway) -> Any:
    async def app(scope: Any, receive: Any, send: Any) -> None:
        is_gateways = scope["type"] == "http" and gateway.serves(scope["path"])
        await (gateway(scope, receive, send) if is_gateways else api(scope, receive, send))

    return app


def main(listener: socket.socket) -> None:
    runtime, importers = Runtime(Settings()), load_importers()
    gateway = Gateway(runtime, is_alone=False)
    litestar = create_app(runtime, importers, load_channel_types(), load_trainers())
    app = with_gateway(guarded(litestar, runtime.settings, importers), gateway)
    serve(app, listener, runtime, gateway, Duty.API)


if __name__ == "__main__":
    configure_logs()
    log_crashes()
    main(socket.socket(fileno=int(sys.argv[1])))
