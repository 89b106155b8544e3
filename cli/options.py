"""Options that several commands share."""

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

NUMBER = re.compile(r"[0-9]+(\.[0-9]*)?|\.[0-9]+")


def _note_json(context: click.Context, _: click.Parameter, given: bool) -> None:
    context.meta["json"] = given or context.meta.get("json")


def _read_key(_: click.Context, __: click.Parameter, variable: str | None) -> str | None:
    if variable is None:
        return None
    if key := os.environ.get(variable, "").strip():
        return key
    # What is not written like a variable's name may be the key itself, and must not reach a log.
    named = variable if re.fullmatch(r"[A-Z][A-Z0-9_]{0,39}", variable) else "that variable"
    raise click.BadParameter(f"{named} is not set. Give the name of an exported variable that holds the key.")


def _read_price(_: click.Context, __: click.Parameter, written: str | None) -> dict[str, str] | None:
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
agent_option = click.option("--agent", required=True, help="The agent's uid or name.")
key_option = click.option(
    "--api-key-env",
    "api_key",
    metavar="VAR",
    callback=_read_key,
    help="The environment variable that holds the key.",
)
price_option = click.option(
    "--price",
    metavar="IN,CACHED,OUT",
    callback=_read_price,
    help="Dollars per million input, cached input and output tokens, as 2.50,1.25,10.",
)
preview_option = click.option(
    "--preview", is_flag=True, help="Show what would be reserved, and start nothing."
)
wait_option = click.option(
    "--wait/--no-wait", default=True, help="Wait for the result (the default), or only start."
)
latest_option = click.option(
    "--limit",
    "first",
    type=click.IntRange(1, 200),
    default=20,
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
