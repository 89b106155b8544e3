"""The API process: `python -m duet_machines.api.app FD`, where FD is a socket that is already listening."""

import socket
import sys
from collections.abc import Sequence
from typing import Any

from litestar import Litestar
from litestar.exceptions import NotFoundException
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from ..core.alerts.protocols import ChannelType
from ..core.conversations.protocols import Importers
from ..core.kit.logs import configure_logs
from ..core.kit.runtime import Runtime
from ..core.kit.serving import serve
from ..core.kit.settings import Settings
from ..core.training.protocols import Trainer
from ..gateway.app import Gateway
from ..plugins.manager import load_channel_types, load_importers, load_trainers
from . import console
from .datasets import dataset_route
from .graphql_mount import graphql_controller
from .pages import plain_routes
from .receiving import receiver_route
from .statements import statement_route
from .switching import switch_route

# Room for the largest agent file after JSON has escaped it.
MAX_REQUEST_BYTES = 32 * 1024 * 1024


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
        exception_handlers={NotFoundException: console.page_or_not_found},
        request_max_body_size=MAX_REQUEST_BYTES,
        openapi_config=None,
        logging_config=None,
    )


def with_gateway(litestar: Any, gateway: Gateway) -> Any:
    # Sign-in attempts are limited by address. Only a proxy on this machine is believed about whose they are.
    api = ProxyHeadersMiddleware(litestar, trusted_hosts="127.0.0.1")

    async def app(scope: Any, receive: Any, send: Any) -> None:
        is_gateways = scope["type"] == "http" and gateway.serves(scope["path"])
        await (gateway(scope, receive, send) if is_gateways else api(scope, receive, send))

    return app


def main(listener: socket.socket) -> None:
    runtime = Runtime(Settings())
    gateway = Gateway(runtime, is_alone=False)
    app = with_gateway(create_app(runtime, load_importers(), load_channel_types(), load_trainers()), gateway)
    serve(app, listener, runtime, gateway, websockets=True)


if __name__ == "__main__":
    configure_logs()
    main(socket.socket(fileno=int(sys.argv[1])))
