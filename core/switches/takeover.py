"""Whether a detected switch's model really took over the traffic, and when."""

from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from statistics import median

from sqlalchemy import select

from ..kit.clock import DAY, day_of
from ..kit.database import Session
from .history import History, SwitchStatus
from .periods import read_period
from .sums import Shape, shape_of, sums_of
from .tables import Span, SummaryTally, Switch

# So that a developer's few conversations on a quiet day confirm nothing.
CLEAR_LEAD = 10
ORDINARY_DAYS = 7


@dataclass(frozen=True)
class Served:
    """Conversations on a switch's model, and on any other."""

    own: int = 0
    others: int = 0

    def __add__(self, more: "Served") -> "Served":
        return Served(self.own + more.own, self.others + more.others)

    @property
    def lead(self) -> int:
        return self.own - self.others


def _served(history: History, switch: Switch, shape: Shape, conversations: int) -> Served:
    models = history.names.models(shape.models_of(history.step))
    if history.names.model(switch.to_model) in models:
        return Served(own=conversations)
    return Served(others=conversations if models else 0)


async def _served_between(
    session: Session, history: History, switch: Switch, since: datetime, until: datetime
) -> Served:
    period = await read_period(session, switch.agent_uid, since, until)
    return sum(
        (_served(history, switch, each.shape, each.sums.conversations) for each in period.groups), Served()
    )


async def _served_by_day(session: Session, history: History, switch: Switch) -> dict[datetime, Served]:
    """In order, from the moment of the switch."""
    at, second_day = switch.switched_at, day_of(switch.switched_at) + DAY
    days = {at: await _served_between(session, history, switch, at, second_day)}
    tallies = select(SummaryTally.start, SummaryTally.shape, SummaryTally.sums).where(
        SummaryTally.agent_uid == switch.agent_uid,
        SummaryTally.span == Span.DAY,
        SummaryTally.start >= second_day,
    )
    for day, shape, sums in await session.execute(tallies.order_by(SummaryTally.start)):
        days[day] = days.get(day, Served()) + _served(
            history, switch, shape_of(shape), sums_of(sums).conversations
        )
    return days


def _took_over_at(days: dict[datetime, Served]) -> datetime | None:
    """Where the run began that led to its first clear day: one that it led, with half an ordinary day's traffic."""
    served = list(days.values())
    for number, day in enumerate(served):
        ordinary = median(each.own + each.others for each in served[number : number + ORDINARY_DAYS])
        if day.lead >= CLEAR_LEAD and 2 * day.own >= ordinary:
            lead_before = list(accumulate((each.lead for each in served[:number]), initial=0))
            return list(days)[lead_before.index(min(lead_before))]
    return None


async def follow_takeover(
    session: Session, history: History, switch: Switch, next_model_at: datetime | None, now: datetime
) -> None:
    """It stands once its model has led clearly, on some day or until the next new model, or at all since."""
    at = switch.switched_at

    async def lead_until(moment: datetime) -> int:
        return (await _served_between(session, history, switch, at, moment)).lead

    took_over_at = _took_over_at(await _served_by_day(session, history, switch))
    switch.date(at, took_over_at)
    switch.is_provisional = not (
        took_over_at
        or (next_model_at and await lead_until(next_model_at) >= CLEAR_LEAD)
        or await lead_until(now + DAY) > 0
    )


async def warnings_of(session: Session, history: History, switch: Switch, now: datetime) -> list[str]:
    """Where the traffic says something other than the record does."""
    status, warnings = history.status_of(switch), []
    if status is SwitchStatus.PROVISIONAL:
        warnings.append(
            f"{switch.to_model} has not taken over the traffic. Until it does, this switch has no savings, "
            "and the guard sends no alert."
        )
    if status is not SwitchStatus.DISMISSED and switch.guarded_from > switch.switched_at:
        warnings.append(
            f"{switch.to_model} first appeared on {switch.switched_at:%Y-%m-%d}, and took over on "
            f"{switch.guarded_from:%Y-%m-%d}. The guard counts from then. If the first was a trial, redate the switch."
        )
    if status is SwitchStatus.LIVE:
        since = max(switch.guarded_from, now - ORDINARY_DAYS * DAY)
        lately = await _served_between(session, history, switch, since, now)
        if lately.lead <= -CLEAR_LEAD:
            warnings.append(
                f"Only {lately.own:,} of {lately.own + lately.others:,} conversations since {since:%Y-%m-%d} ran on "
                f"{switch.to_model}. If you have gone back, record that by reverting the switch."
            )
    return warnings
