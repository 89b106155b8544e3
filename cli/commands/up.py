"""`up`: run the whole product in the foreground."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..duetmachines import DEFAULT_PORT, default_data_folder, interrupt_on_signals
from ..options import allow_host_option, json_option, port_option
from ..output import remark, show

if TYPE_CHECKING:
    from ..embedded.server import Server


@click.command()
@click.option(
    "--data-dir", type=click.Path(path_type=Path), help="Where everything is kept.  [default: DUET_DATA_DIR]"
)
@port_option(DEFAULT_PORT)
@allow_host_option
@json_option
def up(data_dir: Path | None, port: int, allow_hosts: tuple[str, ...]) -> None:
    """Run Duet on 127.0.0.1 until interrupted.

    PostgreSQL and Valkey run from the data folder, unless DUET_DATABASE_URL and DUET_REDIS_URL name others.
    """
    interrupt_on_signals()
    with suppress(KeyboardInterrupt):
        from ..embedded.server import serve

        with serve(data_dir or default_data_folder(), port, allow_hosts) as server:
            show(server_facts(server), *describe_server(server))
            server.supervise()
    remark("Duet has stopped.")


def server_facts(server: "Server") -> dict[str, str | None]:
    return {"url": server.client.url, "data_dir": str(server.folder), "sign_in_url": server.sign_in_url}


def describe_server(server: "Server") -> list[str]:
    lines = [f"Duet is running at {server.client.url}. Ctrl-C stops it.", f"Data and logs: {server.folder}"]
    if server.sign_in_url:
        lines.append(f"Sign in: {server.sign_in_url}")
    if server.folder != default_data_folder().absolute():
        lines.append(f"For other commands: export DUET_DATA_DIR={shlex.quote(str(server.folder))}")
    return lines
