"""One role by itself, on the stores that are given or on those of an `up`."""

import asyncio
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import httpx

from ..embedded.processes import Child, stop
from ..embedded.services import listen, read_settings, service_command, start_service
from .access import environment_beside

LOOPBACKS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Listening:
    url: str
    workers: Sequence[Child]


def prepared_environment(folder: Path, allow_hosts: Sequence[str]) -> dict[str, str]:
    """For every role but the gateway, which has to start while PostgreSQL is away."""
    from ..embedded.preparing import prepare

    environment = environment_beside(folder, allow_hosts, "DUET_PUBLIC_URL")
    asyncio.run(prepare(read_settings(environment)))
    return environment


def become(run: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """With no parent left in between, signals and the exit status are the role's own."""
    sys.stdout.flush()
    os.execve(sys.executable, service_command(run), environment)


@contextmanager
def listening(
    name: str, module: str, host: str, port: int, workers: int, environment: Mapping[str, str]
) -> Iterator[Listening]:
    """Several workers on one socket."""
    with ExitStack() as stack:
        children: list[Child] = []
        # Last to run: with the socket closed first, new connections are refused while the workers drain.
        stack.callback(stop, children)
        listener = stack.enter_context(listen(host, port))
        url = str(httpx.URL(scheme="http", host=LOOPBACKS.get(host, host), port=listener.getsockname()[1]))
        environment = {"DUET_PUBLIC_URL": url, **environment}
        settings, descriptor = read_settings(environment), listener.fileno()
        for number in range(1, workers + 1):
            run, options = [module, str(descriptor)], {"env": environment, "pass_fds": [descriptor]}
            children.append(start_service(f"{name} worker {number}", run, None, settings, **options))
        with httpx.Client(base_url=url, timeout=5, trust_env=False) as client:
            children[0].wait_until(lambda: _answers(client))
        yield Listening(url, children)


def _answers(client: httpx.Client) -> bool:
    try:
        client.get("/healthz")
    except httpx.TransportError:
        return False
    return True
