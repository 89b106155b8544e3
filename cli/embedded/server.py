"""The whole product on one machine: its stores, the API, the writer and the workers."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import asyncpg
from redis import RedisError

from ...core.kit.outbox import Queue
from ...core.kit.refusals import Refusal
from ...core.kit.runtime import Runtime
from ...core.kit.settings import Settings
from ...core.migrations.migrate import migrate
from ...core.workflows.first_start import OperatorAccess, prepare_operator
from ...core.workspaces.credentials import sign_in_url
from ..duetmachines import Client, Failure, Unreachable, stored_credentials
from .folder import DataFolder, hold_folder
from .processes import Child, stop, supervise
from .programs import fetch_fonts
from .services import given_environment, listen, read_settings, start_service
from .stores import run_postgres, run_valkey

HOST = "127.0.0.1"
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
        shared = {"DUET_ALLOW_HOSTS": environment["DUET_ALLOW_HOSTS"]}
        if "DUET_SECRET_KEY" not in environment:
            environment["DUET_SECRET_KEY"] = shared["DUET_SECRET_KEY"] = folder.secret("secret.key")
        stores = []
        for variable, run_store in (("DUET_DATABASE_URL", run_postgres), ("DUET_REDIS_URL", run_valkey)):
            if variable not in environment:
                store = stack.enter_context(run_store(folder))
                environment[variable], shared[variable] = store.url, store.url_from_folder
                stores.append(store.child)
        # Whoever brings their own stores may be cut off from conda-forge, and brings their own fonts too.
        if stores and "DUET_FONT_DIR" not in environment and (fonts := fetch_fonts()):
            environment["DUET_FONT_DIR"] = str(fonts)

        settings = read_settings(environment)
        _, held_key = stored_credentials(folder.path) or (None, None)
        asyncio.run(_migrate(settings))
        if prelude:
            held_key = prelude(folder, settings, held_key)
        access = asyncio.run(_prepare(settings, held_key))
        folder.share_settings(shared)

        services: list[Child] = []
        stack.callback(stop, services)
        # Closed first, so that new connections are refused while the API drains.
        stack.callback(listener.close)

        def start(name: str, log: str, run: Sequence[str], *descriptors: int) -> None:
            options = {"env": environment, "pass_fds": [folder.lock, *descriptors]}
            services.append(start_service(name, run, folder.log(log), settings, **options))

        start("The API", "api", ["api.app", str(listener.fileno())], listener.fileno())
        start("The writer", "writer", ["jobs.writer"])
        for number, queues in enumerate(WORKER_QUEUES, 1):
            start(f"Worker {number}", f"worker-{number}", ["jobs.worker", *queues])

        client = Client(url, access.api_key)
        services[0].wait_until(lambda: _answers(client))
        folder.store_credentials(url, access.api_key)
        link = sign_in_url(settings.public_url, access.sign_in_link) if access.sign_in_link else None
        yield Server(folder.path, client, link, [*stores, *services])


async def _migrate(settings: Settings) -> None:
    with _blaming("DUET_REDIS_URL"):
        runtime = Runtime(settings)
    try:
        with _blaming("DUET_REDIS_URL"):
            await runtime.redis.ping()
        with _blaming("DUET_DATABASE_URL"):
            await (await runtime.database.connect()).close()
        await migrate(runtime.database)
    except Refusal as refusal:
        raise Failure(refusal.code, refusal.message, refusal.remedy) from None
    finally:
        await runtime.close()


async def _prepare(settings: Settings, held_key: str | None) -> OperatorAccess:
    runtime = Runtime(settings)
    try:
        async with runtime.database.transaction() as session:
            return await prepare_operator(session, held_key, runtime.clock())
    finally:
        await runtime.close()


@contextmanager
def _blaming(variable: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RedisError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise Failure(
            "NOT_STARTED",
            f"The server at {variable} cannot be used: {str(error) or 'it did not answer'}",
            "Correct the URL, or unset it to use the embedded server.",
        ) from None


def _answers(client: Client) -> bool:
    try:
        client.ask("{ __typename }", seconds=1)
    except Unreachable:
        return False
    return True
