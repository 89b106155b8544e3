"""`demo`: a server of its own, filled with a made-up shop's story and then left running."""

import shlex
import sys
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import click

from ..duetmachines import DEFAULT_PORT, default_data_folder, interrupt_on_signals
from ..options import json_option, key_option, port_option
from ..output import remark, show
from .up import describe_server, server_facts


@click.command()
@click.option("--base-url", metavar="URL", help="An OpenAI-compatible API root that serves both real models.")
@click.option("--model", help="The real model to take as live.")
@click.option("--candidate", help="The real model to check against it.")
@key_option
@click.option("--data-dir", type=click.Path(path_type=Path), help="[default: beside the usual data folder]")
@port_option(DEFAULT_PORT + 1)
@json_option
def demo(
    base_url: str | None,
    model: str | None,
    candidate: str | None,
    api_key: str | None,
    data_dir: Path | None,
    port: int,
) -> None:
    """Check a sample agent, play a made-up shop's last weeks through Duet, and stay up under live traffic.

    With real models it only checks. The demo keeps its own data folder and port, so it can run beside `up`.
    """
    real = [base_url, model, candidate]
    if (any(real) or api_key) and not all(real):
        raise click.UsageError("Real models need all of --base-url, --model and --candidate.")
    interrupt_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        remark("Starting Duet.")
        from ..demo import starting

        folder = data_dir or Path(f"{default_data_folder()}-demo")
        if base_url and model and candidate:
            started = starting.on_real_models(stack, folder, port, base_url, api_key, model, candidate)
        else:
            started = starting.on_stand_ins(stack, folder, port)

        link = started.team.do("createSignInLink", "... on SignInLink { url }")["url"]
        server = replace(started.server, sign_in_url=link)
        again = shlex.join(
            [sys.argv[0], "check", "--agent", started.agent, "--model", started.last_candidate]
        )
        show(
            {**server_facts(server), "checks": started.checks, "story": started.story},
            *started.notes,
            *describe_server(server),
            f"Then try: {again}",
        )
        server.supervise()
    remark("The demo has stopped.")
