"""`switches`."""

from collections.abc import Iterator
from typing import Any

import click
from rich.console import RenderableType

from ...core.kit.text import count
from ..cards import p_value
from ..documents import operation
from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..options import agent_option, json_option, time_option
from ..output import moment, show, table, tell, words

SWITCH = """uid origin status fromModel toModel switchedAt endedAt agent { uid name }
  verifiedBy { uid decisive { marginPoints notRuledOut } }"""
RATE = "name polarity before { count of } after { count of } p isWorse isSignificant whyNotCompared"
GUARD = f"""warnings howToRevert {{ label text }}
  guard {{ days endsAt threshold rates {{ {RATE} }} alert {{ uid title status notDeliveredReason }} }}"""
ORIGINS = {"SWITCH_LIVE": "Switch live", "DETECTED": "traffic", "ROLLOUT": "a rollout", "BY_HAND": "hand"}


@click.group()
def switches() -> None:
    """An agent's moves from one model to another, and the guard on its outcomes after one."""


@switches.command("list")
@agent_option
@json_option
def list_switches(agent: str) -> None:
    """List an agent's switches, newest first."""
    document = f"""query($agent: String!, $after: String) {{
      switches(agent: $agent, after: $after) {{ nodes {{ {SWITCH} }} {PAGE_INFO} }} }}"""
    found = list(Client.from_environment().each(document, {"agent": agent}))
    rows = [
        [
            each["uid"],
            each["switchedAt"][:10],
            each["fromModel"],
            each["toModel"],
            words(each["status"]),
            _checked(each),
        ]
        for each in found
    ]
    empty = "There are none yet. Traffic that names a new model records one, and so does `switches live`."
    show({"switches": found}, table(["Uid", "Date", "From", "To", "Status", ""], rows, empty=empty))


def _checked(switch: dict[str, Any]) -> str:
    if not (check := switch["verifiedBy"]):
        return "not checked"
    return (
        f"verified, {check['decisive']['marginPoints']:g}-point margin" if check["decisive"] else "verified"
    )


@switches.command("show")
@click.argument("uid")
@json_option
def show_switch(uid: str) -> None:
    """Print a switch, with the rates that the guard compares."""
    found = Client.from_environment().ask(
        f"query($uid: ID!) {{ switch(uid: $uid) {{ {SWITCH} {GUARD} }} }}", {"uid": uid}
    )
    show(found, _describe(found), *found["warnings"], *_describe_guard(found))


def _describe(switch: dict[str, Any]) -> str:
    check = switch["verifiedBy"]
    checked = f"It is {_checked(switch)}{', by ' + check['uid'] if check else ''}."
    limits = f" {check['decisive']['notRuledOut']}" if check and check["decisive"] else ""
    ended = f" since {moment(switch['endedAt'])}" if switch["status"] in ("REVERTED", "SUPERSEDED") else ""
    return (
        f"{switch['agent']['name']}: {switch['fromModel']} to {switch['toModel']}, on {moment(switch['switchedAt'])}, "
        f"recorded by {ORIGINS[switch['origin']]}.\n"
        f"{switch['uid']} is {words(switch['status'])}{ended}. {checked}{limits}"
    )


def _describe_guard(switch: dict[str, Any]) -> Iterator[RenderableType]:
    guard = switch["guard"]
    yield ""
    yield (
        f"The guard covers {count(guard['days'], 'day')}, to {moment(guard['endsAt'])}, "
        f"and takes a loss as significant below p = {guard['threshold']:.2g}."
    )
    rows = [
        [rate["name"], *describe_shares(rate), p_value(rate["p"]), _finding(rate)] for rate in guard["rates"]
    ]
    yield table(["", ">Before", ">After", ">p", ""], rows)
    if alert := guard["alert"]:
        yield f"Its alert, {alert['uid']}, is {words(alert['status'])}: {alert['title']}"
        if alert["notDeliveredReason"]:
            yield alert["notDeliveredReason"]
    if (revert := switch["howToRevert"]) and (alert or any(rate["isSignificant"] for rate in guard["rates"])):
        yield f"{revert['label']}: {revert['text']}"


def describe_shares(rate: dict[str, Any]) -> list[str]:
    shares = (rate["before"], rate["after"])
    return [
        f"{each['count']:,}/{each['of']:,}" + (f", {each['count'] / each['of']:.1%}" if each["of"] else "")
        for each in shares
    ]


def _finding(rate: dict[str, Any]) -> str:
    return rate["whyNotCompared"] or (
        "significantly worse" if rate["isSignificant"] else "no significant loss"
    )


def _change(field: str, declared: dict[str, str], given: dict[str, Any]) -> dict[str, Any]:
    document = operation("mutation", field, declared, f"... on Switch {{ {SWITCH} }} {REFUSAL}")
    found: dict[str, Any] = Client.from_environment().ask(document, given)
    show(found, _describe(found))
    return found


@switches.command()
@click.argument("check")
@json_option
def live(check: str) -> None:
    """Run a hosted agent on the candidate of a check that passed."""
    switch = _change("switchLive", {"check": "ID!"}, {"check": check})
    tell(f"Put {switch['toModel']} in the agent file too: applying one with the old model would undo this.")


@switches.command()
@click.argument("uid")
@json_option
def revert(uid: str) -> None:
    """Put the configuration from before Switch live back, or record that your own code has gone back."""
    _change("revertSwitch", {"uid": "ID!"}, {"uid": uid})


@switches.command()
@agent_option
@click.option("--from", "earlier", required=True, metavar="MODEL")
@click.option("--to", "later", required=True, metavar="MODEL")
@time_option("--at", "When it was made. [default: now]")
@json_option
def add(agent: str, earlier: str, later: str, at: str | None) -> None:
    """Record a switch that the traffic does not show, such as one back to a model that ran before."""
    declared = {"agent": "String!", "fromModel": "String!", "toModel": "String!", "at": "DateTime"}
    _change("addSwitch", declared, {"agent": agent, "fromModel": earlier, "toModel": later, "at": at})


@switches.command()
@click.argument("uid")
@time_option("--at", "When it was really made.")
@json_option
def redate(uid: str, at: str | None) -> None:
    """Correct the date of a switch that was detected or added."""
    if at is None:
        raise click.UsageError("Give --at TIME.")
    _change("redateSwitch", {"uid": "ID!", "at": "DateTime!"}, {"uid": uid, "at": at})


@switches.command()
@click.argument("uid")
@json_option
def dismiss(uid: str) -> None:
    """Leave a switch out of the savings. It is not detected again."""
    _change("dismissSwitch", {"uid": "ID!"}, {"uid": uid})


@switches.command()
@click.argument("uid")
@json_option
def restore(uid: str) -> None:
    """Count a dismissed switch again."""
    _change("restoreSwitch", {"uid": "ID!"}, {"uid": uid})


@switches.command()
@agent_option
@click.option("--days", type=int, help="1 to 90. Without this, it shows the setting.")
@json_option
def guard(agent: str, days: int | None) -> None:
    """Set how long outcomes are watched after a switch."""
    document = "query($agent: String!) { guardSetting(agent: $agent) { days } }"
    if days is not None:
        document = f"""mutation($agent: String!, $days: Int!) {{
          setGuardDays(agent: $agent, days: $days) {{ ... on GuardSetting {{ days }} {REFUSAL} }} }}"""
    found = Client.from_environment().ask(document, {"agent": agent, "days": days})
    show(found, f"Outcomes are watched for {count(found['days'], 'day')} after a switch.")
