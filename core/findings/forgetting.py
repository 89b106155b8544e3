"""Taking a conversation's text out of everything that quotes it, when it is deleted or past the retention."""

from datetime import datetime

from sqlalchemy import ColumnElement, select, update

from ..conversations.privacy import retention_by_agent
from ..conversations.tables import Conversation
from ..graders.tables import GradingItem, Label, Ruling
from ..kit.database import Session
from ..kit.runtime import Runtime
from ..replays.runs import end_run
from ..replays.tables import Replay, Run, RunStatus, Test
from .tables import Issue

FORGOTTEN = "A test of a conversation that is gone"
# Past runs keep their counts, so the row stays, and it has to remain a test that can be read.
BLANK = {"name": FORGOTTEN, "customer": {"says": ["(gone)"]}, "expect": [{"says": "(gone)"}]}


async def forget_tests_of(session: Session, conversation_uid: str, now: datetime) -> None:
    """A deleted conversation's tests go with it. A run that is replaying one would store the text again."""
    tests = select(Test.uid).where(Test.conversation_uid == conversation_uid)
    for run in (
        await session.scalars(select(Run).where(_is_replaying(Replay.test_uid.in_(tests))).with_for_update())
    ).all():
        await end_run(
            session, run, RunStatus.FAILED, now, "A conversation that it was replaying has been deleted."
        )
    await session.execute(
        update(Test).where(Test.uid.in_(tests), Test.retired_at.is_(None)).values(retired_at=now)
    )
    await _blank(session, Test.conversation_uid == conversation_uid)


async def drop_old_quotes(runtime: Runtime) -> None:
    """An agent's present tests are kept: they are copies that someone chose to make."""
    async with runtime.database.transaction() as session:
        agent_uids = await retention_by_agent(session)
    for agent_uid in agent_uids:
        dropped = select(Conversation.uid).where(
            Conversation.agent_uid == agent_uid, Conversation.text_dropped
        )
        async with runtime.database.transaction() as session:
            quoting = (
                (Issue, "quote", "explanation", "expected"),
                (Ruling, "reason"),
                (GradingItem, "reason"),
                (Label, "note"),
            )
            for table, *columns in quoting:
                has_text = getattr(table, columns[0]).is_not(None)
                emptied = (
                    update(table)
                    .where(table.conversation_uid.in_(dropped), has_text)
                    .values(dict.fromkeys(columns))
                )
                await (await session.connection()).execute(emptied)
            in_use = (
                select(Replay.test_uid)
                .join(Run, Run.uid == Replay.run_uid)
                .where(Run.agent_uid == agent_uid, Run.ended_at.is_(None))
            )
            await _blank(
                session,
                Test.conversation_uid.in_(dropped),
                Test.retired_at.is_not(None),
                Test.uid.not_in(in_use),
            )


def _is_replaying(which: ColumnElement[bool]) -> ColumnElement[bool]:
    return Run.ended_at.is_(None) & Run.uid.in_(select(Replay.run_uid).where(which))


async def _blank(session: Session, *which: ColumnElement[bool]) -> None:
    connection, tests = await session.connection(), select(Test.uid).where(*which)
    await connection.execute(
        update(Replay).where(Replay.test_uid.in_(tests)).values(transcript=None, reason=None, point=None)
    )
    await connection.execute(
        update(Test).where(*which).values(name=FORGOTTEN, definition=BLANK, conversation_uid=None)
    )
