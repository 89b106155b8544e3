"""The whole product on one machine: its stores, the API, the writer, the scheduler and the workers."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from ...core.kit.outbox import Queue
from ...core.kit.settings import Settings
from ...core.workspaces.credentials import sign_in_url
from ..duetmachines import Client, Unreachable, stored_credentials
from .folder import DataFolder, hold_folder
from .preparing import operator_access, prepare
from .processes import Child, stop, supervise
from .programs import fetch_fonts
from .services import given_environment, listen, read_settings, start_service
from .supplies import supply

HOST = "127.0.0.1"
SHARED = ("DUET_ALLOW_HOSTS", "DUET_PUBLIC_URL", "DUET_TRAINING_DIR")
# The first takes no bulk work, so someone at a terminal never waits behind it.
WORKER_QUEUES = ([Queue.INTERACTIVE], list(Queue))

# It has the migrated stores to itself, before any service starts. It is given the operator's key, if one is held, and
# returns the one to go on with.
Prelude = Callable[[DataFolder, Settings, str | None], str | None]


@dataclass(frozen=True)
class Server:
    folder: Path
    client: Client
    """With the operator's key."""
    sign_in_url: str | None
    children: Sequence[Child]

    def supervise(self) -> NoReturn:
        supervise(self.children)


@contextmanager
def serve(
    path: Path, port: int, allow_hosts: Sequence[str] = (), prelude: Prelude | None = None
) -> Iterator[Server]:
    """Call it from the main thread, since children are tied to the life of the thread that starts them."""
    with ExitStack() as stack:
        folder = stack.enter_context(hold_folder(path))
        listener = stack.enter_context(listen(HOST, port))
        url = f"http://{HOST}:{listener.getsockname()[1]}"

        defaults = {"DUET_PUBLIC_URL": url, "DUET_TRAINING_DIR": str(folder.path / "trainings")}
        environment = defaults | given_environment(allow_hosts)
        supplied = stack.enter_context(supply(folder, environment))
        environment |= supplied.variables
        # Whoever brings their own stores may be cut off from conda-forge, and brings their own fonts too.
        if supplied.stores and "DUET_FONT_DIR" not in environment and (fonts := fetch_fonts()):
            environment["DUET_FONT_DIR"] = str(fonts)

        settings = read_settings(environment)
        _, held_key = stored_credentials(folder.path) or (None, None)
        asyncio.run(prepare(settings))
        if prelude:
            held_key = prelude(folder, settings, held_key)
        access = asyncio.run(operator_access(settings, held_key))
        folder.share_settings({name: environment[name] for name in SHARED} | supplied.from_folder)

        services: list[Child] = []
        stack.callback(stop, services)
        # Closed first, so that new connections are refused while the API drains.
        stack.callback(listener.close)

        def start(name: str, log: str, run: Sequence[str], *descriptors: int) -> None:
            options = {"env": environment, "pass_fds": [folder.lock, *descriptors]}
            services.append(start_service(name, run, folder.log(log), settings, **options))

        start("The API", "api", ["api.app", str(listener.fileno())], listener.fileno())
        start("The writer", "writer", ["jobs.writer"])
        start("The scheduler", "scheduler", ["jobs.scheduler"])
        for number, queues in enumerate(WORKER_QUEUES, 1):
            start(f"Worker {number}", f"worker-{number}", ["jobs.worker", *queues])

        client = Client(url, access.api_key)
        services[0].wait_until(lambda: _answers(client))
        folder.store_credentials(url, access.api_key)
        link = sign_in_url(settings.public_url, access.sign_in_link) if access.sign_in_link else None
        yield Server(folder.path, client, link, [*supplied.stores, *services])


def _answers(client: Client) -> bool:
    try:
        client.ask("{ __typename }", seconds=1)
    except Unreachable:
        return False
    return True
