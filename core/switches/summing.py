"""Following an agent's changed conversations into hourly and daily tallies, away from the path that stores them.

Changes are numbered and committed under the traffic lock, so a reader sees them in order without taking that lock.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, func, select, text

from ..agents.tables import Agent
from ..conversations.rows import facts_of
from ..conversations.state import MOST_TRUSTED_SOURCE
from ..conversations.tables import Conversation, Departure
from ..kit.clock import day_of, hour_of
from ..kit.database import Session, among, copy_rows
from ..rollouts.tables import Arm, Request, RolloutChange, Stage
from .sums import Sums, by_step, counts_of, encode, summarise, sums_of
from .tables import FirstNaming, Span, Summary, SummaryTally, Summing

BATCH = 2_000
MAX_NAMINGS = 200

_Key = tuple[Span, datetime, str]
_TAKE_TALLIES = text("""
    DELETE FROM summary_tallies AS t
    USING unnest(CAST(:spans AS text[]), CAST(:starts AS timestamptz[]), CAST(:digests AS text[]))
        AS k(span, start, digest)
    WHERE (t.agent_uid, t.span, t.start, t.digest) = (:agent_uid, k.span, k.start, k.digest)
    RETURNING t.span, t.start, t.shape, t.sums
""")


def has_conversations_to_sum(change_seen: ColumnElement[int]) -> ColumnElement[bool]:
    """A condition on `Agent`."""
    latest = (
        select(func.max(Conversation.change)).where(Conversation.agent_uid == Agent.uid).scalar_subquery()
    )
    return (func.coalesce(latest, 0) > change_seen) | exists().where(Departure.agent_uid == Agent.uid)


async def sum_batch(session: Session, summing: Summing) -> bool:
    """It says whether that was all. The caller holds the agent's lock on switches."""
    agent_uid, connection = summing.agent_uid, await session.connection()
    columns = ("uid", "id", "change", "started_at", "sources", "outcomes", "facts")
    changed = (
        await connection.execute(
            select(*(getattr(Conversation, name) for name in columns))
            .where(Conversation.agent_uid == agent_uid, Conversation.change > summing.change_seen)
            .order_by(Conversation.change)
            .limit(BATCH)
        )
    ).all()
    # After the reading, so that one that is deleted in between is not left behind.
    departures = (
        delete(Departure).where(Departure.agent_uid == agent_uid).returning(Departure.conversation_uid)
    )
    departed = set(await connection.scalars(departures))
    touched = departed | {row.uid for row in changed}

    changes: defaultdict[_Key, Sums] = defaultdict(Sums)

    def count(started_at: datetime, shape: str, counts: str, sign: int) -> None:
        changes[Span.HOUR, hour_of(started_at), shape].add(counts_of(counts), sign)

    taken = delete(Summary).where(Summary.agent_uid == agent_uid, among(Summary.conversation_uid, touched))
    for old in await connection.execute(taken.returning(Summary.started_at, Summary.shape, Summary.counts)):
        count(*old, -1)
    summaries = await _summaries(session, agent_uid, [row for row in changed if row.uid not in departed])
    for new in summaries:
        count(new["started_at"], new["shape"], new["counts"], +1)
    await copy_rows(
        session, Summary, [each | {"named": each["named"] and encode(each["named"])} for each in summaries]
    )
    await _store_tallies(session, agent_uid, changes)
    await _store_namings(session, agent_uid, touched, summaries)
    summing.change_seen = changed[-1].change if changed else summing.change_seen
    return len(changed) < BATCH


async def _summaries(session: Session, agent_uid: str, conversations: Sequence[Any]) -> list[dict[str, Any]]:
    routed = [row.id for row in conversations if MOST_TRUSTED_SOURCE in row.sources]
    under_a_rollout = await _under_a_rollout(session, agent_uid, routed)
    summaries = []
    for row in conversations:
        if (facts := facts_of(row.facts)).has_begun:
            shape, counts = summarise(facts, row.outcomes, under_a_rollout.get(row.id, False))
            summaries.append(
                {
                    "agent_uid": agent_uid,
                    "conversation_uid": row.uid,
                    "started_at": row.started_at,
                    "named": None if row.id in under_a_rollout else by_step(shape.named) or None,
                    "shape": encode(shape),
                    "counts": encode(counts),
                }
            )
    return summaries


async def _under_a_rollout(session: Session, agent_uid: str, ids: Collection[str]) -> dict[str, bool]:
    """Those with a request in split or full, each with whether it fell to the candidate's arm of a split."""
    has_served = exists().where(RolloutChange.agent_uid == agent_uid, RolloutChange.stage == Stage.SPLIT)
    if not (ids and await session.scalar(select(has_served))):
        return {}
    of_the_candidate = (Request.arm == Arm.CANDIDATE) | Request.failover_cause.is_not(None)
    rows = await session.execute(
        select(Request.conversation_id, func.bool_or((Request.stage == Stage.SPLIT) & of_the_candidate))
        .where(
            among(Request.conversation_id, ids),
            Request.agent_uid == agent_uid,
            Request.stage.in_([Stage.SPLIT, Stage.FULL]),
        )
        .group_by(Request.conversation_id)
    )
    return {str(conversation_id): bool(on_trial) for conversation_id, on_trial in rows}


async def _store_tallies(session: Session, agent_uid: str, changes: defaultdict[_Key, Sums]) -> None:
    for (_, hour, shape), sums in list(changes.items()):
        changes[Span.DAY, day_of(hour), shape].merge(sums)

    @cache
    def digest_of(shape: str) -> str:
        return hashlib.sha256(shape.encode()).hexdigest()[:24]

    keys = {
        "spans": [span.value for span, _, _ in changes],
        "starts": [start for _, start, _ in changes],
        "digests": [digest_of(shape) for _, _, shape in changes],
    }
    for span, start, shape, stored in await session.execute(_TAKE_TALLIES, keys | {"agent_uid": agent_uid}):
        changes[Span(span), start, shape].merge(sums_of(stored))
    rows = [
        {
            "agent_uid": agent_uid,
            "span": span.value,
            "start": start,
            "digest": digest_of(shape),
            "shape": shape,
            "sums": encode(sums),
        }
        for (span, start, shape), sums in changes.items()
        if sums.conversations
    ]
    await copy_rows(session, SummaryTally, rows)


async def _store_namings(
    session: Session, agent_uid: str, touched: Collection[str], summaries: Sequence[dict[str, Any]]
) -> None:
    own = select(FirstNaming).where(FirstNaming.agent_uid == agent_uid)
    firsts = {(first.step, first.model): first for first in await session.scalars(own)}
    in_doubt = {key for key, first in firsts.items() if first.conversation_uid in touched}
    for summary in summaries:
        for key in ((step, model) for step, models in (summary["named"] or {}).items() for model in models):
            if key not in firsts and len(firsts) < MAX_NAMINGS:
                firsts[key] = FirstNaming(
                    agent_uid=agent_uid, step=key[0], model=key[1], started_at=summary["started_at"]
                )
                session.add(firsts[key])
            if (first := firsts.get(key)) and summary["started_at"] <= first.started_at:
                first.started_at, first.conversation_uid = summary["started_at"], summary["conversation_uid"]
                in_doubt.discard(key)
    for step, model in in_doubt:
        naming = select(Summary).where(
            Summary.agent_uid == agent_uid, Summary.named.contains({step: [model]})
        )
        first = firsts[step, model]
        if found := await session.scalar(
            naming.where(Summary.started_at >= first.started_at).order_by(Summary.started_at).limit(1)
        ):
            first.started_at, first.conversation_uid = found.started_at, found.conversation_uid
        else:
            await session.delete(first)
