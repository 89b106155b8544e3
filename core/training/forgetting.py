"""Erasing examples whose conversations are deleted or past the retention. That outranks a version's immutability."""

from collections import Counter, defaultdict

from sqlalchemy import ColumnElement, delete, exists, select, update

from ..conversations.privacy import retention_by_agent
from ..conversations.tables import Conversation
from ..kit.database import Session
from ..kit.runtime import Runtime
from .datasets import lock_datasets
from .tables import Dataset, Entry, Part


async def forget_examples_of(session: Session, conversation: Conversation) -> None:
    await _erase(session, conversation.agent_uid, Entry.conversation_uid == conversation.uid)


async def drop_old_examples(runtime: Runtime) -> None:
    async with runtime.database.transaction() as session:
        limited = await retention_by_agent(session)
        agent_uids = set(await session.scalars(select(Dataset.agent_uid).distinct())) & limited.keys()
    for agent_uid in agent_uids:
        dropped = select(Conversation.uid).where(
            Conversation.agent_uid == agent_uid, Conversation.text_dropped
        )
        async with runtime.database.transaction() as session:
            await _erase(session, agent_uid, Entry.conversation_uid.in_(dropped))


async def _erase(session: Session, agent_uid: str, which: ColumnElement[bool]) -> None:
    await lock_datasets(session, agent_uid)
    connection = await session.connection()
    erased = await connection.execute(
        update(Entry)
        .where(which, Entry.messages.is_not(None))
        .values(messages=None, prompt=None, tools=None)
        .returning(Entry.dataset_uid, Entry.split)
    )
    by_dataset: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for dataset_uid, split in erased:
        by_dataset[dataset_uid][str(split)] += 1
    for dataset_uid, gone in by_dataset.items():
        dataset = await session.get_one(Dataset, dataset_uid)
        dataset.erased = dict(gone + Counter(dataset.erased))
        # A prompt may hold what was retrieved for that one conversation.
        unused = (
            ~exists().where(Entry.dataset_uid == dataset_uid, column == Part.digest)
            for column in (Entry.prompt, Entry.tools)
        )
        await connection.execute(delete(Part).where(Part.dataset_uid == dataset_uid, *unused))
