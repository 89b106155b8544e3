"""`conversations`."""

from typing import Any

import click
from rich.console import RenderableType

from ..duetmachines import PAGE_INFO, REFUSAL, Client
from ..gradings import answer_of
from ..options import agent_option, json_option, latest_option, time_option, yes_option
from ..output import dollars, moment, show, table, words
from .findings import describe_issue
from .replays import describe_content, speaker_of

SUMMARY = "uid id startedAt sources models turnCount ended cost outcomes { name happened amount }"
TURNS = "steps textDropped turns { role text step toolCallId toolCalls { id name arguments } }"
LABELS = "labels { category passed note labelledBy }"
RULING = "{ name isRuled holds reason parts }"
WHOLE = f"""{SUMMARY} {TURNS} {LABELS} lastAt ending reportedCost metadata
  judging judgment {{ intent noVerdict parts cost }} grades {RULING} signals {RULING}
  issues {{ turn quote explanation expected finding {{ uid title status }} }}
  modelCalls {{ step model at cost tokens {{ input cached cacheWrite output }} }}
  snapshots {{ step model prompt values tools parameters }}"""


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
@click.option("--with-issue/--without-issue", "hasIssue", default=None, help="As the judge found.")
@click.option("--intent", help="As the judge named it.")
@click.option("--failed", "failedCategory", metavar="CATEGORY", help="That category's grader failed it.")
@click.option("--signal", metavar="NAME", help="That signal's answer is yes.")
@click.option(
    "--no-verdict", "noVerdict", is_flag=True, default=None, help="The judge or a grader gave none."
)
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
    found = find_conversation(Client.from_environment(), agent, conversation_id, WHOLE)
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
        ["Judging", words(found["judging"])],
        *found["metadata"].items(),
    ]
    show(
        found,
        table(["Conversation", found["id"]], facts),
        "",
        turns_table(found),
        *_describe_judgments(found),
        "",
        table(
            ["Step", "Model", ">Input", ">Cached", ">Output", ">Cost"],
            calls,
            empty="No token usage was reported.",
        ),
    )


def turns_table(found: dict[str, Any]) -> RenderableType:
    has_steps = len(found["steps"]) > 1
    turns = [
        [number, speaker_of(t) + (f" ({t['step']})" if has_steps else ""), describe_content(t)]
        for number, t in enumerate(found["turns"], 1)
    ]
    empty = "Its text is past the retention." if found["textDropped"] else "It has no turns."
    return table([">#", "From", "Turn"], turns, empty=empty)


def _describe_judgments(found: dict[str, Any]) -> list[str]:
    lines = []
    if judgment := found["judgment"]:
        lines.append(
            f"No verdict: {judgment['noVerdict']}"
            if judgment["noVerdict"]
            else f"Intent: {judgment['intent']}"
        )
        if judgment["parts"] > 1:
            lines.append(
                f"It was too long for the judge, which read it in {judgment['parts']} parts, keeping notes."
            )
    for issue in found["issues"]:
        lines += [f"Issue at turn {issue['turn'] + 1}: {issue['finding']['title']}", *describe_issue(issue)]
    for kind, field in (("Grader", "grades"), ("Signal", "signals")):
        for each in found[field]:
            answer = (
                answer_of(each["holds"], of_a_signal=kind == "Signal") if each["isRuled"] else "not run yet"
            )
            lines.append(f"{kind} {each['name']}: {answer}. {each['reason'] or ''}".strip())
    for each in found["labels"]:
        said = f"{answer_of(each['passed'])}, by {each['labelledBy']}. {each['note'] or ''}"
        lines.append(f"Label {each['category'] or 'on the whole'}: {said}".strip())
    return ["", *lines] if lines else []


@conversations.command()
@agent_option
@click.argument("conversation_id", metavar="ID")
@yes_option("Its text, its figures and any test made of it will all go.")
@json_option
def delete(agent: str, conversation_id: str) -> None:
    """Delete a conversation. A connection will not bring it back."""
    client = Client.from_environment()
    document = (
        f"mutation($uid: ID!) {{ deleteConversation(uid: $uid) {{ ... on Deleted {{ uid }} {REFUSAL} }} }}"
    )
    deleted = client.ask(document, find_conversation(client, agent, conversation_id, "uid"))
    show(deleted, f"Deleted {deleted['uid']}.")


def find_conversation(client: Client, agent: str, conversation_id: str, fields: str) -> Any:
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
