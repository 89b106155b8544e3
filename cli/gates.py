"""A rollout's status, for people."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from .output import dollars, moment, table, text, words

ESTIMATE = "{ value low high }"
MEASURE = f"{{ sample estimate {ESTIMATE} leftOut {{ why count }} }}"
STATUS = f"""stage share observedShare window windowStartedAt currentModel candidateModel note stale warnings
  standing {{ status reason fix checkUid }} obstacles {{ code subject message remedy }}
  errorRate {ESTIMATE} p95Ms {ESTIMATE} maxErrorRate maxP95Ms
  gates {{ name status reason fix unit sampleOf current {MEASURE} candidate {MEASURE} bar {ESTIMATE}
    redFrom higherIsWorse margin worstLoss }}"""
BAR_WIDTH = 13
COLOURS = {
    "PASS": "green",
    "FAIL": "red",
    "WAITING": "yellow",
    "QUALIFIES": "green",
    "REJECTED": "red",
    "NOT_PROVEN": "yellow",
}
NEXT = {"PASSTHROUGH": "shadow", "SHADOW": "split", "SPLIT": "a higher share, or to full"}


def describe_place(stage: str, share: str) -> str:
    return f"split at {float(share):g}%" if stage == "SPLIT" else words(stage)


def status_card(status: dict[str, Any]) -> RenderableType:
    """What matters most comes first, since a live view is cut to the terminal's height."""
    return Group(*(text(each) if isinstance(each, str) else each for each in _parts(status)))


def _parts(status: dict[str, Any]) -> Iterator[RenderableType]:
    place = describe_place(status["stage"], status["share"]).capitalize()
    models = f"{status['candidateModel'] or 'no candidate'} in place of {status['currentModel'] or 'no current model'}"
    yield text(f"{place} since {moment(status['windowStartedAt'])}: {models}", "bold")
    if standing := status["standing"]:
        name = text(words(standing["status"]).capitalize(), COLOURS[standing["status"]])
        yield Text.assemble(name, text(f". {standing['reason']} {standing['fix'] or ''}".rstrip()))
    if status["stale"]:
        yield text(f"Stale: {status['stale']}", "red")
    if gates := status["gates"]:
        rows = [
            [
                words(g["name"]).removeprefix("time to "),
                _measure(g, "current"),
                _measure(g, "candidate"),
                _bar(g),
                text(words(g["status"]), COLOURS[g["status"]]),
            ]
            for g in gates
        ]
        yield ""
        yield table(["Gate", ">Current", ">Candidate", "95% interval", ""], rows)
        yield text("Samples are in brackets. ━ is the candidate's interval, and ░ the red zone.", "dim")
    yield ""
    if status["stage"] in ("SPLIT", "FULL"):
        yield _limits(status)
    if status["stage"] == "FULL":
        yield (
            "Once you are content, `duetmachines rollout promote` makes a candidate of your own the current model. "
            "One that the operator serves stays at full."
        )
    elif obstacles := status["obstacles"]:
        yield f"It cannot advance yet, because of: {', '.join(words(each['subject']) for each in obstacles)}."
    else:
        yield text(f"It can advance to {NEXT[status['stage']]}.", "green")
    yield from (text(f"Warning: {each}", "yellow") for each in status["warnings"])
    if gates:
        yield ""
        yield from _reasons(sorted(gates, key=lambda gate: ["FAIL", "WAITING", "PASS"].index(gate["status"])))
    if status["note"]:
        yield text(status["note"], "dim")


def _reasons(gates: list[dict[str, Any]]) -> Iterator[str]:
    """Gates that wait for the same thing share a line."""
    lines: dict[str, list[str]] = {}
    for gate in gates:
        current, candidate = (
            {e["why"]: e["count"] for e in gate[side]["leftOut"]} for side in ("current", "candidate")
        )
        listed = "; ".join(
            f"{current.get(why, 0):,} and {candidate.get(why, 0):,} {why}" for why in current | candidate
        )
        said = " ".join(
            filter(
                None, [gate["reason"], gate["fix"], listed and f"Left out, current and candidate: {listed}."]
            )
        )
        lines.setdefault(said, []).append(words(gate["name"]))
    return (f"{', '.join(names).capitalize()}: {said}" for said, names in lines.items())


def _written(value: float, unit: str) -> str:
    return (
        dollars(repr(value))
        if unit == "DOLLARS"
        else f"{value:.1%}"
        if unit == "RATE"
        else f"{value:,.0f} ms"
    )


def _measure(gate: dict[str, Any], side: str) -> str:
    estimate = gate[side]["estimate"]
    return f"{_written(estimate['value'], gate['unit']) if estimate else '-'} ({gate[side]['sample']:,})"


def _bar(gate: dict[str, Any]) -> Text:
    """The red zone's edge is in the middle. An interval that is clear of it is never drawn touching it."""
    bar, edge = gate["bar"], gate["redFrom"]
    if bar is None or edge is None:
        return Text()
    toward_red = 1 if gate["higherIsWorse"] else -1
    offsets = [
        None if bar[name] is None else (bar[name] - edge) * toward_red
        for name in ("low", "value", "high")[::toward_red]
    ]
    reach, safe = max((abs(each) for each in offsets if each), default=1), BAR_WIDTH // 2

    def cell(offset: float) -> int:
        return (
            safe + 1 + round(offset / reach * (safe - 1))
            if offset > 0
            else safe + round(offset / reach * safe)
        )

    first = 0 if offsets[0] is None else cell(offsets[0])
    last = BAR_WIDTH - 1 if offsets[2] is None else cell(offsets[2])
    cells = [
        ("━" if first <= n <= last else "░" if n > safe else "·", "red" if n > safe else "")
        for n in range(BAR_WIDTH)
    ]
    return Text.assemble(*cells)


def _limits(status: dict[str, Any]) -> str:
    said = []
    for name, seen, limit, unit in (
        ("error rate", status["errorRate"], status["maxErrorRate"], "RATE"),
        ("p95", status["p95Ms"], status["maxP95Ms"], "MILLISECONDS"),
    ):
        bound = (
            "no limit"
            if limit is None
            else f"limit {float(limit) * 100:g}%"
            if unit == "RATE"
            else f"limit {limit:,} ms"
        )
        said.append(f"{name} {_written(seen['value'], unit) if seen else 'unknown'} ({bound})")
    return f"The candidate's {' and '.join(said)}."
