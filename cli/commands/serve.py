"""`serve`: one role by itself. Each may run in any number of copies."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ..duetmachines import DEFAULT_PORT, interrupt_on_signals
from ..options import F, allow_host_option, data_dir_option, json_option, port_option
from ..output import remark, show

GATEWAY_PORT = 8702


def role_options(command: F) -> F:
    return data_dir_option(allow_host_option(json_option(command)))


def listening_options(port: int) -> Callable[[F], F]:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
    workers = click.option(
        "--workers", type=click.IntRange(1, 256), default=1, show_default=True, help="Give each a core."
    )
    return lambda command: host(port_option(port)(workers(command)))


@click.group()
def serve() -> None:
    """Run one role in the foreground, until SIGINT or SIGTERM. It logs to standard error.

    Give every role the same DUET_DATABASE_URL, DUET_REDIS_URL, DUET_SECRET_KEY and DUET_PUBLIC_URL. Beside an
    `up`, its data folder supplies them. Every role but the gateway first migrates the database.
    """


@serve.command()
@listening_options(DEFAULT_PORT)
@role_options
def api(host: str, port: int, workers: int, **where: Any) -> None:
    """GraphQL, the console and the routes."""
    interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from ..embedded.processes import supervise
        from ..operating.roles import listening

        with listening("API", "api.app", host, port, workers, _prepared(**where)) as running:
            show(
                {"url": running.url, "workers": workers},
                f"The API is running at {running.url}. Ctrl-C stops it.",
            )
            supervise(running.workers)
    remark("The API has stopped.")


@serve.command()
@listening_options(GATEWAY_PORT)
@role_options
def gateway(host: str, port: int, workers: int, data_dir: Path | None, allow_hosts: tuple[str, ...]) -> None:
    """The gateway alone. SIGTERM lets open requests finish."""
    interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from ...core.rollouts.routing import BASE_PATH
        from ..embedded.processes import supervise
        from ..operating.access import environment_beside, folder_at
        from ..operating.roles import listening

        environment = environment_beside(folder_at(data_dir), allow_hosts)
        with listening("Gateway", "gateway.server", host, port, workers, environment) as running:
            base_url = running.url + BASE_PATH
            facts = {"url": running.url, "base_url": base_url, "workers": workers}
            show(facts, f"The gateway is running at {base_url}. Ctrl-C stops it.")
            supervise(running.workers)
    remark("The gateway has stopped.")


@serve.command()
@click.option(
    "--queue",
    type=click.Choice(["interactive", "bulk"]),
    help="Take only this queue. Someone waits for interactive work.  [default: both]",
)
@role_options
def worker(queue: str | None, **where: Any) -> None:
    """Checks, judging, syncs, alerts and every other job."""
    _become("worker", *filter(None, [queue]), **where)


@serve.command()
@role_options
def writer(**where: Any) -> None:
    """Stores and meters the gateways' requests."""
    _become("writer", **where)


@serve.command()
@role_options
def scheduler(**where: Any) -> None:
    """Hard limits, gates' counts, closing months, and whatever else time makes due."""
    _become("scheduler", **where)


def _prepared(data_dir: Path | None, allow_hosts: tuple[str, ...]) -> dict[str, str]:
    from ..operating.access import folder_at
    from ..operating.roles import prepared_environment

    return prepared_environment(folder_at(data_dir), allow_hosts)


def _become(role: str, *arguments: str, **where: Any) -> None:
    from ..operating.roles import become

    environment = _prepared(**where)
    show({"role": role}, f"The {role} is running. Ctrl-C stops it.")
    become([f"jobs.{role}", *arguments], environment)
