"""Changing stored conversations: deleting one, dropping old text, and following changed outcome mappings."""

from datetime import datetime, timedelta

from sqlalchemy import delete, literal_column, select

from ..kit import outbox
from ..kit.clock import hour_of
from ..kit.database import Session
from ..kit.refusals import Refusal
from ..kit.runtime import Runtime
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .privacy import SweepDue, retention_by_agent
from .rows import Rows
from .tables import Conversation, Trace
from .tombstones import bury
from .trace_rows import erase

BATCH = 500
# How long a trace with no model call in it waits for one.
ORPHAN_TIME = timedelta(days=1)


async def delete_conversation(session: Session, caller: Caller, uid: str, now: datetime) -> Conversation:
    caller.require(Role.ADMIN, "delete conversations")
    conversation = await owned(session, caller, Conversation, uid, "conversation")
    rows = await Rows.open(session, conversation.agent_uid)
    await rows.load([conversation.id])
    rows.states.clear()
    await rows.save(now)
    await erase(session, conversation.agent_uid, [conversation.id], now, keep_figures=False)
    await bury(session, conversation.agent_uid, conversation.id, now)
    audit.record(session, caller, "conversation.deleted", uid, {"agent": rows.agent.name}, now)
    return conversation


async def schedule_sweep(session: Session, now: datetime) -> None:
    """Each sweep schedules the next. Its key is its hour, so there is only ever one."""
    due = hour_of(now) + timedelta(hours=1)
    await outbox.emit(session, SweepDue(), key=due.isoformat(), queue=outbox.Queue.BULK, run_at=due)


async def sweep(runtime: Runtime) -> None:
    now = runtime.clock()
    async with runtime.database.transaction() as session:
        await schedule_sweep(session, now)
    async with runtime.database.transaction() as session:
        orphaned = Trace.conversation_keys == literal_column("'{}'")
        await session.execute(delete(Trace).where(orphaned, Trace.received_at < now - ORPHAN_TIME))
        retentions = await retention_by_agent(session)
    for agent_uid, days in retentions.items():
        while await _drop_old_text(runtime, agent_uid, now - timedelta(days=days), now):
            pass


async def _drop_old_text(runtime: Runtime, agent_uid: str, expired: datetime, now: datetime) -> bool:
    """One batch. It says whether there may be more."""
    async with runtime.database.transaction() as session:
        try:
            rows = await Rows.open(session, agent_uid)
        except Refusal:
            return False
        old = (
            Conversation.agent_uid == agent_uid,
            ~Conversation.text_dropped,
            Conversation.last_at < expired,
        )
        ids = (await session.scalars(select(Conversation.id).where(*old).limit(BATCH))).all()
        await rows.load(ids)
        for state in rows.states.values():
            state.drop_text(rows.outcomes(state))
        await rows.save(now)
        await erase(session, agent_uid, ids, now, keep_figures=True)
    return len(ids) == BATCH


async def follow_mappings(runtime: Runtime, agent_uid: str) -> None:
    """Saving a conversation works its outcomes out again, and writes it only if they differ."""
    after = ""
    while True:
        async with runtime.database.transaction() as session:
            rows = await Rows.open(session, agent_uid)
            later = select(Conversation.id).where(
                Conversation.agent_uid == agent_uid, Conversation.id > after
            )
            ids = (await session.scalars(later.order_by(Conversation.id).limit(BATCH))).all()
            if not ids:
                return
            await rows.load(ids)
            await rows.save(runtime.clock())
        after = ids[-1]
