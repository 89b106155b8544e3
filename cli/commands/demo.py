"""`demo`: a server of its own with a sample agent, checked for real and then left running."""

import json
import shlex
import sys
from contextlib import ExitStack, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import click

from .. import following
from ..cards import check_card
from ..demo import stand_ins
from ..duetmachines import DEFAULT_PORT, REFUSAL, Client, default_data_folder, interrupt_on_signals
from ..options import json_option, key_option, port_option
from ..output import remark, show, tell
from ..results import read_check
from .agents import apply_text
from .catalog import add_model
from .up import describe_server, server_facts

START = f"""mutation($agent: String!, $model: String!) {{
  startCheck(agent: $agent, model: $model) {{ ... on Check {{ uid }} {REFUSAL} }} }}"""
STAND_IN_NOTICE = (
    "The stand-in models are scripts with made-up prices. The server, the replays and the verdicts are real.\n"
    "For real models, give --base-url, --model and --candidate."
)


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
    """Check a sample agent on a model that passes and on one that regresses, and then stay up.

    The demo keeps its own data folder and port, so it can run beside `up`.
    """
    real = [base_url, model, candidate]
    if (any(real) or api_key) and not all(real):
        raise click.UsageError("Real models need all of --base-url, --model and --candidate.")
    interrupt_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        from ..embedded.server import serve

        remark("Starting Duet.")
        server = stack.enter_context(serve(data_dir or Path(f"{default_data_folder()}-demo"), port))
        if model and candidate:
            names = [model, candidate]
            for name in names:
                # A candidate that cannot call tools is just what the check should get to find.
                add_model(
                    server.client,
                    name=name,
                    baseUrl=base_url,
                    settings={"apiKey": api_key},
                    skipToolProbe=True,
                )
        else:
            remark(STAND_IN_NOTICE)
            names, url = list(stand_ins.MODELS), stack.enter_context(stand_ins.serve())
            for name, stand_in in stand_ins.MODELS.items():
                add_model(server.client, name=name, baseUrl=url, price=stand_in.price)

        live, *candidates = names
        agent = apply_text(server.client, _agent_file(live))["agent"]["name"]
        checks = [_check(server.client, agent, name) for name in candidates]
        again = shlex.join([sys.argv[0], "check", "--agent", agent, "--model", candidates[-1]])
        show({**server_facts(server), "checks": checks}, *describe_server(server), f"Then try: {again}")
        server.supervise()
    remark("The demo has stopped.")


def _agent_file(model: str) -> str:
    written = files(stand_ins.__package__).joinpath("agent.yaml").read_text(encoding="utf-8")
    return written.replace("model: stand-in-live", f"model: {json.dumps(model, ensure_ascii=False)}", 1)


def _check(client: Client, agent: str, model: str) -> dict[str, Any]:
    uid = client.ask(START, {"agent": agent, "model": model})["uid"]
    following.follow(client, "check", uid)
    check = read_check(client, uid)
    following.require_finished(check, "check")
    tell(check_card(check))
    return check
