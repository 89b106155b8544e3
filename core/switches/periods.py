"""Reading the conversations that began between two moments: whole days, whole hours, and the rest one by one."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from sqlalchemy import ColumnElement, and_, false, func, or_, select
from sqlalchemy.orm import InstrumentedAttribute

from ..agents.tables import Agent
from ..conversations.endings import ended
from ..conversations.tables import Conversation
from ..kit.clock import DAY, HOUR, MICROSECOND, day_of, hour_of
from ..kit.database import Session
from .sums import OutcomeSums, Shape, Sums, counts_of, shape_of, sums_of
from .tables import Span, Summary, SummaryTally


@dataclass(frozen=True)
class Group:
    since: datetime
    """The start of the stretch that it lies in."""
    shape: Shape
    sums: Sums


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime
    groups: list[Group]

    @property
    def conversations(self) -> int:
        return sum(group.sums.conversations for group in self.groups)

    def outcome(self, name: str) -> OutcomeSums:
        total = OutcomeSums()
        for group in self.groups:
            total.merge(group.sums.outcomes.get(name, OutcomeSums()))
        return total

    def only(self, wanted: Callable[[Shape], bool]) -> "Period":
        return Period(self.since, self.until, [group for group in self.groups if wanted(group.shape)])

    def before(self, cut: datetime) -> "Period":
        """It must have been read with that cut."""
        return Period(self.since, min(cut, self.until), [group for group in self.groups if group.since < cut])


async def read_period(
    session: Session, agent_uid: str, since: datetime, until: datetime, cuts: Iterable[datetime] = ()
) -> Period:
    """No group reaches across a cut."""
    edges = sorted({since, until, *(cut for cut in cuts if since < cut < until)}) if since < until else []
    groups = []
    for start, end in pairwise(edges):
        stretch = await _read(session, agent_uid, start, end)
        groups += [Group(start, shape_of(shape), sums) for shape, sums in stretch.items()]
    return Period(since, until, groups)


async def _read(session: Session, agent_uid: str, start: datetime, end: datetime) -> dict[str, Sums]:
    hours = _whole(start, end, hour_of, HOUR)
    days = _whole(*hours, day_of, DAY)
    found: defaultdict[str, Sums] = defaultdict(Sums)
    tallies = select(SummaryTally.shape, SummaryTally.sums).where(
        SummaryTally.agent_uid == agent_uid,
        or_(
            and_(SummaryTally.span == Span.DAY, _within(SummaryTally.start, days)),
            and_(
                SummaryTally.span == Span.HOUR,
                _within(SummaryTally.start, (hours[0], days[0]), (days[1], hours[1])),
            ),
        ),
    )
    connection = await session.connection()
    for shape, sums in await connection.execute(tallies):
        found[shape].merge(sums_of(sums))
    if hours != (start, end):
        loose = _within(Summary.started_at, (start, hours[0]), (hours[1], end))
        for shape, counts in await connection.execute(
            select(Summary.shape, Summary.counts).where(Summary.agent_uid == agent_uid, loose)
        ):
            found[shape].add(counts_of(counts))
    return found


def _whole(
    start: datetime, end: datetime, floor: Callable[[datetime], datetime], length: timedelta
) -> tuple[datetime, datetime]:
    """The whole hours or days between them, or an empty range at the start."""
    first, last = floor(start + length - MICROSECOND), floor(end)
    return (first, last) if first < last else (start, start)


def _within(
    column: InstrumentedAttribute[datetime], *ranges: tuple[datetime, datetime]
) -> ColumnElement[bool]:
    return or_(false(), *((column >= start) & (column < end) for start, end in ranges if start < end))


async def settled_until(session: Session, agent: Agent, now: datetime) -> datetime:
    """Conversations that began later may not have their outcomes yet.

    The cut is by when they began. Taking those that have ended would favour the quick ones, and those that say so.
    """
    recent = Conversation.started_at > now - timedelta(minutes=agent.idle_minutes)
    still_open = select(func.min(Conversation.started_at)).where(
        Conversation.agent_uid == agent.uid, recent, ~ended(agent, now)
    )
    return min(now, await session.scalar(still_open) or now)
