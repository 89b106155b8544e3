"""What each switch has saved, month by month. A line is rounded once, and every total is a sum of lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from itertools import groupby

from sqlalchemy import select

from ..agents.agents import get_agent
from ..agents.tables import Agent, Outcome
from ..catalog.reported import reported_prices
from ..conversations.tables import TokenTally
from ..kit.clock import month_after, month_of, start_of
from ..kit.database import Session
from ..kit.money import rounded
from ..kit.runtime import Runtime
from ..rollouts.tables import Upstream
from ..stats.intervals import welch
from ..workspaces.callers import Caller
from .costs import Cost, actual_cost, baseline_cost, price_changes
from .following import catch_up
from .history import BASELINE, History, history_of
from .losses import OutcomeChange, compare_values
from .periods import read_period, settled_until
from .sums import UNITS_A_DOLLAR
from .tables import Switch


@dataclass(frozen=True)
class Line:
    """One switch in one UTC month."""

    agent: Agent
    switch: Switch
    baseline: Cost
    actual: Cost
    outcomes: list[OutcomeChange]

    @property
    def month(self) -> date:
        return month_of(self.actual.period.since)

    @property
    def conversations(self) -> int:
        return self.actual.period.conversations

    @property
    def why_not_measured(self) -> str | None:
        before = f"in the {BASELINE.days} days before the switch"
        if not self.baseline.period.conversations:
            return f"There is no baseline: no conversation began on the earlier model {before}."
        if not self.baseline.priced.count:
            return f"There is no baseline: no conversation {before} has tokens with a list price, or reports its cost."
        if not self.conversations:
            return "No conversation began in this part of the month."
        if not self.actual.priced.count:
            return "None of the month's conversations has tokens with a list price, or reports its cost."
        return None

    @property
    def gross(self) -> Decimal | None:
        before, after = self.baseline.per_conversation, self.actual.per_conversation
        return None if before is None or after is None else rounded((before - after) * self.conversations)

    @property
    def interval(self) -> tuple[Decimal, Decimal] | None:
        """Of the gross. It takes two priced conversations on each side."""
        if self.gross is None:
            return None
        estimate = welch(self.baseline.priced.sums(), self.actual.priced.sums())
        if estimate.high is None:
            return None
        half = rounded(Fraction(estimate.high - estimate.value) * self.conversations / UNITS_A_DOLLAR)
        return self.gross - half, self.gross + half

    @property
    def losses(self) -> Decimal:
        return sum((each.loss for each in self.outcomes if each.loss and each.is_subtracted), Decimal("0.00"))

    @property
    def net(self) -> Decimal | None:
        return None if self.gross is None else self.gross - self.losses

    @property
    def notes(self) -> list[str]:
        notes = [
            f"{each.rate.name} got significantly worse, but has no amount or declared value, so nothing is subtracted."
            for each in self.outcomes
            if each.is_significant and each.loss is None
        ]
        if self.gross is not None:
            rates = (each.rate for each in self.outcomes)
            notes += [
                f"{rate.name} is not compared. {why}" for rate in rates if (why := rate.why_not_compared)
            ]
        for name, cost in (("the baseline's", self.baseline), ("the month's", self.actual)):
            if self.gross is not None and cost.priced.count < cost.period.conversations:
                notes.append(
                    f"{cost.priced.count:,} of {name} {cost.period.conversations:,} conversations are priced, "
                    "and the rest are taken to cost the same."
                )
        return notes


@dataclass(frozen=True)
class Total:
    lines: Sequence[Line]

    @property
    def gross(self) -> Decimal | None:
        return _sum(line.gross for line in self.lines)

    @property
    def net(self) -> Decimal | None:
        return _sum(line.net for line in self.lines)

    @property
    def months(self) -> list["Total"]:
        """Oldest first."""
        ordered = sorted(self.lines, key=lambda line: line.month)
        return [Total(list(lines)) for _, lines in groupby(ordered, lambda line: line.month)]


def _sum(amounts: Iterable[Decimal | None]) -> Decimal | None:
    """Of those that are known, if any is."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if known else None


@dataclass(frozen=True)
class Savings:
    total: Total
    provisional: list[Switch]
    is_catching_up: bool


async def savings_of(runtime: Runtime, caller: Caller, reference: str | None) -> Savings:
    """Of one agent, or of the whole workspace."""
    async with runtime.database.transaction() as session:
        uids = [agent.uid for agent in await _agents(session, caller, reference)]
    is_caught_up = await catch_up(runtime, uids)
    lines, provisional, now = list[Line](), list[Switch](), runtime.clock()
    async with runtime.database.transaction() as session:
        switched = select(Agent).where(Agent.uid.in_(uids), Agent.uid.in_(select(Switch.agent_uid)))
        for agent in (await session.scalars(switched.order_by(Agent.seq))).all():
            history = await history_of(session, agent)
            lines += await lines_of(session, history, history.standing, now)
            provisional += [
                each for each in history.switches if each.is_provisional and not each.dismissed_at
            ]
    return Savings(Total(lines), provisional, not is_caught_up)


async def _agents(session: Session, caller: Caller, reference: str | None) -> Sequence[Agent]:
    if reference is not None:
        return [await get_agent(session, caller, reference)]
    return (await session.scalars(select(Agent).where(Agent.workspace_uid == caller.workspace_uid))).all()


async def lines_of(
    session: Session, history: History, switches: Sequence[Switch], now: datetime
) -> list[Line]:
    agent = history.agent
    used = select(TokenTally.model).where(TokenTally.agent_uid == agent.uid).distinct()
    names = (await session.scalars(used)).all()
    prices, metered = (
        await reported_prices(session, names),
        await _served_by_operator(session, history, names),
    )
    settled = await settled_until(session, agent, now)
    declared = (
        await session.scalars(select(Outcome).where(Outcome.agent_uid == agent.uid).order_by(Outcome.seq))
    ).all()
    lines = []
    for switch in switches:
        before = await history.baseline_of(session, switch, [settled])
        for since, until in _months(switch.switched_at, min(now, history.end_of(switch) or now)):
            after = await read_period(session, agent.uid, since, until, [settled, *price_changes(prices)])
            changes = [
                compare_values(each, before.before(settled), after.before(settled), after.conversations)
                for each in _outcomes_until(declared, until)
            ]
            costs = baseline_cost(before, prices, until, metered), actual_cost(after, prices, now, metered)
            lines.append(Line(agent, switch, *costs, changes))
    return lines


async def _served_by_operator(session: Session, history: History, names: Sequence[str]) -> set[str]:
    served = (Upstream.agent_uid == history.agent.uid, Upstream.model_uid.is_not(None))
    billed = history.names.models(await session.scalars(select(Upstream.model).where(*served)))
    return {name for name in names if history.names.model(name) in billed}


def _outcomes_until(declared: Sequence[Outcome], until: datetime) -> list[Outcome]:
    """Each as it was last declared. Dropping one from the agent file must not erase the losses of months gone by."""
    latest = {each.name: each for each in declared}.values()
    lasting = (each for each in latest if each.retired_at is None or each.retired_at >= until)
    return sorted(lasting, key=lambda each: (not each.is_primary, each.name))


def _months(since: datetime, until: datetime) -> Iterator[tuple[datetime, datetime]]:
    while since < until:
        following = start_of(month_after(month_of(since)))
        yield since, min(following, until)
        since = following
