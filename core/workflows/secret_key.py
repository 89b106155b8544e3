"""The secret key against what is stored: whether it is the right one, and sealing everything with a new one."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis
from sqlalchemy import Column, Text, cast, delete, select, update

from ..conversations.tables import RedactionKey
from ..kit.database import Base, Session, lock
from ..kit.reading import Unreadable
from ..kit.refusals import Refusal, RefusalCode
from ..kit.sealing import SEALED, Sealer
from ..rollouts.backlog import every_entry
from ..rollouts.records import Packer

# A secret is in a column of its own, or in the JSON of an `OwnModel`.
SEALED_COLUMNS = ("sealed_", "own_model")


@dataclass
class Resealed:
    secrets: int = 0
    unreadable: int = 0
    """Sealed with neither key. They stay as they are, and whatever needs one asks for it again."""


async def require_right_key(session: Session, sealer: Sealer) -> None:
    """A server with another key would run, and fail bit by bit. The first start stores what later ones are held to."""
    await lock(session, "secret key")
    if stored := await session.scalar(select(RedactionKey.sealed_key)):
        if sealer.key_of(stored) is None:
            raise _wrong_key()
        return
    used = {sealer.key_of(sealed) async for _, text in _stored(session) for sealed in SEALED.findall(text)}
    if used == {None}:
        raise _wrong_key()
    first = next((key for key in sealer.secret_keys if key in used), sealer.secret_keys[0])
    session.add(RedactionKey(sealed_key=sealer.seal(first)))


async def is_wrong_key(session: Session, sealer: Sealer) -> bool:
    """For a process that changes nothing. Before the first start, no key is wrong."""
    stored = await session.scalar(select(RedactionKey.sealed_key))
    return bool(stored and not sealer.key_of(stored))


async def give_up_lost_key(session: Session, sealer: Sealer) -> None:
    await lock(session, "secret key")
    stored = await session.scalar(select(RedactionKey.sealed_key))
    if not (stored and sealer.key_of(stored)):
        await session.execute(delete(RedactionKey))
        session.add(RedactionKey(sealed_key=sealer.seal(sealer.secret_keys[0])))


async def reseal(session: Session, sealer: Sealer) -> Resealed:
    """Safe while Duet runs, since a value that someone changes meanwhile no longer matches, and is left alone."""
    await lock(session, "secret key")
    done = Resealed()

    def anew(sealed: str) -> str:
        key = sealer.key_of(sealed)
        if key not in sealer.secret_keys[1:]:
            done.unreadable += key is None
            return sealed
        done.secrets += 1
        return sealer.seal(sealer.unseal(sealed))

    async for column, text in _stored(session):
        if (new := SEALED.sub(lambda found: anew(found[0]), text)) != text:
            value = cast(cast(new, Text), column.type)
            await session.execute(
                update(column.table).where(cast(column, Text) == text).values({column: value})
            )
    return done


async def count_needing_fallback(session: Session, redis: Redis, sealer: Sealer) -> int:
    """The stored secrets, and the batches of gateways' records in Redis, that only the fallback key opens."""
    new, *old = sealer.secret_keys
    left = sum(
        [sealer.key_of(each) in old async for _, text in _stored(session) for each in SEALED.findall(text)]
    )
    for key in set(old) - {new}:
        packer = Packer(Sealer(key))
        left += sum([_opens(packer, entry.figures) async for entry in every_entry(redis)])
    return left


async def _stored(session: Session) -> AsyncIterator[tuple[Column[Any], str]]:
    """The caller has imported every feature's tables."""
    for table in Base.metadata.tables.values():
        for column in (each for each in table.columns if each.name.startswith(SEALED_COLUMNS)):
            text = cast(column, Text)
            for value in await session.scalars(
                select(text).where(text.regexp_match(SEALED.pattern)).distinct()
            ):
                yield column, value


def _opens(packer: Packer, figures: bytes) -> bool:
    try:
        packer.unpack(figures, None)
    except Unreadable:
        return False
    return True


def _wrong_key() -> Refusal:
    return Refusal(
        RefusalCode.CONFLICT,
        "The database was sealed with another secret key than this one.",
        "Put the right DUET_SECRET_KEY or secret.key back. "
        "If it is gone for good, run `duetmachines rotate-key --lost`.",
    )
