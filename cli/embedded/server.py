"""The whole product on one machine: its stores, the API and the workers."""

import asyncio
import errno
import os
import socket
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import asyncpg
from pydantic import ValidationError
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
from .processes import Child, stop
from .stores import run_postgres, run_valkey

HOST = "127.0.0.1"
# The first takes no bulk work, so someone at a terminal never waits behind it.
WORKER_QUEUES = ([Queue.INTERACTIVE], list(Queue))


@dataclass(frozen=True)
class Server:
    folder: Path
    client: Client
    """With the operator's key."""
    sign_in_url: str | None
    children: Sequence[Child]

    def supervise(self) -> NoReturn:
        while True:
            for child in self.children:
                child.revive()
            time.sleep(0.2)


@contextmanager
def serve(path: Path, port: int, allow_hosts: Sequence[str] = ()) -> Iterator[Server]:
    """Call it from the main thread, since children are tied to the life of the thread that starts them."""
    with ExitStack() as stack:
        folder = stack.enter_context(hold_folder(path))
        listener = stack.enter_context(_listen(port))
        url = f"http://{HOST}:{listener.getsockname()[1]}"

        given = {name: value for name, value in os.environ.items() if value or not name.startswith("DUET_")}
        environment = {"DUET_PUBLIC_URL": url, **given}
        environment["DUET_ALLOW_HOSTS"] = ",".join([given.get("DUET_ALLOW_HOSTS", ""), *allow_hosts])
        if "DUET_SECRET_KEY" not in given:
            environment["DUET_SECRET_KEY"] = folder.secret("secret.key")
        stores = []
        for variable, run_store in (("DUET_DATABASE_URL", run_postgres), ("DUET_REDIS_URL", run_valkey)):
            if variable not in given:
                store = stack.enter_context(run_store(folder))
                environment[variable] = store.url
                stores.append(store.child)

        settings = _read_settings(environment)
        _, held_key = stored_credentials(folder.path) or (None, None)
        access = asyncio.run(_prepare(settings, held_key))

        services: list[Child] = []
        stack.callback(stop, services)
        port_fd = listener.fileno()
        services.append(_service("The API", folder, "api", environment, ["api.app", str(port_fd)], port_fd))
        for number, queues in enumerate(WORKER_QUEUES, 1):
            services.append(
                _service(
                    f"Worker {number}", folder, f"worker-{number}", environment, ["jobs.worker", *queues]
                )
            )

        client = Client(url, access.api_key)
        services[0].wait_until(lambda: _answers(client))
        folder.store_credentials(url, access.api_key)
        link = sign_in_url(settings.public_url, access.sign_in_link) if access.sign_in_link else None
        yield Server(folder.path, client, link, [*stores, *services])


def _listen(port: int) -> socket.socket:
    """Held by this process, so that requests wait instead of failing while the API is started again."""
    try:
        return socket.create_server((HOST, port), backlog=2048)
    except OSError as error:
        cause = (
            "is taken by another program"
            if error.errno == errno.EADDRINUSE
            else "may not be used by this user"
        )
        raise Failure("NOT_STARTED", f"Port {port} {cause}.", "Choose another with --port.") from None


def _read_settings(environment: Mapping[str, str]) -> Settings:
    variables = {name: f"DUET_{name.upper()}" for name in Settings.model_fields}
    try:
        return Settings.model_validate({n: environment[v] for n, v in variables.items() if v in environment})
    except ValidationError as error:
        causes = "; ".join(f"{variables[str(each['loc'][0])]}: {each['msg']}" for each in error.errors())
        raise Failure("NOT_STARTED", f"A setting is wrong. {causes}.", "Correct it or unset it.") from None


async def _prepare(settings: Settings, held_key: str | None) -> OperatorAccess:
    with _blaming("DUET_REDIS_URL"):
        runtime = Runtime(settings)
    try:
        with _blaming("DUET_REDIS_URL"):
            await runtime.redis.ping()
        with _blaming("DUET_DATABASE_URL"):
            await (await runtime.database.connect()).close()
        await migrate(runtime.database)
        async with runtime.database.transaction() as session:
            return await prepare_operator(session, held_key, runtime.clock())
    except Refusal as refusal:
        raise Failure(refusal.code, refusal.message, refusal.remedy) from None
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


def _service(
    name: str,
    folder: DataFolder,
    log: str,
    environment: Mapping[str, str],
    run: Sequence[str],
    *descriptors: int,
) -> Child:
    module, *arguments = run
    # -P keeps files in the user's working directory from standing in for our imports.
    command = [sys.executable, "-P", "-m", f"duet_machines.{module}", *arguments]
    return Child(name, command, folder.log(log), env=environment, pass_fds=[folder.lock, *descriptors])


def _answers(client: Client) -> bool:
    try:
        client.ask("{ __typename }", seconds=1)
    except Unreachable:
        return False
    return True
