"""Taking a conversation's text out of the request log, when it is deleted or past the retention."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, literal_column, select, update

from ..conversations.privacy import retention_by_agent
from ..kit.database import Session
from ..kit.runtime import Runtime
from .tables import Request, ShadowCall

BATCH = 5_000
# Written out, since PostgreSQL matches a partial index only against a constant.
EMPTY: ColumnElement[str] = literal_column("''")


async def drop_text_of(session: Session, agent_uid: str, conversation_id: str) -> None:
    for table in (Request, ShadowCall):
        await _drop_text(session, table, agent_uid, table.conversation_id == conversation_id, most=None)


async def drop_old_text(runtime: Runtime, now: datetime) -> None:
    async with runtime.database.transaction() as session:
        retentions = await retention_by_agent(session)
    for agent_uid, days in retentions.items():
        for table in (Request, ShadowCall):
            dropped = BATCH
            while dropped == BATCH:
                async with runtime.database.transaction() as session:
                    expired = table.started_at < now - timedelta(days=days)
                    dropped = await _drop_text(session, table, agent_uid, expired, most=BATCH)


async def _drop_text(
    session: Session,
    table: type[Request | ShadowCall],
    agent_uid: str,
    which: ColumnElement[bool],
    most: int | None,
) -> int:
    """A cause is emptied and not nulled, since that there was one is a figure."""
    emptied: dict[str, object] = {"error": func.left(table.error, 0)}
    if table is Request:
        has_text = (Request.error > EMPTY) | (Request.failover_cause > EMPTY)
        emptied["failover_cause"] = func.left(Request.failover_cause, 0)
    else:
        has_text = (ShadowCall.error > EMPTY) | ShadowCall.answers.is_not(None)
        emptied["answers"] = None
    mine = table.agent_uid == agent_uid
    chosen = select(table.uid).where(mine, has_text, which).limit(most)
    dropping = update(table).where(mine, table.uid.in_(chosen)).values(emptied).returning(table.uid)
    return len((await session.scalars(dropping, execution_options={"synchronize_session": False})).all())
