"""Running the graders and signals that are in code on conversations as they end. It needs no judge or allowance."""

import asyncio

from sqlalchemy import delete, select, update

from ..agents.tables import Agent
from ..catalog.roles import role_names
from ..catalog.tables import ModelRole
from ..conversations.endings import UNGRADED, newest_ended
from ..conversations.rows import lock_traffic
from ..conversations.tables import Conversation
from ..kit import outbox
from ..kit.database import among
from ..kit.runtime import Runtime
from .evidence import Production, load_productions, still_current
from .published import in_force
from .rules import Rule, Ruled
from .rulings import store_rulings
from .tables import Ruling

BATCH = 200


class ConversationsEnded(outbox.Event, frozen=True):
    agent_uid: str


async def grade_in_code(runtime: Runtime, agent_uid: str) -> None:
    while await _grade_batch(runtime, agent_uid):
        pass


async def _grade_batch(runtime: Runtime, agent_uid: str) -> bool:
    """It says whether there may be more."""
    async with runtime.database.transaction() as session:
        if (agent := await session.get(Agent, agent_uid)) is None:
            return False
        uids = await newest_ended(session, agent, runtime.clock(), BATCH, UNGRADED)
        rules = (await in_force(session, agent_uid)).rules
        batch = await load_productions(session, agent_uid, uids if rules else [])
        has_judge = (await role_names(session, runtime.settings))[ModelRole.JUDGE] is not None
    ruled = await asyncio.to_thread(_rule_on_all, rules, batch)

    async with runtime.database.transaction() as session:
        await lock_traffic(session, agent_uid)
        present = await still_current(session, batch) if rules else set(uids)
        revision = (
            select(Conversation.revision).where(Conversation.uid == Ruling.conversation_uid).scalar_subquery()
        )
        await session.execute(
            delete(Ruling).where(among(Ruling.conversation_uid, present), Ruling.revision < revision)
        )
        await store_rulings(session, agent_uid, (each for each in ruled if each[0].uid in present))
        # Choosing a judge must not start a bill for all that ended before there was one.
        history = {} if has_judge else {"is_history": True}
        graded = update(Conversation).where(among(Conversation.uid, present))
        await session.execute(
            graded.values(graded_revision=Conversation.revision, **history).execution_options(
                synchronize_session=False
            )
        )
    return len(uids) == BATCH


def _rule_on_all(rules: list[Rule], batch: list[Production]) -> list[tuple[Production, str, Ruled]]:
    return [
        (read, rule.digest, ruled)
        for read in batch
        for rule in rules
        if (ruled := rule.in_code(read.evidence))
    ]
