"""Options that several commands share."""

import json
import os
import re
import sys
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import IO, Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?|\.[0-9]+")


def _note_json(context: click.Context, _: click.Parameter, given: bool) -> None:
    context.meta["json"] = given or context.meta.get("json")


def _read_secret(_: click.Context, __: click.Parameter, variable: str | None) -> str | None:
    if variable is None:
        return None
    if key := os.environ.get(variable, "").strip():
        return key
    # What is not written like a variable's name may be the key itself, and must not reach a log.
    named = variable if re.fullmatch(r"[A-Z][A-Z0-9_]{0,39}", variable) else "that variable"
    raise click.BadParameter(f"{named} is not set. Give the name of an exported variable that holds it.")


def read_price(_: click.Context, __: click.Parameter, written: str | None) -> dict[str, str] | None:
    if written is None:
        return None
    rates = [rate.strip().removeprefix("$") for rate in written.split(",")]
    if len(rates) != 3 or not all(NUMBER.fullmatch(rate) for rate in rates):
        raise click.BadParameter(
            "write dollars per million input, cached input and output tokens, as in 2.50,1.25,10. "
            "Where there is no cached rate, repeat the input rate."
        )
    return dict(
        zip(("input", "cachedInput", "output"), (f"0{rate}".rstrip(".") for rate in rates), strict=True)
    )


json_option = click.option(
    "--json", is_flag=True, expose_value=False, callback=_note_json, help="Print one JSON object."
)
data_dir_option = click.option(
    "--data-dir", type=click.Path(path_type=Path), help="The folder of an `up`.  [default: DUET_DATA_DIR]"
)
agent_option = click.option("--agent", required=True, help="The agent's uid or name.")
workspace_option = click.option("--workspace", metavar="UID", help="For the operator: another workspace.")
key_option = click.option(
    "--api-key-env",
    "api_key",
    metavar="VAR",
    callback=_read_secret,
    help="The environment variable that holds the key.",
)
url_option = click.option(
    "--url-env",
    "url",
    metavar="VAR",
    callback=_read_secret,
    help="The environment variable that holds the URL, which is a secret.",
)
price_option = click.option(
    "--price",
    metavar="IN,CACHED,OUT",
    callback=read_price,
    help="Dollars per million input, cached input and output tokens, as 2.50,1.25,10.",
)
preview_option = click.option(
    "--preview", is_flag=True, help="Show what would be reserved, and start nothing."
)
wait_option = click.option(
    "--wait/--no-wait", default=True, help="Wait for the result (the default), or only start."
)
yes_flag = click.option("--yes", is_flag=True, help="Do not ask first.")
count_option = click.option(
    "--count",
    "wanted",
    type=int,
    default=20,
    show_default=True,
    help="How many coverage tests the agent is to have.",
)
code_only_option = click.option(
    "--code-only", is_flag=True, help="Give coverage tests no rubric, even if there is a verifier."
)
create_option = click.option("--create", is_flag=True, help="Create the agent if there is none of that name.")


def _check_hosts(_: click.Context, __: click.Parameter, hosts: tuple[str, ...]) -> tuple[str, ...]:
    for host in hosts:
        if not re.fullmatch(r"[\w.:\[\]-]+", host):
            raise click.BadParameter(f"{host!r} is not a host. Write it as vllm.internal or 10.0.0.5:8000.")
    return hosts


allow_host_option = click.option(
    "--allow-host",
    "allow_hosts",
    metavar="HOST",
    multiple=True,
    callback=_check_hosts,
    help="Let workspaces' URLs name this private or plain-http host. May be repeated.",
)


def latest_option(default: int = 20) -> Callable[[F], F]:
    return click.option(
        "--limit",
        "first",
        type=click.IntRange(1, 200),
        default=default,
        show_default=True,
        help="How many of the latest to show.",
    )


def port_option(default: int) -> Callable[[F], F]:
    return click.option(
        "--port",
        type=click.IntRange(0, 65535),
        default=default,
        show_default=True,
        help="0 takes any free port.",
    )


def _read_tools(_: click.Context, __: click.Parameter, file: IO[bytes] | None) -> list[dict[str, Any]] | None:
    if file is None:
        return None
    from ..core.conversations.dialects import read_tools

    try:
        written = json.load(file)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"{file.name} is not JSON: {error}") from None
    listed = written.get("tools") if isinstance(written, dict) else written
    tools = read_tools(listed)
    if not tools or len(tools) < len(listed or ()):
        raise click.BadParameter(f"{file.name} should hold a list of tool definitions, each with a name.")
    return tools


tools_option = click.option(
    "--tools",
    type=click.File("rb"),
    callback=_read_tools,
    help="A JSON list of tool definitions, where the traffic has none.",
)


def pairs_option(flag: str, name: str, described: str) -> Callable[[F], F]:
    def read(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[dict[str, str]]:
        if not all("=" in pair for pair in given):
            raise click.BadParameter("write it as NAME=VALUE.")
        return [dict(zip(("name", "value"), pair.split("=", 1), strict=True)) for pair in given]

    return click.option(flag, name, metavar="NAME=VALUE", multiple=True, callback=read, help=described)


def time_option(flag: str, described: str) -> Callable[[F], F]:
    def read(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
        try:
            return (
                None
                if written is None
                else datetime.fromisoformat(written.strip().removesuffix(" UTC")).isoformat()
            )
        except ValueError:
            raise click.BadParameter(
                "write it as 2026-11-03, or 2026-11-03T10:00:00Z. Without a zone it is UTC."
            ) from None

    return click.option(flag, metavar="TIME", callback=read, help=described)


def confirm(consequence: str, already: bool) -> None:
    if not (already or (sys.stdin.isatty() and click.confirm(f"{consequence} Go on?", err=True))):
        raise click.UsageError(f"{consequence} Add --yes to go on.")


def yes_option(consequence: str) -> Callable[[F], F]:
    def ask(_: click.Context, __: click.Parameter, given: bool) -> None:
        confirm(consequence, given)

    return click.option("--yes", is_flag=True, expose_value=False, callback=ask, help="Do not ask first.")
