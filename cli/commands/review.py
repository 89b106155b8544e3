"""`review` and `label`."""

from contextlib import suppress
from functools import partial
from typing import Any

import click

from ...core.kit.text import count
from ..duetmachines import REFUSAL, Client, Failure
from ..gradings import answer_of
from ..options import agent_option, json_option, latest_option
from ..output import console, remark, show
from .conversations import LABELS, TURNS, find_conversation, turns_table

QUEUE = """query($agent: String!, $where: ConversationFilter, $first: Int!) {
  conversations(agent: $agent, where: $where, first: $first) { nodes { uid id } } }"""
LABEL = f"""mutation($uid: ID!, $passed: Boolean, $category: String, $note: String) {{
  labelConversation(uid: $uid, passed: $passed, category: $category, note: $note) {{
    ... on Conversation {{ id {LABELS} }} {REFUSAL} }} }}"""

_prompt = partial(click.prompt, show_default=False, err=True)
category_option = click.option("--category", help="Without one, a label is on the conversation as a whole.")


@click.command()
@agent_option
@category_option
@click.option(
    "--flagged",
    is_flag=True,
    help="Only those that the category's grader failed. Without a category, those with an issue.",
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
    # The end of the input, or Ctrl-C, quits too. Each label has been stored by then.
    with suppress(click.Abort):
        for number, each in enumerate(queue, 1):
            if shown := _turns(client, agent, each["uid"]):
                remark(f"\n{each['id']} ({number} of {len(queue)})")
                console(stderr=True).print(turns_table(shown))
                labelled += _ask_for_label(client, agent, each["uid"], shown, category)
    if not queue:
        show({"labelled": 0}, "No ended conversation is waiting for that label.")
    else:
        show({"labelled": labelled}, f"Labelled {count(labelled, 'conversation')}.")


def _turns(client: Client, agent: str, uid: str) -> Any:
    """None if the conversation has been deleted."""
    try:
        return find_conversation(client, agent, uid, TURNS)
    except Failure as failure:
        if failure.code != "NOT_FOUND":
            raise
        return None


def _ask_for_label(client: Client, agent: str, uid: str, shown: Any, category: str | None) -> bool:
    """It says whether one was given."""
    answer = _prompt(f"{category or 'As a whole'}: [p]ass, [f]ail, [s]kip or [q]uit", value_proc=_read_answer)
    if answer == "quit":
        raise click.Abort
    if answer == "skip":
        return False
    note = _prompt("Why (optional)", default="") if answer == "fail" else None
    if _turns(client, agent, uid) != shown:
        remark("It was changed or deleted while you read it, so it has not been labelled.")
        return False
    client.ask(LABEL, {"uid": uid, "passed": answer == "pass", "category": category, "note": note})
    return True


def _read_answer(typed: str) -> str:
    for answer in ("pass", "fail", "skip", "quit"):
        if typed.strip().lower() in (answer, answer[0]):
            return answer
    raise click.UsageError("Type p, f, s or q.")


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
