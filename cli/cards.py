"""A check's card and a comparison's, for people."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.text import Text

from ..core.kit.text import count
from .coverage import describe_coverage
from .following import describe_reservation
from .output import dollars, table, text, words

MAX_WIDTH = 100
# Beyond this many tests, those that simply held are counted instead of listed.
MAX_ROWS = 25
VERDICT_COLOURS = {"PASS": "green", "REGRESSED": "red", "INCONCLUSIVE": "yellow"}
OUTCOME_COLOURS = {
    "REGRESSED": "red",
    "DROPPED": "yellow",
    "NOT_COMPARED": "yellow",
    "UNCLEARED": "yellow",
    "IMPROVED": "green",
}


def check_card(check: dict[str, Any]) -> RenderableType:
    live, candidate, tests = check["live"], check["candidate"], check["tests"]
    decisive = check["decisive"]
    listed, usual = tests, "CLEARED" if decisive else "HELD"
    if len(tests) > MAX_ROWS:
        listed = [test for test in tests if test["outcome"] != usual or test["explanation"]]
    rows = [
        [
            test["name"],
            score(test["live"]),
            score(test["candidate"]),
            p_value(test["p"]),
            _outcome(test, check),
        ]
        for test in listed
    ]
    if len(listed) < len(tests):
        rows.append([f"{count(len(tests) - len(listed), 'test')} not listed", "", "", "", words(usual)])
    notes = [
        _note(test["name"], test["explanation"], test["candidate"]["replayUid"] or test["live"]["replayUid"])
        for test in listed
        if test["explanation"]
    ]
    notes += [
        _note(
            test["name"],
            "Left out: its last replays on live all missed its point. See `duetmachines tests rebuild`.",
            None,
        )
        for test in check["leftOut"]
    ]
    covers = list(describe_coverage(check["coverage"])) if check["coverage"] else []
    heading = f"{check['agent']['name']}: {describe_candidate(check)} in place of {live['model']['name']}"
    title, reasons = check["verdict"] or check["status"], check["reasons"]
    if decisive:
        title = f"{title} (decisive, {decisive['marginPoints']:g}-point margin)"
        reasons = reasons or [decisive["summary"]]
    return _card(
        check,
        title,
        VERDICT_COLOURS.get(check["verdict"], "none"),
        Group(text(heading, "bold"), *map(text, reasons)),
        table(["Test", ">Live", ">Candidate", ">p", "Outcome"], rows),
        *notes,
        *([Group(*map(text, covers))] if covers else []),
        _measures(["Live", "Candidate"], [live, candidate], check["costRatio"]),
        *([_savings(check["projectedSavings"])] if check["projectedSavings"] else []),
        *_next_steps(check),
    )


def describe_candidate(check: dict[str, Any]) -> str:
    """A model's name alone would pass for a verdict on the live prompt."""
    name, configuration = check["candidate"]["model"]["name"], check["candidate"]["configuration"]
    is_variant = configuration != check["live"]["configuration"]
    return f"{name} with configuration {configuration['number']}" if is_variant else str(name)


def describe_verdict(check: dict[str, Any]) -> str:
    """For a list. A decisive verdict is never shown without its margin."""
    margin = f", {check['decisive']['marginPoints']:g}-point margin" if check["decisive"] else ""
    return words(check["verdict"] or check["status"]) + margin


def _next_steps(check: dict[str, Any]) -> Iterator[RenderableType]:
    if check["continuationUid"]:
        yield _step(
            "It was continued as a decisive check.", f"duetmachines checks show {check['continuationUid']}"
        )
    elif offer := check["decisiveOffer"]:
        cost = f" and {dollars(offer['likelyCost'])} of the agent's calls" if offer["likelyCost"] else ""
        yield _step(
            f"To settle it, run a decisive check at a {offer['marginPoints']:g}-point margin. If the candidate is "
            f"as good as live, that takes about {offer['likelyReplays']:,} replays{cost}. "
            f"It reserves {offer['budget']:,}.",
            f"duetmachines checks continue {check['uid']}",
        )
    if check["offersSwitchLive"]:
        yield _step("To run the agent on it from now on:", f"duetmachines switches live {check['uid']}")
    if check["offersMakeItPass"]:
        yield _step(
            "To look for a prompt on which the candidate passes:",
            f"duetmachines checks make-it-pass {check['uid']}",
        )


def _step(why: str, command: str) -> RenderableType:
    return Group(text(why), Padding(text(command, "bold"), (0, 0, 0, 2)))


def _savings(line: dict[str, str]) -> Text:
    change = f"{dollars(line['saving'].lstrip('-'))} {'more' if line['saving'].startswith('-') else 'less'}"
    return text(
        f"Projection: production spent {dollars(line['spend'])} in 30 days. At this cost ratio "
        f"it would be {dollars(line['projectedSpend'])}, or {change}."
    )


def comparison_card(comparison: dict[str, Any]) -> RenderableType:
    sides, tests = comparison["sides"], comparison["tests"]
    names = [_side_name(side) for side in sides]
    rows = [[test["name"], *map(score, test["sides"])] for test in tests]
    notes = [
        _note(f"{test['name']}, on {name}", result["reason"], result["replayUid"])
        for test in tests
        for name, result in zip(names, test["sides"], strict=True)
        if result["reason"]
    ]
    return _card(
        comparison,
        "COMPARISON" if comparison["status"] == "FINISHED" else comparison["status"],
        "none",
        text(f"{comparison['agent']['name']}: replays that passed, of those that reached the point", "bold"),
        table(["Test", *(f">{name}" for name in names)], [*rows, ["All tests", *map(score, sides)]]),
        *notes,
        _measures(names, sides),
    )


def verification_card(verification: dict[str, Any]) -> RenderableType:
    base, trained = sides = verification["sides"]
    improvement, tests = verification["improvement"], verification["tests"]
    rows = [
        [
            test["name"],
            score(test["base"]),
            score(test["trained"]),
            words(test["outcome"]) * bool(improvement),
        ]
        for test in tests
    ]
    notes = [
        _note(test["name"], test["trained"]["reason"], test["trained"]["replayUid"])
        for test in tests
        if test["trained"]["reason"]
    ]
    seen = (
        f"Left out, since it was trained on its customer: {test['name']}" for test in verification["leftOut"]
    )
    heading = f"{verification['agent']['name']}: {trained['model']['name']} against its base, {base['model']['name']}"
    return _card(
        verification,
        words(improvement or verification["status"]).upper(),
        {"IMPROVED": "green", "WORSE": "red"}.get(improvement, "none"),
        Group(text(heading, "bold"), *map(text, [*verification["reasons"], *seen])),
        table(["Test", ">Base", ">Trained", "Outcome"], [*rows, ["All tests", *map(score, sides), ""]]),
        *notes,
        _measures(["Base", "Trained"], sides),
    )


def _card(run: dict[str, Any], title: str, colour: str, *parts: RenderableType) -> RenderableType:
    footer = text(f"{run['uid']}: {count(run['replays'], 'replay')}; {describe_reservation(run)}", "dim")
    body = Group(*_spaced([*parts, *([text(run["error"])] if run["error"] else []), footer]))
    return Panel(body, title=text(title, "bold"), title_align="left", border_style=colour, width=MAX_WIDTH)


def _spaced(parts: Sequence[RenderableType]) -> Iterator[RenderableType]:
    for index, part in enumerate(parts):
        yield Padding(part, (1 if index else 0, 0, 0, 0))


def _note(name: str, explanation: str, replay_uid: str | None) -> RenderableType:
    lines = [
        text(explanation),
        *([text(f"duetmachines replays show {replay_uid}", "dim")] if replay_uid else []),
    ]
    return Group(text(name, "bold"), Padding(Group(*lines), (0, 0, 0, 2)))


def _measures(
    names: Sequence[str], sides: Sequence[dict[str, Any]], ratio: float | None = None
) -> RenderableType:
    def row(label: str, field: str, written: Callable[[Any], str], last: str = "") -> list[str]:
        return [label, *(written(side[field]) for side in sides), last]

    return table(
        [
            f"Measured on {count(sides[0]['measuredConversations'], 'replay')} a side",
            *(f">{n}" for n in names),
            "",
        ],
        [
            row("Cost per conversation", "costPerConversation", dollars, cost_change(ratio)),
            row("First reply, median", "medianFirstReplyMs", _seconds),
            row("First reply, p95", "p95FirstReplyMs", _seconds),
        ],
    )


def cost_change(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio - 1:+.0%}" if ratio >= 0.01 else f"{ratio - 1:+.2%}"


def score(result: dict[str, Any]) -> str:
    gaps = [
        f"{result[field]} {name}"
        for field, name in (("broke", "broke"), ("notReached", "not reached"))
        if result[field]
    ]
    return ", ".join([f"{result['passed']}/{result['reached']}", *gaps])


def _outcome(test: dict[str, Any], check: dict[str, Any]) -> Text:
    """Until the verdict, a test's outcome could still change."""
    outcome = words(test["outcome"]) + ", flaky on live" * test["flakyOnLive"]
    return text(outcome if check["verdict"] else "", OUTCOME_COLOURS.get(test["outcome"], ""))


def p_value(p: float | None) -> str:
    return "" if p is None else f"{p:.3f}" if p >= 0.001 else "<0.001"


def _seconds(milliseconds: int | None) -> str:
    return "unknown" if milliseconds is None else f"{milliseconds / 1000:.2f} s"


def _side_name(side: dict[str, Any]) -> str:
    model = f" {side['model']['name']}" if side["model"] else ""
    return f"#{side['configuration']['number']}{model}"
