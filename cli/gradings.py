"""Previews, backfills and alignments: starting one, and telling what it found."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from ..core.kit.text import clip, count
from . import following
from .candidates import describe_cost
from .duetmachines import PAGE_INFO, REFUSAL, Client
from .options import confirm
from .output import remark, show, table, words

COUNTS = "counts { holds doesNotHold noVerdict }"
DECLARED, ARGUMENTS = "($agent: String!, $grading: GradingInput!)", "(agent: $agent, grading: $grading)"
PREVIEW = f"""query{DECLARED} {{ gradingPreview{ARGUMENTS} {{ ... on GradingPreview {{
  conversations reserves estimatedCost {following.ALLOWANCE} refusal {{ {REFUSAL} }} }} {REFUSAL} }} }}"""
START = f"mutation{DECLARED} {{ startGrading{ARGUMENTS} {{ ... on Grading {{ uid status }} {REFUSAL} }} }}"
READ = f"""query($uid: ID!) {{ grading(uid: $uid) {{ uid purpose name isSignal status error progress {{ done planned }}
  {following.RESERVATION} {COUNTS} alignment {{ agreement kappa bothPass bothFail missed falseAlarms }} }} }}"""
ITEMS = f"""query($uid: ID!, $only: Boolean!, $after: String) {{ grading(uid: $uid) {{
  items(onlyDisagreements: $only, first: 200, after: $after) {{
    nodes {{ conversation {{ id }} label holds reason }} {PAGE_INFO} }} }} }}"""
MOST_LISTED = 25
NOTHING_TO_DO = {
    "PREVIEW": "The agent has no ended conversation to try it on.",
    "BACKFILL": "There is nothing to backfill: each ended conversation has been ruled on, or waits for the judge.",
}


def grade(agent: str, asked: dict[str, Any], *, preview: bool, wait: bool, yes: bool = True) -> int:
    """Without `yes`, one that draws on the plan asks first."""
    client = Client.from_environment()
    proposed = client.ask(PREVIEW, {"agent": agent, "grading": asked})
    if proposed["refusal"] and (left := proposed["allowance"]["left"]):
        proposed["refusal"]["remedy"] += f" To take only the newest that it can pay for, add --limit {left}."
    following.require_affordable(proposed)
    plan = f"It takes {count(proposed['conversations'], 'conversation')}, and uses no allowance."
    if proposed["reserves"]:
        plan = (
            f"Reserves {count(proposed['reserves'], 'judged conversation')}. "
            f"{describe_cost(proposed['estimatedCost'])} {following.describe_allowance(proposed['allowance'])}"
        )
    if preview or not proposed["conversations"]:
        show(proposed, plan if proposed["conversations"] else NOTHING_TO_DO[asked["purpose"]])
        return 0
    remark(plan)
    confirm("That will draw on the plan.", yes or not proposed["reserves"])
    variables = {"agent": agent, "grading": asked | {"most": proposed["conversations"]}}
    started = following.start(client, "grading", START, variables, None, wait)
    if not wait:
        show(started, following.how_to_wait(started))
        return 0
    return report_grading(client, started["uid"], to_the_end=True)


def report_grading(client: Client, uid: str, *, to_the_end: bool) -> int:
    grading = client.ask(READ, {"uid": uid})
    if to_the_end:
        following.require_finished(grading, "grading")
    items = _items(client, uid, only_disagreements=False)
    grading["withoutVerdict"] = [each for each in items if each["holds"] is None]
    if grading["purpose"] == "ALIGNMENT":
        grading["disagreements"] = _items(client, uid, only_disagreements=True)
    elif grading["purpose"] == "PREVIEW":
        grading["rulings"] = [each for each in items if each["holds"] is not None]
    show(grading, *_describe(grading))
    return 0


def _items(client: Client, uid: str, *, only_disagreements: bool) -> list[dict[str, Any]]:
    items = client.each(ITEMS, {"uid": uid, "only": only_disagreements}, "items")
    return [each | {"conversation": each["conversation"]["id"]} for each in items]


def answer_of(holds: bool | None, *, of_a_signal: bool = False) -> str:
    return "no verdict" if holds is None else (("fail", "pass"), ("no", "yes"))[of_a_signal][holds]


def _describe(grading: dict[str, Any]) -> Iterator[RenderableType]:
    progress, counts = grading["progress"], grading["counts"]
    if grading["status"] != "FINISHED":
        state = f"{words(grading['status'])}, at {progress['done']:,} of {progress['planned']:,}"
        yield f"The {words(grading['purpose'])} is {state}. {grading['error'] or ''}".strip()
    if grading["alignment"]:
        yield from _describe_alignment(grading)
    elif counts:
        answered = count(counts["holds"] + counts["doesNotHold"], "conversation")
        yield f"{grading['name']}: yes for {counts['holds']:,} of {answered}."
        rows = [
            [r["conversation"], answer_of(r["holds"], of_a_signal=True), clip(r["reason"] or "", 200)]
            for r in grading["rulings"]
        ]
        yield from _listing(grading, ["Conversation", "Answer", "Why"], rows)
    else:
        counted = f"`duetmachines {'signals' if grading['isSignal'] else 'graders'} list` has its counts"
        yield f"{grading['name']} was run on {count(progress['done'], 'conversation')}. {counted}."
    if lacking := grading["withoutVerdict"]:
        then = "and stayed out of the figures" if counts else "which another backfill will try again"
        yield ""
        yield f"{count(len(lacking), 'conversation')} got no verdict, {then}."
        rows = [[each["conversation"], clip(each["reason"] or "", 200)] for each in lacking]
        yield from _listing(grading, ["Conversation", "Why"], rows)
    if grading["reservation"]:
        yield f"{grading['uid']}: {following.describe_reservation(grading)}."


def _describe_alignment(grading: dict[str, Any]) -> Iterator[RenderableType]:
    found, disagreements = grading["alignment"], grading["disagreements"]
    if found["agreement"] is None:
        return
    agreed = found["bothPass"] + found["bothFail"]
    kappa = (
        "Kappa needs both passes and fails." if found["kappa"] is None else f"Kappa is {found['kappa']:.2f}."
    )
    labels = count(agreed + found["missed"] + found["falseAlarms"], "label")
    yield f"{grading['name']} agrees with {agreed:,} of {labels} ({found['agreement']:.1%}). {kappa}"
    yield ""
    yield table(
        ["", ">Grader passes", ">Grader fails"],
        [
            ["Label passes", found["bothPass"], found["falseAlarms"]],
            ["Label fails", found["missed"], found["bothFail"]],
        ],
    )
    rows = [
        [d["conversation"], answer_of(d["label"]), answer_of(d["holds"]), clip(d["reason"] or "", 200)]
        for d in disagreements
    ]
    yield from _listing(grading, ["Conversation", "Label", "Grader", "Its reason"], rows)


def _listing(grading: dict[str, Any], headings: list[str], rows: list[list[str]]) -> Iterator[RenderableType]:
    """The last column holds reasons, and is left out where code gave none."""
    if not rows:
        return
    width = len(headings) - (not any(row[-1] for row in rows))
    yield ""
    yield table(headings[:width], [row[:width] for row in rows[:MOST_LISTED]])
    if len(rows) > MOST_LISTED:
        yield f"For the other {len(rows) - MOST_LISTED:,}: duetmachines jobs show {grading['uid']} --json"
