"""Polling for calls, since Vapi does not send a report again when the webhook missed it.

A pass lists the calls updated since the one before. The cursor holds `floor`, where the next pass starts, and
`windows`, what is left of this one.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from .. import Batch, Link, Record, Rejected, Setting, SyncFailed, Unreadable
from .calls import has_ended, read_call
from .saved import Saved, get
from .windows import Window, milliseconds, time_of

# For a difference between the clocks, and for a change that is listed a little after its time.
OVERLAP = timedelta(minutes=5)


@dataclass(frozen=True)
class Vapi:
    name: str = "vapi"
    default_url: str = "https://api.vapi.ai"
    settings: Sequence[Setting] = (
        Setting("assistant", "The id of the assistant whose calls to import. Without it, all calls are."),
    )
    page_size: int = 100
    largest_page: int = 1000

    async def check(self, link: Link) -> None:
        assistant = link.settings.get("assistant")
        try:
            if assistant and not await Saved(link).find("assistant", assistant):
                raise SyncFailed(
                    f"Vapi has no assistant with the id {assistant[:100]!r} that this key can read"
                )
            await _list_calls(link, {}, 1)
        except SyncFailed as failure:
            if failure.status != 401:
                raise
            raise SyncFailed(
                f"{str(failure).rstrip('.')}. Use the private key, not the public one", 401
            ) from None

    async def sync(self, link: Link, cursor: dict[str, Any]) -> AsyncIterator[Batch]:
        floor = cursor.get("floor", milliseconds(link.since))
        windows = [Window(*bounds) for bounds in cursor.get("windows", ())]
        if not windows:
            now = link.now()
            if (end := milliseconds(now) + 1) <= floor:
                return
            windows, floor = [Window(0, end, floor, end)], max(floor, milliseconds(now - OVERLAP))
        saved = Saved(link)
        previous: list[Any] = []
        while windows:
            window = windows.pop()
            size = self.largest_page if window.is_instant else self.page_size
            page, size = await _list_calls(link, window.params(), size)
            full = len(page) >= size
            if full and not window.is_instant:
                windows += window.remainder(page)
            read = [await _read(call, link, saved) for call in page if call not in previous]
            if full and window.is_instant:
                cause = f"{size:,} or more calls share their times, and Vapi has no way to list the rest"
                read.append(Rejected(cause, f"calls created at {window.params()['createdAtGe']}"))
            previous = page
            yield Batch(
                [item for item in read if item], {"floor": floor, "windows": list(map(list, windows))}
            )


async def _list_calls(link: Link, bounds: dict[str, str], size: int) -> tuple[list[Any], int]:
    """A page, and the size that worked."""
    only = {"assistantId": assistant} if (assistant := link.settings.get("assistant")) else {}
    try:
        page = await get(link, "/call", {**bounds, **only, "limit": size})
    except SyncFailed as failure:
        if failure.status != 413 or size == 1:
            raise
        return await _list_calls(link, bounds, max(1, size // 4))
    if not isinstance(page, list):
        raise SyncFailed("The answer is not a list of Vapi's calls. Check the connection's URL")
    return page, size


async def _read(call: Any, link: Link, saved: Saved) -> Record | Rejected | None:
    if not isinstance(call, dict):
        return Rejected("it is not a JSON object", "a listed call")
    created = time_of(call, "createdAt")
    # A live call is listed again when it ends. Stored now, it could overwrite the report that is on its way.
    if not has_ended(call) or (created and created < milliseconds(link.since)):
        return None
    try:
        return read_call(await saved.completed(call))
    except Unreadable as error:
        return Rejected(str(error), f"call {str(call.get('id'))[:60]!r}")
