"""Items that the `import` command has read from files, on their way to the server and at their arrival."""

from collections.abc import Iterator
from datetime import UTC, datetime

import msgspec

from ..agents.agents import get_agent
from ..kit.reading import MAX_VALUES, Unreadable, check_structure
from ..kit.refusals import invalid
from ..kit.runtime import Runtime
from ..workspaces.callers import Caller
from .decoding import MAX_ITEMS
from .intake import Taken, take_in
from .state import MOST_TRUSTED_SOURCE
from .values import Item, Record, Rejected

_ITEM: msgspec.json.Decoder[Item] = msgspec.json.Decoder(Item)


async def take_upload(
    runtime: Runtime, caller: Caller, reference: str, source: str, lines: str, now: datetime
) -> Taken:
    if (
        not (source.isascii() and source.replace("-", "_").isidentifier() and len(source) <= 40)
        or source == MOST_TRUSTED_SOURCE
    ):
        raise invalid(f"{source[:60]!r} cannot be a source.", "Use the name of the file's format.")
    async with runtime.database.transaction() as session:
        agent = await get_agent(session, caller, reference)
    try:
        return await take_in(
            runtime, agent, source, _read(lines), now, history_until=datetime.max.replace(tzinfo=UTC)
        )
    except Unreadable as error:
        raise invalid(f"The items cannot be read: {error}.", "Send fewer at a time.") from None


def _read(lines: str) -> Iterator[Item | Rejected]:
    data = lines.encode()
    if data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n") > MAX_ITEMS:
        raise Unreadable(f"there are more than {MAX_ITEMS:,}")
    check_structure(data, MAX_VALUES)
    for number, line in enumerate(data.splitlines(), 1):
        try:
            item = _ITEM.decode(line)
        except (ValueError, RecursionError) as error:
            yield Rejected(str(error), f"item {number}")
            continue
        # A log without times has no idle time to wait out.
        if isinstance(item, Record) and item.turns and item.ended is None and item.last_at is None:
            item.ended = True
        yield item
