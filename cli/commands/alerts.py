"""`alerts` and `channels`."""

import time
from collections.abc import Sequence
from typing import Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client, Failure
from ..options import json_option, latest_option, url_option
from ..output import moment, show, table, words

ALERT = "uid createdAt kind title text facts { name value } agentUid subjectUid status notDeliveredReason"
DELIVERY = """uid channel { uid name type } recipient status error nextAttemptAt
  attempts { at durationMs error }"""
CHANNEL = "uid name type kinds isEnabled disabledReason"
OPT_INS = "kinds hasChannel"
TEST_SECONDS = 60
POLL_SECONDS = 0.2


class Kind(click.ParamType[str]):
    """The server is asked for the kinds, since a later one has more."""

    name = "kind"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        kind, known = value.upper().replace("-", "_"), _known_kinds()
        if kind not in known:
            self.fail(f"choose from {', '.join(known).lower()}.", param, ctx)
        return kind


def _known_kinds() -> list[str]:
    described = Client.from_environment().ask('{ __type(name: "AlertKind") { enumValues { name } } }')
    return [value["name"] for value in described["enumValues"]]


kinds_option = click.option(
    "--kind", "kinds", type=Kind(), multiple=True, help="Take only this kind of alert. May be repeated."
)


@click.group()
def alerts() -> None:
    """Read alerts and what became of them, and choose those that you get by email."""


@alerts.command("list")
@click.option("--agent", help="The agent's uid or name.")
@click.option("--kind", type=Kind(), help="Such as verdict or rollback.")
@click.option("--undelivered", is_flag=True, help="Only those that reached nobody.")
@latest_option()
@json_option
def list_alerts(**given: Any) -> None:
    """List the latest alerts."""
    document = f"""query($agent: String, $kind: AlertKind, $undelivered: Boolean!, $first: Int!) {{
      alerts(agent: $agent, kind: $kind, undelivered: $undelivered, first: $first) {{ nodes {{ {ALERT} }} }} }}"""
    found = Client.from_environment().ask(document, given)["nodes"]
    rows = [[a["uid"], moment(a["createdAt"]), words(a["status"]), a["title"]] for a in found]
    show({"alerts": found}, table(["Uid", "Raised", "Status", "Title"], rows))


@alerts.command("show")
@click.argument("uid")
@json_option
def show_alert(uid: str) -> None:
    """Show an alert, with every attempt to deliver it."""
    client = Client.from_environment()
    alert = _read_alert(client, uid)
    document = f"""query($uid: ID!, $after: String) {{ alert(uid: $uid) {{
      deliveries(after: $after) {{ nodes {{ {DELIVERY} }} {PAGE_INFO} }} }} }}"""
    deliveries = list(client.each(document, {"uid": uid}, "deliveries"))
    status = f"Raised {moment(alert['createdAt'])}, {words(alert['status'])}."
    show(
        {"alert": alert | {"deliveries": deliveries}},
        alert["title"],
        *alert["text"].splitlines(),
        *(f"{fact['name']}: {fact['value']}" for fact in alert["facts"]),
        "",
        f"{status} {alert['notDeliveredReason'] or ''}".strip(),
        table(
            ["Channel", "When", "Result"],
            (row for delivery in deliveries for row in _log_of(delivery)),
            empty=f"Once a channel takes it, send it with `duetmachines alerts send {uid}`.",
        ),
    )


def _read_alert(client: Client, uid: str) -> Any:
    return client.ask(f"query($uid: ID!) {{ alert(uid: $uid) {{ {ALERT} }} }}", {"uid": uid})


def _log_of(delivery: dict[str, Any]) -> list[list[str]]:
    to = " to ".join(filter(None, (delivery["channel"]["name"], delivery["recipient"])))
    rows = [[to, moment(each["at"]), each["error"] or "Accepted."] for each in delivery["attempts"]]
    if delivery["nextAttemptAt"]:
        rows.append([to, moment(delivery["nextAttemptAt"]), "To be tried."])
    elif delivery["error"] and not (rows and rows[-1][-1] == delivery["error"]):
        rows.append([to, "", delivery["error"]])
    return rows


@alerts.command()
@click.argument("uid")
@json_option
def send(uid: str) -> None:
    """Send an alert to every channel and member that takes it and has not got it."""
    document = f"mutation($uid: ID!) {{ sendAlert(uid: $uid) {{ ... on Alert {{ {ALERT} }} {REFUSAL} }} }}"
    alert = Client.from_environment().ask(document, {"uid": uid})
    show({"alert": alert}, f"It is on its way. Follow it with `duetmachines alerts show {uid}`.")


@alerts.command("opt-ins")
@json_option
def opt_ins() -> None:
    """Show the kinds of alert that you get by email."""
    _show_opt_ins(_read_opt_ins())


@alerts.command("opt-in")
@click.argument("kinds", type=Kind(), nargs=-1)
@json_option
def opt_in(kinds: Sequence[str]) -> None:
    """Get these kinds of alert by email, or every kind if none is named."""
    _set_opt_ins([*_read_opt_ins()["kinds"], *(kinds or (kind for kind in _known_kinds() if kind != "TEST"))])


@alerts.command("opt-out")
@click.argument("kinds", type=Kind(), nargs=-1)
@json_option
def opt_out(kinds: Sequence[str]) -> None:
    """Stop getting these kinds of alert by email, or any if none is named."""
    _set_opt_ins([kind for kind in _read_opt_ins()["kinds"] if kinds and kind not in kinds])


def _read_opt_ins() -> Any:
    return Client.from_environment().ask(f"{{ alertOptIns {{ {OPT_INS} }} }}")


def _set_opt_ins(kinds: Sequence[str]) -> None:
    document = f"""mutation($kinds: [AlertKind!]!) {{
      setAlertOptIns(kinds: $kinds) {{ ... on AlertOptIns {{ {OPT_INS} }} {REFUSAL} }} }}"""
    _show_opt_ins(Client.from_environment().ask(document, {"kinds": kinds}))


def _show_opt_ins(chosen: dict[str, Any]) -> None:
    chosen = _with_lower_kinds(chosen)
    lines = [f"By email you get: {', '.join(chosen['kinds']) or 'nothing'}."]
    if chosen["kinds"] and not chosen["hasChannel"]:
        lines.append("The workspace sends no email until an admin runs `duetmachines channels add email`.")
    show({"optIns": chosen}, *lines)


def _with_lower_kinds(value: dict[str, Any]) -> dict[str, Any]:
    return value | {"kinds": value["kinds"] and [kind.lower() for kind in value["kinds"]]}


@click.group()
def channels() -> None:
    """Send alerts to Slack, Teams, a webhook, email or a plugin's service. CHANNEL is a name or a uid."""


@channels.command("add")
@click.argument("type_", metavar="TYPE")
@click.option("--name", help="[default: its type]")
@url_option
@kinds_option
@json_option
def add_channel(type_: str, name: str | None, url: str | None, kinds: Sequence[str]) -> None:
    """Add a channel of a type: slack, teams, webhook, email or a plugin's."""
    document = f"""mutation($channel: AlertChannelInput!) {{ addAlertChannel(channel: $channel) {{
      ... on NewAlertChannel {{ channel {{ {CHANNEL} }} secret }} {REFUSAL} }} }}"""
    given = {"type": type_, "name": name, "url": url, "kinds": kinds or None}
    new = Client.from_environment().ask(document, {"channel": given})
    channel = _with_lower_kinds(new["channel"])
    lines = [f"Added {channel['name']}. Try it with `duetmachines channels test {channel['uid']}`."]
    if new["secret"]:
        lines += ["Its signing secret is shown this once:", new["secret"]]
    if url is None:
        lines.append("Each member chooses what they get with `duetmachines alerts opt-in`.")
    show(new | {"channel": channel}, *lines)


@channels.command("list")
@json_option
def list_channels() -> None:
    """List channels, each with its latest delivery."""
    latest = "deliveries(first: 1) { nodes { alertUid createdAt status error } }"
    found = Client.from_environment().ask(f"{{ alertChannels {{ {CHANNEL} {latest} }} }}")
    found = [_with_lower_kinds(channel) for channel in found]
    rows, notes = [], []
    for channel in found:
        last = channel["lastDelivery"] = next(iter(channel.pop("deliveries")["nodes"]), None)
        rows.append(
            [
                channel["uid"],
                channel["name"],
                channel["type"],
                _takes(channel),
                f"{words(last['status'])}, {moment(last['createdAt'])}" if last else "",
            ]
        )
        if channel["disabledReason"]:
            notes.append(f"{channel['name']} is disabled: {channel['disabledReason']}")
        elif last and last["error"]:
            notes.append(f"{channel['name']}: {last['error']}")
    show({"channels": found}, table(["Uid", "Name", "Type", "Takes", "Latest"], rows), *notes)


def _takes(channel: dict[str, Any]) -> str:
    return ", ".join(channel["kinds"] or ["every kind"]) if channel["isEnabled"] else "nothing"


@channels.command("set")
@click.argument("channel")
@url_option
@kinds_option
@click.option("--every-kind", is_flag=True, help="Take every kind of alert again.")
@click.option("--enable/--disable", "enabled", default=None, help="A disabled channel is sent nothing.")
@json_option
def set_channel(kinds: Sequence[str], **given: Any) -> None:
    """Replace a channel's URL, change what it takes, or turn it on or off."""
    document = f"""mutation($channel: String!, $url: String, $kinds: [AlertKind!], $every_kind: Boolean!,
      $enabled: Boolean) {{
      updateAlertChannel(channel: $channel, url: $url, kinds: $kinds, everyKind: $every_kind, enabled: $enabled) {{
        ... on AlertChannel {{ {CHANNEL} }} {REFUSAL} }} }}"""
    changed = _with_lower_kinds(Client.from_environment().ask(document, given | {"kinds": kinds or None}))
    show({"channel": changed}, f"Changed. {changed['name']} takes {_takes(changed)}.")


@channels.command("test")
@click.argument("channel")
@json_option
def send_test(channel: str) -> None:
    """Send a test alert, and wait for the receiver's answer. An email goes to you alone."""
    client, deadline = Client.from_environment(), time.monotonic() + TEST_SECONDS
    document = f"""mutation($channel: String!) {{
      testAlertChannel(channel: $channel) {{ ... on Alert {{ {ALERT} }} {REFUSAL} }} }}"""
    alert = client.ask(document, {"channel": channel})
    while alert["status"] == "SENDING" and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        alert = _read_alert(client, alert["uid"])
    if alert["status"] != "DELIVERED":
        raise Failure(
            "NOT_DELIVERED",
            f"The test was not delivered. {alert['notDeliveredReason'] or 'No worker has sent it yet.'}",
            f"See `duetmachines alerts show {alert['uid']}`, put that right, and test again.",
        )
    show({"alert": alert}, "The receiver accepted the test. Look for it there.")


@channels.command()
@click.argument("channel")
@json_option
def remove(channel: str) -> None:
    """Remove a channel, with its URL and secret. The log of its deliveries stays."""
    document = f"""mutation($channel: String!) {{
      removeAlertChannel(channel: $channel) {{ ... on Deleted {{ uid }} {REFUSAL} }} }}"""
    show(Client.from_environment().ask(document, {"channel": channel}), f"Removed {channel}.")
