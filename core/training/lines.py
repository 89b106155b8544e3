"""Chat JSON Lines: an example's three stored pieces, and the line that they make."""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any

import msgspec
import zstandard
from sqlalchemy import select

from ..kit.database import Session, among
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from .tables import Dataset, Entry, Part, Split

BATCH = 1_000
TOKENS_A_BATCH = 1_000_000
# JSON allows these in a string, but some readers of JSON Lines end a line at them.
LINE_BREAKS = {each.encode(): f"\\u{ord(each):04x}".encode() for each in "\x85\u2028\u2029"}


def encoded(value: Any) -> bytes:
    content = msgspec.json.encode(value)
    if not content.isascii():
        for character, escape in LINE_BREAKS.items():
            content = content.replace(character, escape)
    return content


async def lines_of(session: Session, dataset_uid: str, entries: Sequence[Any]) -> list[bytes | None]:
    """None for an entry that has no example, or no longer has one."""
    digests = {digest for entry in entries for digest in (entry.prompt, entry.tools) if digest}
    found = await session.execute(
        select(Part.digest, Part.content).where(Part.dataset_uid == dataset_uid, among(Part.digest, digests))
    )
    parts, decompress = dict(found.all()), zstandard.ZstdDecompressor().decompress

    def line(entry: Any) -> bytes | None:
        if entry.messages is None or any(each and each not in parts for each in (entry.prompt, entry.tools)):
            return None
        prompt = parts[entry.prompt] + b"," if entry.prompt else b""
        tools = b',"tools":' + parts[entry.tools] if entry.tools else b""
        return b'{"messages":[%b%b%b}\n' % (prompt, decompress(entry.messages)[1:], tools)

    return list(map(line, entries))


async def export(runtime: Runtime, dataset: Dataset, splits: Collection[Split]) -> AsyncIterator[bytes]:
    """Some lines at a time, with no transaction held in between, since the reader may be slow."""
    after, size = -1, max(1, min(BATCH, TOKENS_A_BATCH // max(1, dataset.longest_tokens)))
    while True:
        async with runtime.database.transaction() as session:
            rows = await session.execute(
                select(Entry.position, Entry.messages, Entry.prompt, Entry.tools)
                .where(Entry.dataset_uid == dataset.uid, Entry.position > after, Entry.split.in_(splits))
                .order_by(Entry.position)
                .limit(size)
            )
            lines = await lines_of(session, dataset.uid, entries := rows.all())
            if not await session.scalar(
                select(Dataset.deleted_at.is_(None)).where(Dataset.uid == dataset.uid)
            ):
                raise Refusal(
                    RefusalCode.CONFLICT, "The dataset was deleted as it was read.", "Build another."
                )
        if not entries:
            return
        yield b"".join(filter(None, lines))
        after = entries[-1].position
