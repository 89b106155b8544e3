"""Paging through a list that has no cursor, by narrowing its time bounds."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from .. import SyncFailed, Unreadable, dig, read_time

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


def milliseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MILLISECOND


def time_of(call: Any, field: str) -> int | None:
    try:
        moment = read_time(dig(call, field))
    except Unreadable:
        return None
    return milliseconds(moment) if moment else None


class Window(NamedTuple):
    """In Unix milliseconds. Ends are left out, so that no finer time can fall between two windows."""

    created_from: int
    created_to: int
    updated_from: int
    updated_to: int

    @property
    def is_instant(self) -> bool:
        return self.created_to - self.created_from == self.updated_to - self.updated_from == 1

    def params(self) -> dict[str, str]:
        names = ("createdAtGe", "createdAtLt", "updatedAtGe", "updatedAtLt")
        return {
            name: (EPOCH + bound * MILLISECOND).isoformat(timespec="milliseconds").replace("+00:00", "Z")
            for name, bound in zip(names, self, strict=True)
            if bound
        }

    def remainder(self, page: list[Any]) -> list["Window"]:
        """Smaller windows with all that a full page may have left out. Calls created together are split by update."""
        by_creation = self.created_to - self.created_from > 1
        start, end = self[:2] if by_creation else self[2:]
        field = "createdAt" if by_creation else "updatedAt"
        times = [time for call in page if (time := time_of(call, field)) is not None]
        if not times or not all(start <= time < end for time in times):
            raise SyncFailed("Vapi sent calls from outside the times that were asked for")
        if by_creation and times[0] > times[-1] and times == sorted(times, reverse=True):
            spans = [(start, times[-1] + 1)]
        else:
            # Vapi promises no order, so without one in sight either side may hold more.
            middle = sorted(times)[len(times) // 2]
            spans = [(start, middle), (middle, middle + 1), (middle + 1, end)]
        return [
            Window(low, high, *self[2:]) if by_creation else Window(*self[:2], low, high)
            for low, high in spans
            if low < high
        ]
