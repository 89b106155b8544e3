"""Reading what arrives from outside: JSON within limits, times, money and metadata."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from dateutil import parser as dates

from ..kit.clock import EPOCH, zoned
from ..kit.reading import Unreadable, decode_json
from .values import Scalar

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_ITEMS = 100_000
MAX_DOLLARS = 10**12
METADATA_DEPTH = 3
FLAGS = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)

EARLIEST, LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


def maybe_json(value: Any) -> Any:
    """An object or a list that was written as a JSON string, or else the value itself."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        try:
            return decode_json(value)
        except Unreadable:
            pass
    return value


def dig(value: Any, *path: str | int) -> Any:
    """What is at the path, or None if the value has another shape."""
    for step in path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and -len(value) <= step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def read_time(value: object, *, day_first: bool | None = None) -> datetime | None:
    """ISO 8601, another written date, or a Unix time in any usual unit. Without a zone it is UTC."""
    if value is None or value == "":
        return None
    try:
        moment = _parse_time(value, day_first)
        moment = zoned(moment).astimezone(UTC)
    except Unreadable:
        raise
    except (ValueError, ArithmeticError, TypeError):
        moment = EPOCH
    if not EARLIEST <= moment < LATEST:
        raise Unreadable(f"{str(value)[:60]!r} is not a time. Write it as 2026-11-03T10:00:00Z")
    return moment


def _parse_time(value: Any, day_first: bool | None) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, str):
        value = " ".join(value.split())
        if not re.fullmatch(r"\d{9,19}(\.\d+)?", value, re.ASCII) or re.fullmatch(r"20\d{10}(\d\d)?", value):
            try:
                return datetime.fromisoformat(value)
            except ValueError:
                return _parse_written(value[:100], day_first)
    seconds = Decimal(str(value)) if type(value) in {str, int, float} else Decimal(0)
    while seconds.is_finite() and seconds > 10**10:
        seconds /= 1000
    return EPOCH + timedelta(microseconds=int(seconds * 10**6))


def _parse_written(text: str, day_first: bool | None) -> datetime:
    def zone(name: str | None, offset: int | None) -> int | None:
        # CST is three different zones, and dateutil reads GMT+2 as two hours behind.
        if (name and offset is None) or re.search(r"(GMT|UTC) ?[-+]", text):
            raise Unreadable(f"the time zone of {text!r} is ambiguous. Write an offset, as in +01:00")
        return offset

    text = re.sub(r"(?:GMT|UTC) ?(?=[-+]\d)| \(.*\)$", "", text)
    orders = [False] if re.match(r"\d{4}", text) else [False, True] if day_first is None else [day_first]
    # Two defaults that differ in every part show whether the text left a part of the date out.
    readings = {
        dates.parse(text, default=default, dayfirst=order, tzinfos=zone)
        for order in orders
        for default in (datetime(2004, 1, 1), datetime(2008, 3, 2))  # noqa: DTZ001
    }
    if len(readings) > 1:
        raise Unreadable(
            f"{text!r} could be more than one date. Write it as 2026-11-03, or import with --date-order"
        )
    return readings.pop()


def read_dollars(value: object) -> Decimal | None:
    if value is None or value == "":
        return None
    try:
        amount = Decimal(str(value).strip().removeprefix("$")[:60])
    except InvalidOperation:
        amount = Decimal("NaN")
    if not (amount.is_finite() and 0 <= amount < MAX_DOLLARS):
        raise Unreadable(f'{str(value)[:60]!r} is not an amount in dollars. Write it as "0.0125"')
    # A float's last digits are noise, as in 0.0035475000000000003.
    return Decimal(format(round(amount, 12).normalize(), "f"))


def read_flag(value: object) -> bool | None:
    """A yes or a no as people and programs write one, or None."""
    return FLAGS.get(
        str(int(value) if isinstance(value, float) and value in (0, 1) else value).strip().lower()
    )


def read_metadata(prefix: str, value: object, depth: int = METADATA_DEPTH) -> dict[str, Scalar]:
    """The scalars in a nested object, by their dotted paths under `prefix`."""
    if isinstance(value, Scalar):
        return {prefix: value}
    found: dict[str, Scalar] = {}
    if isinstance(value, Mapping) and depth:
        for key, item in value.items():
            found |= read_metadata(f"{prefix}.{key}" if prefix else str(key), item, depth - 1)
    return found
