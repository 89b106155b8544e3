"""An upstream on the command line, for `gateway` and `rollout` alike."""

from typing import Any

import click

from .options import F, key_option, price_option

UPSTREAM = """uid arm baseUrl model operatorServed price { input cachedInput output } setAt hasKey keyHeader
  timeoutSeconds idleSeconds asksForUsage"""

arm_option = click.option(
    "--candidate",
    "arm",
    is_flag=True,
    callback=lambda _context, _option, given: "CANDIDATE" if given else "INCUMBENT",
    help="The candidate instead.",
)


def settings_options(command: F) -> F:
    options = [
        key_option,
        click.option(
            "--key-header", metavar="NAME", help="Send the key bare in this header, such as api-key."
        ),
        click.option(
            "--timeout", type=int, metavar="SECONDS", help="For a whole answer, or a stream's first event."
        ),
        click.option("--idle-timeout", type=int, metavar="SECONDS", help="For each later event."),
        click.option(
            "--ask-usage/--no-ask-usage", default=None, help="On streams that did not ask.  [default: ask]"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def upstream_options(command: F) -> F:
    command = price_option(settings_options(command))
    command = click.option("--model", required=True, help="The name that the upstream knows it by.")(command)
    return click.option("--base-url", metavar="URL", help="Its OpenAI-compatible API root.")(command)


def settings_input(
    api_key: str | None,
    key_header: str | None,
    timeout: int | None,
    idle_timeout: int | None,
    ask_usage: bool | None,
) -> dict[str, Any]:
    return {
        "apiKey": api_key,
        "keyHeader": key_header,
        "timeoutSeconds": timeout,
        "idleSeconds": idle_timeout,
        "asksForUsage": ask_usage,
    }


def new_upstream(
    base_url: str | None, model: str, price: dict[str, str] | None, **settings: Any
) -> dict[str, Any]:
    if base_url is None:
        raise click.UsageError("Missing option '--base-url'.")
    if price is None:
        raise click.UsageError("Give --price, as you are billed. The gateway looks no price up.")
    return {"baseUrl": base_url, "model": model, "price": price, "settings": settings_input(**settings)}


def describe_rates(price: dict[str, Any]) -> str:
    return f"${price['input']} in, ${price['cachedInput'] or price['input']} cached, ${price['output']} out"


def describe(upstream: dict[str, Any]) -> str:
    role = "Current model" if upstream["arm"] == "INCUMBENT" else "Candidate"
    key = "with a key" if upstream["hasKey"] else "with no key"
    where, origin = f" at {upstream['baseUrl']}, {key}", "your own price"
    if upstream["operatorServed"]:
        where, origin = ", served by the operator", "the plan's share of the billing price"
    return (
        f"{role}: {upstream['model']}{where}.\n"
        f"  A million tokens: {describe_rates(upstream['price'])} ({origin}, of {upstream['setAt'][:10]}).\n"
        f"  It has {upstream['timeoutSeconds']:,} s to answer, and {upstream['idleSeconds']:,} s between events."
    )
