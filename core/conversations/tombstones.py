"""Remembering which conversations were deleted, by a digest, since an id may itself be private."""

import hashlib
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert

from ..kit.database import Session, among
from .tables import Tombstone


def tombstone_of(conversation_id: str) -> str:
    return hashlib.sha256(conversation_id.encode()).hexdigest()[:32]


async def bury(session: Session, agent_uid: str, conversation_id: str, now: datetime) -> None:
    tombstone = insert(Tombstone).values(
        agent_uid=agent_uid, digest=tombstone_of(conversation_id), deleted_at=now
    )
    await session.execute(
        tombstone.on_conflict_do_update(index_elements=["agent_uid", "digest"], set_={"deleted_at": now})
    )


async def deletions_of(session: Session, agent_uid: str, ids: Iterable[str]) -> dict[str, datetime]:
    """When each of these conversations that has been deleted was."""
    digests = {tombstone_of(each): each for each in ids}
    buried = select(Tombstone).where(Tombstone.agent_uid == agent_uid, among(Tombstone.digest, digests))
    return {digests[tombstone.digest]: tombstone.deleted_at for tombstone in await session.scalars(buried)}


async def revive(session: Session, agent_uid: str, ids: Iterable[str]) -> None:
    buried = (Tombstone.agent_uid == agent_uid, among(Tombstone.digest, list(map(tombstone_of, ids))))
    await session.execute(delete(Tombstone).where(*buried))
