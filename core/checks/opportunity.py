"""The savings opportunity: which catalog models would be cheaper on an agent's own tokens, and what to do next."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import aliased

from ..agents.agents import find_live_definition
from ..agents.tables import Agent
from ..catalog.models import IN_CATALOG
from ..catalog.prices import price_at, price_histories
from ..catalog.tables import Model
from ..conversations.spend import Spend, spend_of
from ..kit.database import Session
from ..replays.tables import Side
from .measures import Measures, cost_ratio
from .tables import Check, live_passed_a_test
from .verdict import Verdict


class NextAction(StrEnum):
    SWITCH = "switch"
    CHECK = "check"


@dataclass(frozen=True)
class Candidate:
    model: Model
    cost: Decimal
    """Of the followed step's priced tokens, at this model's list price today."""
    check: Check | None
    """The latest to finish against the configuration that is live now. Without one, this is only a projection."""


@dataclass(frozen=True)
class Opportunity:
    spend: Spend
    candidates: list[Candidate]
    """Cheapest first."""
    live: Candidate | None = None
    """For some days after a switch, the live configuration's own model is cheaper than what was spent."""

    @property
    def next_step(self) -> tuple[NextAction, Candidate] | None:
        cheaper = [c for c in self.candidates if not self.live or c.cost < self.live.cost]
        passed = ((NextAction.SWITCH, c) for c in cheaper if c.check and c.check.verdict is Verdict.PASS)
        unchecked = ((NextAction.CHECK, c) for c in cheaper if c.check is None)
        return next(passed, None) or next(unchecked, None)

    @property
    def why_no_step(self) -> str | None:
        if self.next_step:
            return None
        if self.live:
            return f"{self.live.model.name} is live already, and no cheaper model has passed or is left to check."
        if self.candidates:
            return "Every cheaper model in the catalog has been checked, and none passed."
        if not self.spend.followed.lines:
            return "There are no model calls in these days to compare with."
        if not any(line.has_usage for line in self.spend.followed.lines):
            return "The traffic reports no tokens, so there is no spend to compare with."
        if self.spend.followed.cost is None:
            return "The traffic's models have no list price. The operator gives one with `duetmachines models add`."
        return "No model in the catalog is cheaper on these tokens. See `duetmachines models add`."


async def opportunity_of(session: Session, agent: Agent, now: datetime, days: int) -> Opportunity:
    spend = await spend_of(session, agent, now, days)
    followed = spend.followed
    if followed.cost is None:
        return Opportunity(spend, [])
    catalog = (await session.scalars(select(Model).where(IN_CATALOG))).all()
    histories = await price_histories(session, [model.uid for model in catalog])
    checks = await latest_checks(session, agent)
    # After a price cut, the model that made all the calls is cheaper than itself. That is no switch.
    current = {spend.catalog_uids.get(line.model) for line in followed.priced}

    candidates = []
    for model in catalog:
        listed = price_at(histories[model.uid], now)
        cost = followed.cost_at(listed.price) if listed else None
        if cost is not None and cost < followed.cost and current != {model.uid}:
            candidates.append(Candidate(model, cost, checks.get(model.uid)))
    candidates.sort(key=lambda candidate: (candidate.cost, candidate.model.name))
    live = await find_live_definition(session, agent)
    return Opportunity(
        spend, candidates, next((c for c in candidates if live and c.model.name == live.model), None)
    )


async def latest_checks(session: Session, agent: Agent) -> dict[str | None, Check]:
    live, candidate = aliased(Side), aliased(Side)
    rows = await session.execute(
        select(candidate.model_uid, Check)
        .select_from(Check)
        .join(live, (live.run_uid == Check.uid) & (live.position == 0))
        .join(candidate, (candidate.run_uid == Check.uid) & (candidate.position == 1))
        .where(
            Check.agent_uid == agent.uid,
            Check.verdict.is_not(None),
            (Check.verdict != Verdict.PASS) | live_passed_a_test(),
            *(side.configuration_uid == agent.live_configuration_uid for side in (live, candidate)),
        )
        .order_by(Check.ended_at)
    )
    return {model_uid: check for model_uid, check in rows}  # noqa: C416 (a result has `keys`, which misleads `dict`)


@dataclass(frozen=True)
class SavingsLine:
    """A projection: production's spend times the cost ratio that a check measured."""

    spend: Decimal
    projected: Decimal


def savings_line(spend: Spend, live: Measures, candidate: Measures) -> SavingsLine | None:
    spent, ratio = spend.followed.cost, cost_ratio(live, candidate)
    if spent is None or ratio is None:
        return None
    # Part-way through a switch, what already runs on the candidate gets no cheaper.
    by_model = spend.followed.by(lambda line: spend.catalog_uids.get(line.model))
    moved = (
        by_model[uid].cost if (uid := candidate.side.model_uid) and uid in by_model else None
    ) or Decimal(0)
    return SavingsLine(spent, moved + round((spent - moved) * ratio, 12))
