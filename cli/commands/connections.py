"""`connections`."""

from typing import Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..options import agent_option, json_option, key_option, pairs_option, time_option
from ..output import moment, show, table

CONNECTION = """uid connector url settings since intervalSeconds nextSyncAt lastSuccessAt lastError lastErrorAt
  isFailing stored rejected lastRejection"""
RESULT = f"... on SourceConnection {{ {CONNECTION} }} {REFUSAL}"

interval_option = click.option(
    "--interval", type=int, metavar="SECONDS", help="Between syncs.  [default: 300]"
)


@click.group()
def connections() -> None:
    """Fetch an agent's conversations from LangSmith, Braintrust, Vapi or a plugin's service."""


@connections.command("add")
@click.argument("connector")
@agent_option
@key_option
@pairs_option("--set", "settings", "One of the connector's settings. May be repeated.")
@click.option("--url", help="For another region, or a self-hosted service.")
@time_option("--since", "Where the backfill starts.  [default: 30 days ago]")
@interval_option
@json_option
def add_connection(agent: str, api_key: str | None, interval: int | None, **given: Any) -> None:
    """Check the connection, store it, and start its backfill."""
    if api_key is None:
        raise click.UsageError(
            "Give --api-key-env, with the name of the variable that holds the service's key."
        )
    document = f"""mutation($agent: String!, $connection: ConnectionInput!) {{
      createConnection(agent: $agent, connection: $connection) {{ {RESULT} }} }}"""
    connection = given | {"apiKey": api_key, "intervalSeconds": interval}
    added = Client.from_environment().ask(document, {"agent": agent, "connection": connection})
    show(
        {"connection": added},
        f"Connected ({added['uid']}). Follow its backfill with `duetmachines connections list`.",
    )


@connections.command("list")
@agent_option
@json_option
def list_connections(agent: str) -> None:
    """List connections, each with its last success and its last error."""
    document = f"""query($agent: String!, $after: String) {{ agent(agent: $agent) {{
      connections(after: $after) {{ nodes {{ {CONNECTION} }} {PAGE_INFO} }} }} }}"""
    found = list(Client.from_environment().each(document, {"agent": agent}, "connections"))
    rows = [
        [
            c["uid"],
            c["connector"],
            _state(c),
            moment(c["lastSuccessAt"]),
            f"{c['stored']:,}",
            f"{c['rejected']:,}",
        ]
        for c in found
    ]
    notes = [
        f"{c['uid']}, last error at {moment(c['lastErrorAt'])}: {c['lastError']}"
        for c in found
        if c["lastError"]
    ]
    notes += [f"{c['uid']}, last rejected: {c['lastRejection']}" for c in found if c["lastRejection"]]
    show(
        {"connections": found},
        table(["Uid", "Service", "State", "Last success", ">Stored", ">Rejected"], rows),
        *notes,
    )


def _state(connection: dict[str, Any]) -> str:
    return (
        "failing" if connection["isFailing"] else "working" if connection["lastSuccessAt"] else "backfilling"
    )


@connections.command("set")
@click.argument("uid")
@key_option
@interval_option
@json_option
def set_connection(uid: str, api_key: str | None, interval: int | None) -> None:
    """Replace a connection's key, or change how often it syncs."""
    document = f"""mutation($uid: ID!, $key: String, $interval: Int) {{
      updateConnection(uid: $uid, apiKey: $key, intervalSeconds: $interval) {{ {RESULT} }} }}"""
    changed = Client.from_environment().ask(document, {"uid": uid, "key": api_key, "interval": interval})
    show({"connection": changed}, f"Changed. It syncs now, and then every {changed['intervalSeconds']:,} s.")


@connections.command()
@click.argument("uid")
@json_option
def check(uid: str) -> None:
    """Ask the service whether the key and the settings still work."""
    show({"connection": _act("checkConnection", uid, RESULT)}, "The connection works.")


@connections.command()
@click.argument("uid")
@json_option
def sync(uid: str) -> None:
    """Sync now, instead of at the next interval."""
    show({"connection": _act("syncConnection", uid, RESULT)}, "It is syncing.")


@connections.command()
@click.argument("uid")
@json_option
def remove(uid: str) -> None:
    """Remove a connection and its key. What it imported stays."""
    show(_act("removeConnection", uid, f"... on Deleted {{ uid }} {REFUSAL}"), f"Removed {uid}.")


def _act(mutation: str, uid: str, fields: str) -> Any:
    return Client.from_environment().ask(
        f"mutation($uid: ID!) {{ {mutation}(uid: $uid) {{ {fields} }} }}", {"uid": uid}
    )
