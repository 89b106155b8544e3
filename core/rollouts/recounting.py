"""Keeping a split's tally of ended conversations up with their endings, outcomes and rulings.

Each conversation remembers what it last added. Whenever that may have changed, it is worked out again from the
conversation itself, so doing so twice, or late, changes nothing.
"""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any

import structlog
from sqlalchemy import delete, exists, func, select, text, update
from sqlalchemy.exc import DBAPIError

from ..agents.tables import Agent
from ..conversations.rows import lock_traffic
from ..conversations.tables import Conversation
from ..graders.tables import Ruling
from ..kit.changes import announce
from ..kit.database import Session, among, sqlstate_of, update_rows
from ..kit.runtime import Runtime
from .counting import load_members, tally_key
from .criteria import Criteria, criteria_of
from .rollouts import topic_of
from .tables import Arm, Rollout, Stage, WindowConversation, WindowTally
from .tallies import ConversationSums, Counted, Mark, conversation_sums_of, counted_of, encode, parts_of

BATCH = 1_000
BATCHES_A_TURN = 10
LOCK_SECONDS = 3
LOCK_NOT_AVAILABLE = "55P03"

_CONVERSATIONS = text("""
    SELECT next.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT agent_uid, id, uid, told_ended, last_at, revision, turn_count, text_dropped, outcomes FROM conversations
        WHERE (agent_uid, id) >= (:agent_uid, wanted) ORDER BY agent_uid, id LIMIT 1
    ) AS next WHERE agent_uid = :agent_uid AND id = wanted
""").columns(outcomes=Conversation.outcomes.type)

log = structlog.get_logger()


async def recount_splits(runtime: Runtime) -> None:
    async with runtime.database.transaction() as session:
        agent_uids = (
            await session.scalars(select(Rollout.agent_uid).where(Rollout.stage == Stage.SPLIT))
        ).all()
    for agent_uid in agent_uids:
        try:
            await catch_up(runtime, agent_uid)
        except Exception:
            log.exception("a split could not be counted", agent=agent_uid)


async def catch_up(runtime: Runtime, agent_uid: str) -> bool:
    """Whether it did, in one turn. It does not wait long for an agent whose traffic someone else is holding."""
    try:
        for _ in range(BATCHES_A_TURN):
            async with runtime.database.transaction() as session:
                await session.execute(text(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'"))
                if await _recount(session, agent_uid, runtime.clock()):
                    return True
    except DBAPIError as error:
        if sqlstate_of(error) != LOCK_NOT_AVAILABLE:
            raise
    return False


async def recount_soon(session: Session, agent_uid: str, conversation_id: str, now: datetime) -> None:
    """For a conversation that is deleted, which leaves no change to follow. The caller holds the traffic lock."""
    if rollout := await session.get(Rollout, agent_uid):
        member = update(WindowConversation).filter_by(
            tally_key=tally_key(rollout), conversation_id=conversation_id, began_earlier=False
        )
        await session.execute(member.values(due_at=now))


async def _recount(session: Session, agent_uid: str, now: datetime) -> bool:
    """One batch. It says whether the tally has caught up."""
    # Changes are numbered under this lock too, so none with a lower number can still be on its way.
    await lock_traffic(session, agent_uid)
    rollout = await session.get(Rollout, agent_uid)
    if rollout is None or rollout.stage is not Stage.SPLIT:
        return True
    if (tally := await session.get(WindowTally, tally_key(rollout), populate_existing=True)) is None:
        return True
    criteria = await criteria_of(session, await session.get_one(Agent, agent_uid), rollout)
    sums = conversation_sums_of(tally.conversations)
    if sums.basis != criteria.basis:
        sums.basis, sums.recount_after = criteria.basis, ""
        sums.conversations_seen, sums.rulings_seen = [
            await session.scalar(select(func.max(table.change)).where(table.agent_uid == agent_uid)) or 0
            for table in (Conversation, Ruling)
        ]
    ids, caught_up = await _changed(session, tally, sums, now)
    await _count(session, tally, sums, criteria, ids, now)
    if (written := encode(sums)) != tally.conversations:
        tally.conversations = written
        await announce(session, topic_of(agent_uid))
    if caught_up:
        tally.counted_at = now
    return caught_up


async def _changed(
    session: Session, tally: WindowTally, sums: ConversationSums, now: datetime
) -> tuple[set[str], bool]:
    """It moves the cursors in `sums` past what it returns."""
    members = (
        select(WindowConversation.conversation_id)
        .where(WindowConversation.tally_key == tally.key)
        .limit(BATCH)
    )
    due = (
        await session.scalars(
            members.where(WindowConversation.due_at <= now).order_by(WindowConversation.due_at)
        )
    ).all()
    ids = set(due)
    if sums.recount_after is not None:
        later = members.where(WindowConversation.conversation_id > sums.recount_after)
        ids.update(batch := (await session.scalars(later.order_by(WindowConversation.conversation_id))).all())
        sums.recount_after = batch[-1] if len(batch) == BATCH else None

    changed = select(Conversation.change, Conversation.id).where(
        Conversation.agent_uid == tally.agent_uid, Conversation.change > sums.conversations_seen
    )
    ruled = select(
        Ruling.change,
        select(Conversation.id).where(Conversation.uid == Ruling.conversation_uid).scalar_subquery(),
    )
    ruled = ruled.where(Ruling.agent_uid == tally.agent_uid, Ruling.change > sums.rulings_seen)
    conversations = (await session.execute(changed.order_by(Conversation.change).limit(BATCH))).all()
    rulings = (await session.execute(ruled.order_by(Ruling.change).limit(BATCH))).all()
    sums.conversations_seen = conversations[-1][0] if conversations else sums.conversations_seen
    sums.rulings_seen = rulings[-1][0] if rulings else sums.rulings_seen
    ids.update(row[1] for row in (*conversations, *rulings))
    return ids, sums.recount_after is None and max(map(len, (due, conversations, rulings))) < BATCH


async def _count(
    session: Session,
    tally: WindowTally,
    sums: ConversationSums,
    criteria: Criteria,
    ids: Collection[str],
    now: datetime,
) -> None:
    if not ids:
        return
    members = [
        each for each in (await load_members(session, tally.key, ids)).values() if not each.began_earlier
    ]
    wanted = {"agent_uid": tally.agent_uid, "ids": [each.conversation_id for each in members]}
    conversations = {row.id: row for row in await session.execute(_CONVERSATIONS, wanted)}
    revisions = {row.uid: row.revision for row in conversations.values()}
    rulings: dict[str, dict[str, bool | None]] = {uid: {} for uid in revisions}
    ruled = select(Ruling.conversation_uid, Ruling.revision, Ruling.digest, Ruling.holds)
    for uid, revision, digest, holds in await session.execute(
        ruled.where(among(Ruling.conversation_uid, revisions))
    ):
        if revision == revisions[uid]:
            rulings[uid][digest] = holds

    updated = []
    for member in members:
        conversation, old = conversations.get(member.conversation_id), counted_of(member.counted or "[]")
        last_at = max(member.last_at, conversation.last_at) if conversation else member.last_at
        idle_at = last_at + timedelta(minutes=criteria.idle_minutes)
        has_ended = (
            idle_at <= now
            or bool(conversation and conversation.told_ended)
            or (not conversation and Mark.ENDED in old.marks)
        )
        new = _counted(
            member, old, conversation, rulings[conversation.uid] if conversation else {}, criteria, has_ended
        )
        sums.arms[Arm(member.arm)].add(old, -1)
        sums.arms[Arm(member.arm)].add(new, +1)
        is_unruled = member.arm == Arm.CANDIDATE and Mark.CRITICAL_UNRULED in new.marks
        changes = {
            "counted": encode(new) if new.marks else None,
            "due_at": None if has_ended else idle_at,
            "unruled_since": (member.unruled_since or now) if is_unruled else None,
        }
        # The writer has already put off an open conversation's turn, to within a request's length.
        if (
            has_ended
            or changes["counted"] != member.counted
            or not (member.due_at and now < member.due_at <= idle_at)
        ):
            updated.append({"tally_key": tally.key, "conversation_id": member.conversation_id} | changes)
    await update_rows(session, WindowConversation, updated, keys=2)


def _counted(
    member: Any,
    old: Counted,
    conversation: Any,
    rulings: Mapping[str, bool | None],
    criteria: Criteria,
    has_ended: bool,
) -> Counted:
    # Neither going on with a conversation nor deleting it takes a critical failure back. Only a new ruling can.
    stands = [Mark.CRITICAL_FAILED] * (Mark.CRITICAL_FAILED in old.marks and bool(criteria.critical_digests))
    parts = parts_of(member.parts)
    if len(parts) > 1:
        return Counted([Mark.MIXED, *stands])
    if not has_ended:
        return Counted(stands)
    marks, cost = [Mark.ENDED], parts[Arm(member.arm)].cost
    if conversation and criteria.outcome and criteria.outcome.name in conversation.outcomes:
        marks += [Mark.REPORTED] + [Mark.REACHED] * (
            conversation.outcomes[criteria.outcome.name] is not False
        )
    if not (conversation and conversation.turn_count and (rulings or not conversation.text_dropped)):
        return Counted([*marks, Mark.NO_TEXT, *stands], cost)

    every = [rulings[digest] for digest in criteria.graders.values() if digest in rulings]
    if None in every:
        marks.append(Mark.NO_VERDICT)
    elif len(every) < len(criteria.graders):
        marks.append(Mark.UNGRADED)
    elif every:
        marks += [Mark.GRADED] + [Mark.FAILED] * (False in every)

    critical = [rulings[digest] for digest in criteria.critical_digests if digest in rulings]
    if False in critical:
        marks += [Mark.CRITICAL_RULED, Mark.CRITICAL_FAILED]
    elif None in critical:
        marks += [Mark.CRITICAL_NO_VERDICT, *stands]
    elif len(critical) < len(criteria.critical_digests):
        marks += [Mark.CRITICAL_UNRULED, *stands]
    else:
        marks.append(Mark.CRITICAL_RULED)
    return Counted(marks, cost)


async def drop_old_tallies(runtime: Runtime) -> None:
    """A rollout's history keeps what its gates showed as each window ended."""
    present = exists().where(
        Rollout.agent_uid == WindowTally.agent_uid,
        WindowTally.key == func.concat(Rollout.agent_uid, "/", Rollout.window),
    )
    async with runtime.database.transaction() as session:
        old = (await session.scalars(select(WindowTally.key).where(~present))).all()
    for key in old:
        while True:
            async with runtime.database.transaction() as session:
                own = WindowConversation.tally_key == key
                some = select(WindowConversation.conversation_id).where(own).limit(20 * BATCH)
                gone = await (await session.connection()).execute(
                    delete(WindowConversation).where(own, WindowConversation.conversation_id.in_(some))
                )
                if not gone.rowcount:
                    await session.execute(delete(WindowTally).where(WindowTally.key == key))
                    break
