"""The wall clock. Entry points read it; core operations are handed the time."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta

from .refusals import invalid

Clock = Callable[[], datetime]


def utc_now() -> datetime:
    return datetime.now(UTC)


def month_of(moment: datetime) -> date:
    """The first day of the UTC calendar month."""
    return moment.astimezone(UTC).date().replace(day=1)


def start_of(month: date) -> datetime:
    return datetime(month.year, month.month, 1, tzinfo=UTC)


def month_after(month: date) -> date:
    return (month + timedelta(days=31)).replace(day=1)


def parse_month(text: str) -> date:
    if not re.fullmatch(r"2[0-9]{3}-(0[1-9]|1[0-2])", text):
        raise invalid(f"{text[:40]!r} is not a month.", "Write it as 2026-11.")
    return date.fromisoformat(f"{text}-01")
