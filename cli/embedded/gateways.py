"""The gateway by itself: several workers on one socket, using the stores of an `up` or the ones given."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from ...core.rollouts.routing import BASE_PATH
from ..duetmachines import Failure
from .folder import shared_settings
from .processes import Child, stop
from .services import given_environment, listen, read_settings, start_service

NEEDED = ("DUET_DATABASE_URL", "DUET_REDIS_URL", "DUET_SECRET_KEY")
LOOPBACKS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class RunningGateway:
    url: str
    workers: Sequence[Child]

    @property
    def base_url(self) -> str:
        return self.url + BASE_PATH


@contextmanager
def serve_gateway(
    folder: Path, host: str, port: int, workers: int, allow_hosts: Sequence[str]
) -> Iterator[RunningGateway]:
    folder = folder.expanduser().absolute()
    shared = shared_settings(folder)
    environment = shared | given_environment([shared.get("DUET_ALLOW_HOSTS", ""), *allow_hosts])
    if missing := [name for name in NEEDED if name not in environment]:
        raise Failure(
            "NOT_STARTED",
            f"The gateway lacks {', '.join(missing)}, and {folder} does not supply that.",
            "Give --data-dir the folder of an `up` on this machine, or set the variables as they are for `up`.",
        )
    with ExitStack() as stack:
        children: list[Child] = []
        # Last to run: with the socket closed first, new connections are refused while the workers drain.
        stack.callback(stop, children)
        listener = stack.enter_context(listen(host, port))
        url = str(httpx.URL(scheme="http", host=LOOPBACKS.get(host, host), port=listener.getsockname()[1]))
        environment.setdefault("DUET_PUBLIC_URL", url)
        settings, descriptor = read_settings(environment), listener.fileno()
        for number in range(1, workers + 1):
            run = ["gateway.server", str(descriptor)]
            options = {"env": environment, "pass_fds": [descriptor], "cwd": folder if shared else None}
            children.append(start_service(f"Gateway worker {number}", run, None, settings, **options))
        children[0].wait_until(lambda: _is_ready(url))
        yield RunningGateway(url, children)


def _is_ready(url: str) -> bool:
    try:
        health = httpx.get(f"{url}/healthz", timeout=1, trust_env=False)
    except httpx.TransportError:
        return False
    return "routes" in health.json()
