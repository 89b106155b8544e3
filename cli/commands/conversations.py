"""`conversations`, `outcomes` and `privacy`."""

from typing import Any

import click

from ...core.kit.text import count
from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..options import agent_option, confirm, json_option, latest_option, time_option, yes_option
from ..output import dollars, moment, show, table
from .replays import describe_content, speaker_of

SUMMARY = "uid id startedAt sources models turnCount ended cost outcomes { name happened amount }"
WHOLE = f"""{SUMMARY} steps lastAt ending textDropped reportedCost metadata
  turns {{ role text step toolCallId toolCalls {{ id name arguments }} }}
  modelCalls {{ step model at cost tokens {{ input cached cacheWrite output }} }}
  snapshots {{ step model prompt values tools parameters }}"""
PRIVACY = "retentionDays redactedPatterns redactedKeys"
MAPPINGS = "outcomes { name polarity } outcomeMappings { name: outcome field equals atLeast atMost asAmount }"


@click.group()
def conversations() -> None:
    """An agent's production conversations."""


@conversations.command("list")
@agent_option
@click.option("--search", metavar="TEXT", help="Text in a turn or a tool call.")
@time_option("--since", "Begun at or after this time.")
@time_option("--until", "Begun before this time.")
@click.option("--source")
@click.option("--model")
@click.option("--step")
@click.option("--ended/--open", default=None)
@click.option("--outcome", metavar="NAME", help="It reported this outcome.")
@click.option("--happened/--did-not-happen", default=None, help="With --outcome, what it reported.")
@latest_option()
@click.option("--after", metavar="CURSOR", help="Go on from an earlier page.")
@json_option
def list_conversations(agent: str, first: int, after: str | None, **where: Any) -> None:
    """List conversations, newest first."""
    document = f"""query($agent: String!, $where: ConversationFilter, $first: Int!, $after: String) {{
      conversations(agent: $agent, where: $where, first: $first, after: $after) {{
        nodes {{ {SUMMARY} }} {PAGE_INFO} }} }}"""
    page = Client.from_environment().ask(
        document, {"agent": agent, "where": where, "first": first, "after": after}
    )
    more = page["pageInfo"]["endCursor"] if page["pageInfo"]["hasNextPage"] else None
    rows = [
        [c["id"], moment(c["startedAt"]), c["turnCount"], dollars(c["cost"]), _outcomes(c)]
        for c in page["nodes"]
    ]
    listing = table(["Id", "Began", ">Turns", ">Cost", "Outcomes"], rows)
    show(
        {"conversations": page["nodes"], "after": more},
        listing,
        *([f"For more, add --after {more}"] if more else []),
    )


@conversations.command("show")
@agent_option
@click.argument("conversation_id", metavar="ID")
@json_option
def show_conversation(agent: str, conversation_id: str) -> None:
    """Print a conversation. ID is its uid, or what its source calls it."""
    found = _find(Client.from_environment(), agent, conversation_id, WHOLE)
    has_steps = len(found["steps"]) > 1
    turns = [
        [speaker_of(t) + (f" ({t['step']})" if has_steps else ""), describe_content(t)]
        for t in found["turns"]
    ]
    calls = [
        [
            c["step"],
            c["model"] or "not named",
            *(f"{c['tokens'][name]:,}" if c["tokens"] else "" for name in ("input", "cached", "output")),
            dollars(c["cost"]),
        ]
        for c in found["modelCalls"]
        if any(each["tokens"] for each in found["modelCalls"])
    ]
    facts = [
        ["Began", moment(found["startedAt"])],
        ["State", found["ending"] or ("ended" if found["ended"] else "open")],
        ["Sources", ", ".join(found["sources"])],
        [
            "Cost",
            dollars(found["cost"])
            + (f" (reported: {dollars(found['reportedCost'])})" if found["reportedCost"] else ""),
        ],
        ["Outcomes", _outcomes(found) or "none"],
        *found["metadata"].items(),
    ]
    show(
        found,
        table(["Conversation", found["id"]], facts),
        "",
        table(
            ["From", "Turn"],
            turns,
            empty="Its text is past the retention." if found["textDropped"] else "It has no turns.",
        ),
        "",
        table(
            ["Step", "Model", ">Input", ">Cached", ">Output", ">Cost"],
            calls,
            empty="No token usage was reported.",
        ),
    )


@conversations.command()
@agent_option
@click.argument("conversation_id", metavar="ID")
@yes_option("Its text and its figures will both go.")
@json_option
def delete(agent: str, conversation_id: str) -> None:
    """Delete a conversation. A connection will not bring it back."""
    client = Client.from_environment()
    document = (
        f"mutation($uid: ID!) {{ deleteConversation(uid: $uid) {{ ... on Deleted {{ uid }} {REFUSAL} }} }}"
    )
    deleted = client.ask(document, _find(client, agent, conversation_id, "uid"))
    show(deleted, f"Deleted {deleted['uid']}.")


def _find(client: Client, agent: str, conversation_id: str, fields: str) -> Any:
    document = (
        f"query($agent: String!, $id: String!) {{ conversation(agent: $agent, id: $id) {{ {fields} }} }}"
    )
    return client.ask(document, {"agent": agent, "id": conversation_id})


def _outcomes(conversation: dict[str, Any]) -> str:
    return ", ".join(
        f"{each['name']} {dollars(each['amount'])}"
        if each["amount"]
        else ("" if each["happened"] else "not ") + each["name"]
        for each in conversation["outcomes"]
    )


@click.group()
def outcomes() -> None:
    """An agent's declared outcomes, and the feedback, scores or metadata that each is read from."""


@outcomes.command("list")
@agent_option
@json_option
def list_outcomes(agent: str) -> None:
    """List outcomes and their mappings."""
    _show_outcomes(
        Client.from_environment().ask(
            f"query($agent: String!) {{ agent(agent: $agent) {{ {MAPPINGS} }} }}", {"agent": agent}
        )
    )


@outcomes.command("map")
@agent_option
@click.argument("outcome")
@click.option(
    "--from",
    "field",
    required=True,
    metavar="FIELD",
    help="As `conversations show` lists it, such as scores.solved.",
)
@click.option(
    "--equals", multiple=True, metavar="VALUE", help="It happened if the field is this. May be repeated."
)
@click.option("--at-least", metavar="NUMBER")
@click.option("--at-most", metavar="NUMBER")
@click.option("--amount", is_flag=True, help="The field is the dollars that it was worth.")
@json_option
def map_outcome(
    agent: str,
    outcome: str,
    field: str,
    equals: tuple[str, ...],
    at_least: str | None,
    at_most: str | None,
    amount: bool,
) -> None:
    """Read an outcome from a field, in stored conversations too. With no condition, the field is a yes or a no."""
    _map(
        agent,
        outcome,
        {"field": field, "equals": equals, "atLeast": at_least, "atMost": at_most, "asAmount": amount},
    )


@outcomes.command()
@agent_option
@click.argument("outcome")
@json_option
def unmap(agent: str, outcome: str) -> None:
    """Stop reading an outcome from a field."""
    _map(agent, outcome, None)


def _map(agent: str, outcome: str, rule: dict[str, Any] | None) -> None:
    document = f"""mutation($agent: String!, $outcome: String!, $rule: OutcomeRuleInput) {{
      mapOutcome(agent: $agent, outcome: $outcome, rule: $rule) {{ ... on Agent {{ {MAPPINGS} }} {REFUSAL} }} }}"""
    _show_outcomes(
        Client.from_environment().ask(document, {"agent": agent, "outcome": outcome, "rule": rule})
    )


def _show_outcomes(agent: dict[str, Any]) -> None:
    rules = {}
    for rule in agent["outcomeMappings"]:
        conditions = [
            f"{words} {rule[bound]}"
            for bound, words in (("atLeast", "at least"), ("atMost", "at most"))
            if rule[bound]
        ]
        conditions += [" or ".join(rule["equals"])] * bool(rule["equals"]) + ["the amount"] * rule["asAmount"]
        rules[rule["name"]] = f"{rule['field']} is {' and '.join(conditions) or 'true'}"
    rows = [
        [each["name"], each["polarity"].lower(), rules.get(each["name"], "sent with the conversation")]
        for each in agent["outcomes"]
    ]
    show(
        agent,
        table(
            ["Outcome", "Polarity", "Read from"],
            rows,
            empty="It declares no outcomes. Add them to its agent file.",
        ),
    )


def _read_retention(
    _: click.Context, __: click.Parameter, written: str | None
) -> dict[str, int | None] | None:
    if written is None or written.lower() == "forever":
        return None if written is None else {"days": None}
    if not (written.isascii() and written.isdigit() and len(written) < 9):
        raise click.BadParameter("give a number of days, or `forever`.")
    return {"days": int(written)}


@click.command()
@click.option(
    "--retention",
    metavar="DAYS",
    callback=_read_retention,
    help="Drop text after this many days, or `forever`.",
)
@click.option(
    "--redact-key", "keys", multiple=True, metavar="KEY", help="Redact what is under this JSON key."
)
@click.option(
    "--redact-pattern",
    "patterns",
    multiple=True,
    metavar="RE2",
    help="Redact what matches, or its first group.",
)
@click.option("--stop-redacting", "removed", multiple=True, metavar="RULE", help="Remove a key or a pattern.")
@click.option("--yes", is_flag=True, help="Do not ask before shortening the retention.")
@json_option
def privacy(
    yes: bool,
    retention: dict[str, int | None] | None,
    keys: tuple[str, ...],
    patterns: tuple[str, ...],
    removed: tuple[str, ...],
) -> None:
    """Show or change what the workspace redacts, and how long it keeps text. Dropped text cannot be brought back."""
    client = Client.from_environment()
    now = client.ask(f"{{ privacy {{ {PRIVACY} }} }}")
    for rule in set(removed) - {*now["redactedKeys"], *now["redactedPatterns"]}:
        raise click.UsageError(f"{rule!r} is not one of the workspace's keys or patterns.")
    if retention and (days := retention["days"]) and days < (now["retentionDays"] or days + 1):
        confirm(f"Text older than {count(days, 'day')} will be dropped now.", yes)
    if retention or keys or patterns or removed:
        document = f"""mutation($retention: RetentionInput, $keys: [String!], $patterns: [String!]) {{
          setPrivacy(retention: $retention, redactedKeys: $keys, redactedPatterns: $patterns) {{
            ... on Privacy {{ {PRIVACY} }} {REFUSAL} }} }}"""
        lists = {"keys": [*now["redactedKeys"], *keys], "patterns": [*now["redactedPatterns"], *patterns]}
        kept = {name: [rule for rule in rules if rule not in removed] for name, rules in lists.items()}
        now = client.ask(document, {"retention": retention, **kept})
    show(
        now,
        f"Text is kept for {count(now['retentionDays'], 'day')}."
        if now["retentionDays"]
        else "Text is kept for ever.",
        f"Redacted keys: {', '.join(now['redactedKeys']) or 'none'}",
        f"Redacted patterns: {'  '.join(now['redactedPatterns']) or 'none'}",
    )
