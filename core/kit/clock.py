"""The wall clock, and UTC's hours, days and months. Entry points read the clock; operations are handed the time."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta

from .refusals import invalid

Clock = Callable[[], datetime]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND, HOUR, DAY = timedelta(microseconds=1), timedelta(hours=1), timedelta(days=1)


def utc_now() -> datetime:
    return datetime.now(UTC)


def zoned(moment: datetime) -> datetime:
    """A time that was given without a zone is UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC)


def hour_of(moment: datetime) -> datetime:
    moment = moment.astimezone(UTC)
    # Several times quicker than `replace`, and it runs for every call that is stored.
    return datetime(moment.year, moment.month, moment.day, moment.hour, 0, 0, 0, UTC)


def day_of(moment: datetime) -> datetime:
    return hour_of(moment).replace(hour=0)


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
