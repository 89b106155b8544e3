"""`rollout`."""

import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from decimal import Decimal
from typing import Any

import click
from rich.live import Live
from websockets.exceptions import WebSocketException

from ..documents import subscribe
from ..duetmachines import REFUSAL, Client, Failure, interrupt_on_signals
from ..gates import STATUS, describe_place, status_card
from ..options import NUMBER, F, agent_option, json_option, latest_option
from ..output import console, dollars, moment, remark, show, table, wants_json, words
from ..upstreams import UPSTREAM, describe, new_upstream, upstream_options
from .replays import describe_content

SETTINGS = """settings { minSample latencyMarginMs outcome errorMargin complianceMargin businessMargin maxErrorRate
  maxP95Ms }"""
OFF = "off"
WHOLE_NUMBER: Any = click.IntRange(0, 10**9)


def _read_number(written: str) -> Decimal:
    if not NUMBER.fullmatch(written := written.strip()):
        raise click.BadParameter(f"{written[:40]!r} is not a number.")
    return Decimal(written)


def _read_rate(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    if written is None or written == OFF:
        return written
    return format(_read_number(written.removesuffix("%")) / (100 if written.endswith("%") else 1), "f")


def _read_share(_: click.Context, __: click.Parameter, written: str | None) -> str | None:
    return None if written is None else format(_read_number(written.removesuffix("%")), "f")


def _read_limit(context: click.Context, option: click.Parameter, written: str | None) -> int | str | None:
    return written if written in (None, OFF) else int(WHOLE_NUMBER(written, option, context))


def _rate_option(flag: str, name: str, described: str) -> Callable[[F], F]:
    return click.option(
        flag, name, metavar="RATE", callback=_read_rate, help=f"{described} As 0.02 or 2%, or off."
    )


reason_option = click.option("--reason", required=True, help="Kept in the history and the audit log.")


@click.group()
def rollout() -> None:
    """Try a cheaper model on an agent's gateway traffic."""


@rollout.command()
@agent_option
@upstream_options
@click.option(
    "--served", is_flag=True, help="A catalog model that the operator serves, and bills by the plan."
)
@json_option
def candidate(agent: str, served: bool, **given: Any) -> None:
    """Set the agent's candidate. Another base URL or model returns the rollout to passthrough."""
    result = f"{{ ... on Upstream {{ {UPSTREAM} }} {REFUSAL} }}"
    if served:
        variables = {name: given.pop(name) for name in ("model", "timeout", "idle_timeout")}
        if any(value is not None for value in given.values()):
            raise click.UsageError(
                "With --served, give only --model and timeouts. The rest is the operator's."
            )
        document = f"""mutation($agent: String!, $model: String!, $timeout: Int, $idle_timeout: Int) {{
          setServedCandidate(agent: $agent, model: $model, timeoutSeconds: $timeout, idleSeconds: $idle_timeout)
          {result} }}"""
    else:
        variables = {"upstream": new_upstream(**given)}
        document = f"""mutation($agent: String!, $upstream: UpstreamInput!) {{
          setUpstream(agent: $agent, arm: CANDIDATE, upstream: $upstream) {result} }}"""
    made = Client.from_environment().ask(document, {"agent": agent, **variables})
    show({"candidate": made}, describe(made), "`duetmachines gateway check --candidate` tries it.")
    _warn(Client.from_environment(), agent)


@rollout.command("remove-candidate")
@agent_option
@json_option
def remove_candidate(agent: str) -> None:
    """Remove the candidate and its key, and return the rollout to passthrough."""
    document = f"""mutation($agent: String!) {{
      removeCandidate(agent: $agent) {{ ... on Rollout {{ stage }} {REFUSAL} }} }}"""
    show(
        Client.from_environment().ask(document, {"agent": agent}),
        "Removed. The current model answers every request.",
    )


@rollout.command("set")
@agent_option
@click.option(
    "--min-sample",
    "minSample",
    type=WHOLE_NUMBER,
    metavar="N",
    help="For each model.  [default: 100]",
)
@click.option(
    "--latency-margin-ms",
    "latencyMarginMs",
    type=WHOLE_NUMBER,
    metavar="N",
    help="How much slower at p95 is still no harm.  [default: 250]",
)
@click.option("--outcome", metavar="NAME", help="For the business gate. Empty for the agent's primary one.")
@_rate_option("--error-margin", "errorMargin", "The gate passes only once it rules out a loss this large.")
@_rate_option("--compliance-margin", "complianceMargin", "Likewise.")
@_rate_option("--business-margin", "businessMargin", "Likewise.")
@_rate_option("--max-error-rate", "maxErrorRate", "Above this, the candidate is rolled back.")
@click.option(
    "--max-p95-ms", "maxP95Ms", metavar="N", callback=_read_limit, help="Likewise. A number, or off."
)
@json_option
def set_rollout(agent: str, **given: Any) -> None:
    """Change the gates' settings and the hard limits, or with no option, show them."""
    client = Client.from_environment()
    off = {name: "" if name == "outcome" else OFF for name in given}
    if changes := {
        name: None if value == off[name] else value for name, value in given.items() if value is not None
    }:
        document = f"""mutation($agent: String!, $settings: RolloutSettingsInput!) {{
          setRollout(agent: $agent, settings: $settings) {{ ... on Rollout {{ {SETTINGS} }} {REFUSAL} }} }}"""
        found = client.ask(document, {"agent": agent, "settings": changes})["settings"]
    else:
        found = _read_rollout(client, agent, SETTINGS)["settings"]

    def rate(name: str) -> str:
        return OFF if found[name] is None else f"{float(found[name]) * 100:g}%"

    rows = [
        ["Minimum sample", f"{found['minSample']:,}"],
        ["Latency margin", f"{found['latencyMarginMs']:,} ms"],
        ["Outcome", found["outcome"] or "the agent's primary one"],
        *(
            [f"{name.capitalize()} margin", rate(f"{name}Margin")]
            for name in ("error", "compliance", "business")
        ),
        ["Hard limit on errors", rate("maxErrorRate")],
        ["Hard limit on p95", OFF if found["maxP95Ms"] is None else f"{found['maxP95Ms']:,} ms"],
    ]
    show(found, table(["Setting", ""], rows))
    _warn(client, agent)


def _read_rollout(client: Client, agent: str, fields: str) -> Any:
    found = client.ask(
        f"query($agent: String!) {{ agent(agent: $agent) {{ rollout {{ {fields} }} }} }}", {"agent": agent}
    )
    if found["rollout"] is None:
        raise Failure(
            "CONFLICT", "The agent has no gateway.", "Connect one with `duetmachines gateway connect`."
        )
    return found["rollout"]


def _warn(client: Client, agent: str) -> None:
    """What was asked for is done, so a failure here must not look like a failure of that."""
    with suppress(Failure):
        for warning in client.ask(
            "query($agent: String!) { rolloutStatus(agent: $agent) { warnings } }", {"agent": agent}
        )["warnings"]:
            remark(f"Warning: {warning}")


@rollout.command()
@agent_option
@click.option(
    "--stage",
    required=True,
    type=click.Choice(["passthrough", "shadow", "split", "full"], case_sensitive=False),
)
@click.option(
    "--share", metavar="PERCENT", callback=_read_share, help="In split, of conversations.  [default: 10]"
)
@reason_option
@click.option(
    "--override", is_flag=True, help="As an owner, advance a candidate that no check has qualified."
)
@click.option(
    "--from-window", "window", type=int, metavar="N", help="Refuse if `status --json` would now give another."
)
@json_option
def move(stage: str, **variables: Any) -> None:
    """Advance one stage, or raise the share, once every gate passes. Moving back is always allowed."""
    document = f"""mutation($agent: String!, $stage: Stage!, $share: Decimal, $reason: String!, $override: Boolean!,
      $window: Int) {{ moveRollout(agent: $agent, stage: $stage, share: $share, reason: $reason, override: $override,
      fromWindow: $window) {{ ... on Rollout {{ stage share window }} {REFUSAL} }} }}"""
    client = Client.from_environment()
    moved = client.ask(document, variables | {"stage": stage.upper()})
    show(
        moved | {"share": _as_number(moved["share"])},
        f"The rollout is in {describe_place(moved['stage'], moved['share'])}, with a fresh window.",
    )
    if stage != "passthrough":
        _warn(client, variables["agent"])


def _as_number(share: str) -> float:
    return int(value) if (value := float(share)).is_integer() else value


@rollout.command()
@agent_option
@reason_option
@json_option
def promote(**variables: Any) -> None:
    """At full, make the candidate the current model. The old one and its key are removed."""
    document = f"""mutation($agent: String!, $reason: String!) {{ promoteCandidate(agent: $agent, reason: $reason) {{
      ... on Rollout {{ stage incumbent {{ {UPSTREAM} }} }} {REFUSAL} }} }}"""
    promoted = Client.from_environment().ask(document, variables)
    show(
        promoted,
        describe(promoted["incumbent"]),
        "So that later checks start from it too, adopt the traffic again or change the agent file's `model`.",
    )


@rollout.command()
@agent_option
@json_option
def status(agent: str) -> None:
    """Show the stage, the gates, the candidate's standing, and what keeps it from advancing."""
    _show_status(
        Client.from_environment().ask(
            f"query($agent: String!) {{ rolloutStatus(agent: $agent) {{ {STATUS} }} }}", {"agent": agent}
        )
    )


def _show_status(found: dict[str, Any]) -> None:
    show(found | {"share": _as_number(found["share"])}, status_card(found))


@rollout.command()
@agent_option
@json_option
def watch(agent: str) -> None:
    """Show the status live, until Ctrl-C. In a log, it is printed again whenever a gate or the stage turns."""
    client, terminal = Client.from_environment(), console()
    client.ask("query($agent: String!) { rolloutStatus(agent: $agent) { stage } }", {"agent": agent})
    document = f"subscription($agent: String!) {{ rolloutStatus(agent: $agent) {{ {STATUS} }} }}"
    interrupt_on_signals()
    last = None
    with (
        suppress(KeyboardInterrupt),
        Live(console=terminal, auto_refresh=False)
        if terminal.is_terminal and not wants_json()
        else nullcontext() as live,
    ):
        for found in _ever(client, document, agent):
            state = (found["window"], bool(found["stale"]), [gate["status"] for gate in found["gates"]])
            if live:
                live.update(status_card(found), refresh=True)
            elif state != last or wants_json():
                _show_status(found)
            last = state


def _ever(client: Client, document: str, agent: str) -> Iterator[dict[str, Any]]:
    """It rides out a restart of the server, and shows the last status as stale meanwhile."""
    found = None
    while True:
        try:
            for found in subscribe(client, document, {"agent": agent}):
                yield found
        except (OSError, WebSocketException):
            pass
        except Failure as failure:
            if not failure.may_pass:
                raise
        if found:
            yield found | {"stale": f"The connection to {client.url} is lost. Trying again."}
        found = None
        time.sleep(1)


@rollout.command()
@agent_option
@latest_option()
@json_option
def history(agent: str, first: int) -> None:
    """List the rollout's changes, newest first."""
    fields = f"""history(first: {first}) {{
      nodes {{ kind createdAt actor reason fromStage fromShare stage share gates }} }}"""
    found = _read_rollout(Client.from_environment(), agent, fields)["history"]["nodes"]
    rows = [
        [
            moment(c["createdAt"]),
            words(c["kind"]).capitalize(),
            describe_place(c["stage"], c["share"]),
            c["actor"],
            c["reason"],
        ]
        for c in found
    ]
    show({"changes": found}, table(["When", "Change", "To", "By", "Reason"], rows))


@rollout.command()
@agent_option
@click.option("--conversation", metavar="ID")
@latest_option(10)
@json_option
def shadows(agent: str, conversation: str | None, first: int) -> None:
    """Show the candidate's shadow answers beside those that were served, newest first."""
    turn = "{ text toolCalls { name arguments } }"
    document = f"""query($agent: String!, $where: GatewayRequestFilter, $first: Int!) {{
      gatewayRequests(agent: $agent, where: $where, first: $first) {{ nodes {{ uid conversationId latencyMs cost error
        shadow {{ outcome latencyMs cost error answer {turn} servedAnswer {turn} }} }} }} }}"""
    where = {"shadowed": True, "conversationId": conversation}
    found = Client.from_environment().ask(document, {"agent": agent, "where": where, "first": first})["nodes"]

    def cell(call: dict[str, Any], answer: dict[str, Any] | None) -> str:
        if call["latencyMs"] is None:
            return "Skipped."
        said = describe_content(answer) if answer else call["error"] or "No text is kept."
        return f"{said}\n{call['latencyMs']:,.0f} ms, {dollars(call['cost'])}\n"

    rows = [
        [r["conversationId"], cell(r, r["shadow"]["servedAnswer"]), cell(r["shadow"], r["shadow"]["answer"])]
        for r in found
    ]
    show(
        {"requests": found},
        table(["Conversation", "Current model", "Candidate"], rows, empty="There are no shadow answers."),
    )
