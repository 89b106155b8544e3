"""The API process: `python -m duet_machines.api.app FD`, where FD is a socket that is already listening."""

import socket
import sys

import uvicorn
from litestar import Litestar

from ..core.conversations.protocols import Importers
from ..core.kit.logs import configure_logs
from ..core.kit.memory import collect_less_often
from ..core.kit.runtime import Runtime
from ..core.kit.settings import Settings
from ..plugins.manager import load_importers
from .graphql_mount import graphql_controller
from .pages import plain_routes
from .receiving import receiver_route

# Room for the largest agent file after JSON has escaped it.
MAX_REQUEST_BYTES = 32 * 1024 * 1024
DRAIN_SECONDS = 5


def create_app(runtime: Runtime, importers: Importers) -> Litestar:
    async def close() -> None:
        await runtime.close()

    return Litestar(
        route_handlers=[
            graphql_controller(runtime, importers),
            *plain_routes(runtime),
            *(receiver_route(runtime, receiver) for receiver in importers.receivers),
        ],
        on_shutdown=[close],
        request_max_body_size=MAX_REQUEST_BYTES,
        openapi_config=None,
        logging_config=None,
    )


def serve(listener: socket.socket) -> None:
    config = uvicorn.Config(
        create_app(Runtime(Settings()), load_importers()),
        loop="uvloop",
        http="httptools",
        log_config=None,
        # A sign-in link's token is in its URL.
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    collect_less_often()
    uvicorn.Server(config).run(sockets=[listener])


if __name__ == "__main__":
    configure_logs()
    serve(socket.socket(fileno=int(sys.argv[1])))
