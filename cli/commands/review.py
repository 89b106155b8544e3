"""`review` and `label`."""

from typing import Any

import click

from ...core.kit.text import count
from ..duetmachines import REFUSAL, Client
from ..gradings import answer_of
from ..options import agent_option, json_option, latest_option
from ..output import remark, show, tell
from .conversations import LABELS, TURNS, find_conversation, turns_table

QUEUE = """query($agent: String!, $where: ConversationFilter, $first: Int!) {
  conversations(agent: $agent, where: $where, first: $first) { nodes { uid id } } }"""
LABEL = f"""mutation($uid: ID!, $passed: Boolean, $category: String, $note: String) {{
  labelConversation(uid: $uid, passed: $passed, category: $category, note: $note) {{
    ... on Conversation {{ id {LABELS} }} {REFUSAL} }} }}"""

category_option = click.option("--category", help="Without one, a label is on the conversation as a whole.")


@click.command()
@agent_option
@category_option
@click.option(
    "--flagged", is_flag=True, help="Only those that the category's grader failed, or that have an issue."
)
@latest_option()
@json_option
def review(agent: str, category: str | None, flagged: bool, first: int) -> None:
    """Read ended conversations that have no label yet, and pass or fail each.

    What the judge and the graders said is not shown, so that it cannot sway a label.
    """
    client = Client.from_environment()
    if category is not None:
        named = {"agent": agent, "name": category}
        client.ask(
            "query($agent: String!, $name: String!) { category(agent: $agent, name: $name) { name } }", named
        )
    where: dict[str, Any] = {"ended": True, "unlabelledIn": category or ""}
    if flagged:
        where |= {"failedCategory": category} if category else {"hasIssue": True}
    queue = client.ask(QUEUE, {"agent": agent, "where": where, "first": first})["nodes"]
    labelled = 0
    for number, each in enumerate(queue, 1):
        tell(
            "",
            f"{each['id']} ({number} of {len(queue)})",
            turns_table(find_conversation(client, agent, each["uid"], TURNS)),
        )
        answer = click.prompt(
            f"{category or 'As a whole'}: pass, fail, skip or quit",
            type=click.Choice(list("pfsq"), case_sensitive=False),
            err=True,
        )
        if answer == "q":
            break
        if answer != "s":
            note = (
                click.prompt("Why (optional)", default="", show_default=False, err=True)
                if answer == "f"
                else None
            )
            client.ask(
                LABEL, {"uid": each["uid"], "passed": answer == "p", "category": category, "note": note}
            )
            labelled += 1
    if not queue:
        remark("No ended conversation is waiting for that label.")
    show({"labelled": labelled}, f"Labelled {count(labelled, 'conversation')}.")


@click.command()
@agent_option
@click.argument("conversation_id", metavar="ID")
@click.argument("verdict", type=click.Choice(["pass", "fail", "none"]))
@category_option
@click.option("--note")
@json_option
def label(agent: str, conversation_id: str, verdict: str, **more: Any) -> None:
    """Label one conversation. `none` takes its label back."""
    client = Client.from_environment()
    passed = {"pass": True, "fail": False}.get(verdict)
    found = client.ask(
        LABEL, find_conversation(client, agent, conversation_id, "uid") | more | {"passed": passed}
    )
    listed = ", ".join(
        f"{each['category'] or 'as a whole'}: {answer_of(each['passed'])}" for each in found["labels"]
    )
    show(found, f"{found['id']} is labelled {listed}." if listed else f"{found['id']} has no label.")
