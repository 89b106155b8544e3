"""The gates, from a window's sums. There is no I/O here."""

import shlex
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import StrEnum

from ..agents.tables import Polarity
from ..kit.text import count
from ..stats import clusters, intervals
from ..stats.intervals import Estimate
from ..stats.sums import Moments, Timings, bucket_of
from .criteria import Criteria
from .tables import Arm, Rollout, Stage
from .tallies import UNITS_A_DOLLAR, ArmRequests, ConversationSums, Mark, RequestSums

# A call counts as overdue from this long on, at the least.
SOONEST_OVERDUE_MS = 1_000
MOST_UNGRADED = 0.25
MOST_MORE_OPEN = 0.02
FEWEST_CONVERSATIONS = 10
NOT_ENDED, NO_USAGE = "not ended", "with a call that reported no usage"


class GateStatus(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    WAITING = "waiting"


class Unit(StrEnum):
    DOLLARS = "dollars"
    RATE = "rate"
    MILLISECONDS = "milliseconds"


@dataclass(frozen=True)
class Measure:
    sample: int
    estimate: Estimate | None
    left_out: dict[str, int] = field(default_factory=dict)
    """By why."""


@dataclass(frozen=True)
class Gate:
    name: str
    unit: Unit
    noun: str
    """What its samples count."""
    current: Measure
    candidate: Measure
    bar: Estimate | None = None
    """The candidate's p95 for a time, and otherwise its difference from the current model."""
    red_from: float | None = None
    higher_is_worse: bool = True
    margin: float | None = None
    status: GateStatus = GateStatus.WAITING
    reason: str = ""
    fix: str | None = None

    @property
    def is_in_the_red(self) -> bool:
        if self.bar is None or self.red_from is None:
            return False
        if self.higher_is_worse:
            return self.bar.low is not None and self.bar.low > self.red_from
        return self.bar.high is not None and self.bar.high < self.red_from

    @property
    def worst_loss(self) -> float | None:
        """For a rate: how much worse the candidate could still be."""
        if self.unit is not Unit.RATE or self.bar is None:
            return None
        return max(0.0, (self.bar.high or 0) if self.higher_is_worse else -(self.bar.low or 0))

    def ruled(self, status: GateStatus, reason: str, fix: str | None = None) -> "Gate":
        return replace(self, status=status, reason=reason, fix=fix)


@dataclass(frozen=True)
class Window:
    """All that the gates are worked out from."""

    rollout: Rollout
    criteria: Criteria
    requests: RequestSums
    conversations: ConversationSums
    open_calls_ms: Sequence[float] = ()
    """How long each of the candidate's unanswered calls has been open."""
    why_unruled: str | None = None
    """Set if some of the candidate's conversations are not about to be ruled on in a critical category."""

    @property
    def is_shadow(self) -> bool:
        return self.rollout.stage is Stage.SHADOW


def gates_of(window: Window) -> list[Gate]:
    """Those that the stage needs."""
    if window.is_shadow:
        return [_cost(window), _latency(window), _errors(window)]
    if window.rollout.stage is not Stage.SPLIT:
        return []
    return [
        *(_unless_partial(window, gate(window)) for gate in (_cost, _compliance, _business)),
        _latency(window),
        _first_token(window),
        _unless_partial(window, _critical(window)),
        _errors(window),
    ]


def written(value: float, unit: Unit) -> str:
    if unit is Unit.DOLLARS:
        return f"${float(f'{value:.3g}'):,.12f}".rstrip("0").rstrip(".")
    return f"{value:.1%}" if unit is Unit.RATE else f"{value:,.0f} ms"


def _points(rate: float) -> str:
    return f"{rate * 100:.1f} points"


def _decide(gate: Gate, window: Window, worse: str, fix: str) -> Gate:
    """The rule that every gate with a bar shares. `worse` completes “The candidate …”."""
    current, candidate, needed = gate.current, gate.candidate, window.rollout.min_sample
    values = ""
    if current.estimate and candidate.estimate:
        values = f"{written(candidate.estimate.value, gate.unit)} against {written(current.estimate.value, gate.unit)}"
    if gate.is_in_the_red:
        return gate.ruled(GateStatus.FAIL, f"The candidate {worse}: {values}.", fix)
    if min(current.sample, candidate.sample) < needed:
        return _too_few(gate, needed)
    fewest = min(needed, FEWEST_CONVERSATIONS)
    if (
        min(arm.errors.trials.count for arm in window.requests.arms.values()) < fewest
        and gate.noun == "request"
    ):
        reason = f"Its requests are from fewer than {fewest} conversations of one model, which is too few to tell by."
        return gate.ruled(GateStatus.WAITING, reason, "Give each conversation an id of its own.")
    loss = gate.worst_loss
    if loss is not None and gate.margin is not None and loss >= gate.margin:
        reason = (
            f"It is {values}, and could still be {_points(loss)} worse. The margin is {_points(gate.margin)}."
        )
        return gate.ruled(GateStatus.WAITING, reason, "Let more traffic through, or widen the margin.")
    rest = f" It could still be {_points(loss)} worse." if loss else ""
    return gate.ruled(GateStatus.PASS, f"No harm shows at this sample: {values}.{rest}")


def _too_few(gate: Gate, needed: int) -> Gate:
    reason = (
        f"It has {gate.candidate.sample:,} of the candidate's {gate.noun}s and {gate.current.sample:,} of the current "
        f"model's, and needs {needed:,} of each."
    )
    if any(each.left_out.get(NO_USAGE, 0) > each.sample for each in (gate.current, gate.candidate)):
        fix = "Most have a call that reported no usage, and so no cost. See `duetmachines gateway requests`."
        return gate.ruled(GateStatus.WAITING, reason, fix)
    still_open = gate.candidate.left_out.get(NOT_ENDED) or gate.current.left_out.get(NOT_ENDED)
    ending = (
        " A conversation counts once it has ended: send `ended`, or let it fall idle." if still_open else ""
    )
    return gate.ruled(GateStatus.WAITING, reason, f"Let more traffic through.{ending}")


def _unless_partial(window: Window, gate: Gate) -> Gate:
    """For gates over ended conversations."""
    sums = window.conversations
    if gate.status is not GateStatus.PASS:
        return gate
    if sums.basis != window.criteria.basis or sums.recount_after is not None:
        reason = (
            "Conversations are being counted again, since a grader, the outcome or the idle time has changed."
        )
        return gate.ruled(GateStatus.WAITING, reason, "Wait a moment.")

    def still_open(measure: Measure, arm: Arm) -> Estimate:
        left = measure.left_out.get(NOT_ENDED, 0)
        return intervals.wilson(left / (left + sums.arms[arm][Mark.ENDED]), left + sums.arms[arm][Mark.ENDED])

    # Customers who give up on the candidate end nothing, so for a while only its successes would be counted.
    current, candidate = still_open(gate.current, Arm.INCUMBENT), still_open(gate.candidate, Arm.CANDIDATE)
    if (intervals.newcombe(candidate, current).low or 0) > MOST_MORE_OPEN:
        reason = f"{candidate.value:.0%} of the candidate's conversations have not ended, against {current.value:.0%}."
        return gate.ruled(GateStatus.WAITING, reason, "They may be the bad ones. Let them fall idle.")
    return gate


def _left_out(window: Window, arm: Arm, more: dict[str, int]) -> dict[str, int]:
    requests, marks = window.requests.arms[arm], window.conversations.arms[arm]
    reasons = {
        "begun before the window": requests.earlier,
        "served by both models": marks[Mark.MIXED],
        NOT_ENDED: requests.conversations - requests.earlier - marks[Mark.MIXED] - marks[Mark.ENDED],
    }
    return {why: number for why, number in (more if window.is_shadow else reasons | more).items() if number}


def _cost(window: Window) -> Gate:
    def moments(arm: Arm) -> Moments:
        return (
            window.requests.arms[arm].paired_cost if window.is_shadow else window.conversations.arms[arm].cost
        )

    def measure(arm: Arm) -> Measure:
        own = moments(arm)
        every = (
            window.requests.arms[arm].conversations
            if window.is_shadow
            else window.conversations.arms[arm][Mark.ENDED]
        )
        estimate = _in_dollars(intervals.mean(*own.sums())) if own.count else None
        return Measure(
            own.count,
            estimate,
            _left_out(window, arm, {NO_USAGE: every - own.count}),
        )

    gate = Gate(
        "cost", Unit.DOLLARS, "conversation", measure(Arm.INCUMBENT), measure(Arm.CANDIDATE), red_from=0
    )
    if gate.current.sample and gate.candidate.sample:
        paired = window.requests.cost_differences.sums()
        apart = (moments(Arm.CANDIDATE).sums(), moments(Arm.INCUMBENT).sums())
        gate = replace(
            gate, bar=_in_dollars(intervals.mean(*paired) if window.is_shadow else intervals.welch(*apart))
        )
    return _decide(
        gate,
        window,
        "costs significantly more a conversation",
        "Check both prices, or try another candidate.",
    )


def _in_dollars(units: Estimate) -> Estimate:
    low, high = (None if each is None else each / UNITS_A_DOLLAR for each in (units.low, units.high))
    return Estimate(units.value / UNITS_A_DOLLAR, low, high)


def _rate(name: str, noun: str, measure: Callable[[Arm], Measure], margin: Decimal | None) -> Gate:
    current, candidate = map(measure, Arm)
    bar = (
        intervals.newcombe(candidate.estimate, current.estimate)
        if candidate.estimate and current.estimate
        else None
    )
    return Gate(
        name,
        Unit.RATE,
        noun,
        current,
        candidate,
        bar,
        0,
        margin=None if margin is None else float(margin),
    )


def _share(window: Window, hits: Mark, of: Mark, left_out: dict[str, Mark]) -> Callable[[Arm], Measure]:
    def measure(arm: Arm) -> Measure:
        marks = window.conversations.arms[arm]
        estimate = intervals.wilson(min(1, marks[hits] / marks[of]), marks[of]) if marks[of] else None
        return Measure(
            marks[of], estimate, _left_out(window, arm, {why: marks[mark] for why, mark in left_out.items()})
        )

    return measure


def _compliance(window: Window) -> Gate:
    left_out = {
        "with no text": Mark.NO_TEXT,
        "not graded yet": Mark.UNGRADED,
        "with no verdict": Mark.NO_VERDICT,
    }
    gate = _rate(
        "compliance",
        "conversation",
        _share(window, Mark.FAILED, Mark.GRADED, left_out),
        window.rollout.compliance_margin,
    )
    if not window.criteria.graders:
        reason = "No grader is published, so it cannot pass. The judge's own issues do not stand in for one."
        return gate.ruled(GateStatus.WAITING, reason, "Publish one: see `duetmachines graders`.")
    fix = _how_to_read(list(window.criteria.graders))
    gate = _decide(gate, window, "fails your graders in significantly more conversations", fix)
    arms = window.conversations.arms.values()
    is_behind = any(each[Mark.UNGRADED] > MOST_UNGRADED * each[Mark.GRADED] for each in arms)
    if gate.status is GateStatus.PASS and window.criteria.fails_come_first and is_behind:
        reason = "Too many conversations wait for the judge. Those that failed in code are in already, and skew it."
        return gate.ruled(GateStatus.WAITING, reason, "See `duetmachines judging status`.")
    return gate


def _how_to_read(categories: list[str]) -> str:
    named = shlex.quote(categories[0]) if len(categories) == 1 else "CATEGORY"
    return f"Read them with `duetmachines conversations list --failed {named}`, and roll back."


def _business(window: Window) -> Gate:
    if (outcome := window.criteria.outcome) is None:
        named = window.rollout.outcome
        reason = f"The outcome {named} is no longer declared" if named else "The rollout names no outcome"
        fix = "Name one with `duetmachines rollout set --outcome NAME`, or declare a primary one."
        # Nothing was counted, which is not a rate of zero.
        unmeasured = _rate("business", "conversation", lambda _: Measure(0, None), None)
        return unmeasured.ruled(GateStatus.WAITING, f"{reason}, so it cannot pass.", fix)
    gate = _rate(
        "business",
        "conversation",
        _share(window, Mark.REACHED, Mark.ENDED, {}),
        window.rollout.business_margin,
    )
    is_bad = outcome.polarity is Polarity.BAD
    worse = f"reaches {outcome.name} significantly {'more' if is_bad else 'less'} often"
    gate = _decide(
        replace(gate, higher_is_worse=is_bad), window, worse, "Roll back, and read its conversations."
    )
    if gate.status is GateStatus.PASS and not any(
        each[Mark.REPORTED] for each in window.conversations.arms.values()
    ):
        fix = "Send it, as true or false, under each conversation's `Duet-Conversation-Id`."
        return gate.ruled(
            GateStatus.WAITING, f"No conversation in this window has reported {outcome.name}.", fix
        )
    return gate


def _critical(window: Window) -> Gate:
    left_out = {
        "with no text": Mark.NO_TEXT,
        "not graded yet": Mark.CRITICAL_UNRULED,
        "with no verdict": Mark.CRITICAL_NO_VERDICT,
    }
    current, candidate = map(_share(window, Mark.CRITICAL_FAILED, Mark.CRITICAL_RULED, left_out), Arm)
    gate = Gate("critical", Unit.RATE, "conversation", current, candidate)
    criteria, marks = window.criteria, window.conversations.arms[Arm.CANDIDATE]
    if failed := marks[Mark.CRITICAL_FAILED]:
        fix = _how_to_read(criteria.critical)
        return gate.ruled(
            GateStatus.FAIL, f"{failed:,} of the candidate's conversations failed a critical category.", fix
        )
    if criteria.ungraded_critical:
        return gate.ruled(
            GateStatus.WAITING, criteria.why_not_gradable or "", "Publish one: see `duetmachines graders`."
        )
    if unknown := marks[Mark.CRITICAL_NO_VERDICT]:
        reason = f"A critical grader gave no verdict on {unknown:,} of the candidate's conversations."
        return gate.ruled(
            GateStatus.WAITING,
            reason,
            "That could hide a failure. Ask again with `duetmachines judging retry`.",
        )
    if (unruled := marks[Mark.CRITICAL_UNRULED]) and window.why_unruled:
        reason = f"A critical grader has yet to rule on {unruled:,} of the candidate's conversations."
        return gate.ruled(GateStatus.WAITING, reason, window.why_unruled)
    if min(gate.current.sample, gate.candidate.sample) < window.rollout.min_sample:
        return _too_few(gate, window.rollout.min_sample)
    if not criteria.critical:
        return gate.ruled(GateStatus.PASS, "No category is marked critical.")
    return gate.ruled(
        GateStatus.PASS,
        f"None of the candidate's {count(gate.candidate.sample, 'conversation')} failed a critical category.",
    )


def _latency(window: Window) -> Gate:
    return _unless_hanging(window, lambda each: _time(each, "latency", lambda arm: arm.latency, "answers"))


def _first_token(window: Window) -> Gate:
    return _time(window, "time_to_first_token", lambda arm: arm.first_token, "starts to answer")


def _time(window: Window, name: str, timings_of: Callable[[ArmRequests], Timings], does: str) -> Gate:
    def measure(arm: Arm) -> Measure:
        timings = timings_of(window.requests.arms[arm])
        return Measure(timings.sizes.total, clusters.p95_of(timings) if timings.sizes.total else None)

    current, candidate, margin = *map(measure, Arm), window.rollout.latency_margin_ms
    red_from = current.estimate.value + margin if current.estimate else None
    gate = Gate(
        name, Unit.MILLISECONDS, "request", current, candidate, candidate.estimate, red_from, margin=margin
    )
    fix = "Try another candidate, or widen the margin with `duetmachines rollout set --latency-margin-ms N`."
    return _decide(gate, window, f"{does} more than {margin:,} ms later at p95", fix)


def _errors(window: Window) -> Gate:
    def gate_of(each: Window) -> Gate:
        def measure(arm: Arm) -> Measure:
            sums = each.requests.arms[arm]
            left_out = {"skipped or cut short": sums.unfinished} if sums.unfinished else {}
            sample = sums.errors.trials.total
            return Measure(sample, clusters.rate_of(sums.errors) if sample else None, left_out)

        gate = _rate("errors", "request", measure, each.rollout.error_margin)
        return _decide(
            gate, each, "fails significantly more requests", "See why with `duetmachines gateway requests`."
        )

    return _unless_hanging(window, gate_of)


def _unless_hanging(window: Window, gate_of: Callable[[Window], Gate]) -> Gate:
    """A call that hangs has no record until it times out. Until then, a gate that it could fail does not pass."""
    gate, usual = gate_of(window), window.requests.arms[Arm.INCUMBENT].latency
    if gate.status is not GateStatus.PASS or not window.open_calls_ms:
        return gate
    allowed = max(SOONEST_OVERDUE_MS, clusters.p95_of(usual).value + window.rollout.latency_margin_ms)
    if not (overdue := [age for age in window.open_calls_ms if age > allowed]):
        return gate
    feared = deepcopy(window.requests.arms[Arm.CANDIDATE])
    for age in overdue:
        feared.errors.add(1, 1)
        feared.latency.add({bucket_of(age): 1})
    sums = RequestSums({Arm.INCUMBENT: window.requests.arms[Arm.INCUMBENT], Arm.CANDIDATE: feared})
    if gate_of(replace(window, requests=sums)).status is GateStatus.PASS:
        return gate
    reason = f"{len(overdue):,} of the candidate's calls have been open for over {allowed:,.0f} ms, and could fail it."
    return gate.ruled(GateStatus.WAITING, reason, "Wait for them to answer or time out.")
