"""When a conversation has ended, and the queues of ended ones that wait to be graded or judged."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, func, literal, or_, select, text, union_all

from ..agents.tables import Agent
from ..kit.database import Session
from . import tables
from .tables import Conversation

# Written as the indexes are, since PostgreSQL uses a partial index only where it can see its condition.
UNGRADED = and_(text(tables.UNGRADED))
UNJUDGED = and_(text(tables.UNJUDGED))


def has_ended(conversation: Conversation, agent: Agent, now: datetime) -> bool:
    return conversation.told_ended or conversation.last_at <= now - timedelta(minutes=agent.idle_minutes)


def ended(agent: Agent, now: datetime) -> ColumnElement[bool]:
    return or_(*_ways_to_end(now - timedelta(minutes=agent.idle_minutes)))


def _ways_to_end(idle_since: datetime | ColumnElement[datetime]) -> list[ColumnElement[bool]]:
    """Each is one range of a queue's index, so that no search has to step over the conversations still open."""
    return [and_(Conversation.told_ended), and_(~Conversation.told_ended, Conversation.last_at <= idle_since)]


async def newest_ended(
    session: Session, agent: Agent, now: datetime, most: int, *where: ColumnElement[bool]
) -> list[str]:
    ranges = union_all(
        *(
            select(Conversation.uid, Conversation.last_at)
            .where(Conversation.agent_uid == agent.uid, way, *where)
            .order_by(Conversation.last_at.desc())
            .limit(most)
            for way in _ways_to_end(now - timedelta(minutes=agent.idle_minutes))
        )
    ).subquery()
    return list(await session.scalars(select(ranges.c.uid).order_by(ranges.c.last_at.desc()).limit(most)))


def has_any_ended(now: datetime, *where: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on `Agent`."""
    ways = _ways_to_end(literal(now) - func.make_interval(0, 0, 0, 0, 0, Agent.idle_minutes))
    return or_(*(exists().where(Conversation.agent_uid == Agent.uid, way, *where) for way in ways))
