"""A statement's JSON file: writing it, and verifying one without a server."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal, DecimalException
from itertools import pairwise
from typing import Any, Literal

import msgspec

from ..kit.clock import month_after, month_of, start_of
from ..kit.money import write_decimal
from ..kit.reading import Unreadable
from .bills import Bill, Moment, work_out

MAX_BYTES = 64 * 1024 * 1024
AMOUNT = re.compile(r"-?[0-9]{1,30}\.[0-9]{2,30}")
WORKED_OUT = ("metered", "minimum", "due", "current_models_cost", "saved")
WORKED_OUT_IN_A_LINE = ("current_model_cost", "exact_amount", "amount")
AMOUNTS = {
    *WORKED_OUT,
    *WORKED_OUT_IN_A_LINE,
    "percentage",
    "monthly_minimum",
    "input",
    "cached_input",
    "output",
}


class StatementFile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    uid: str
    issuer: str
    workspace_uid: str
    workspace: str
    closed_at: Moment
    currency: Literal["USD"] = "USD"
    bill: Bill


@dataclass(frozen=True)
class Verified:
    statement: StatementFile
    sha256: str
    """Of the file as it was issued, if its content is unchanged."""
    was_saved_again: bool
    """Its bytes differ from those only in encoding, line ends or spacing."""
    problems: list[str]


def encode(statement: StatementFile) -> bytes:
    return _layout(msgspec.to_builtins(statement, builtin_types=[Decimal]))


def decode(content: bytes) -> StatementFile:
    return msgspec.json.decode(content, type=StatementFile)


def file_name(month: str, uid: str, extension: str) -> str:
    return f"statement-{month}-{uid}.{extension}"


def sha256_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def verify(content: bytes, expected_sha256: str | None) -> Verified:
    if len(content) > MAX_BYTES:
        raise Unreadable(f"it is larger than {MAX_BYTES >> 20} MiB")
    try:
        parsed = json.loads(content, object_pairs_hook=_fields)
        statement, issued = msgspec.convert(parsed, StatementFile), _layout(parsed)
        problems = list(_problems(statement.bill))
    except (ValueError, OverflowError, RecursionError, DecimalException) as error:
        raise Unreadable("it is the PDF" if content.startswith(b"%PDF") else str(error)[:200]) from None
    sha256 = sha256_of(issued)
    if expected_sha256 not in (None, sha256):
        problems.insert(
            0, f"Its SHA-256 is {sha256}, not {expected_sha256}: it is not that statement as issued."
        )
    return Verified(statement, sha256, issued != content, problems)


def _layout(value: Any) -> bytes:
    """Part of the format: hashes of saved files are checked by writing them out again."""
    return (json.dumps(value, indent=2, ensure_ascii=False, default=write_decimal) + "\n").encode()


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    # A reader would see the first of the two, and the arithmetic the last.
    if len(fields) < len(pairs):
        raise ValueError("an object has a field twice")
    for name in AMOUNTS & fields.keys():
        if (value := fields[name]) is not None and not (isinstance(value, str) and AMOUNT.fullmatch(value)):
            raise ValueError(f'`{name}` is not an amount such as "2.50"')
    return fields


def _problems(bill: Bill) -> Iterator[str]:
    month = month_of(bill.since)
    if (bill.month, bill.since, bill.until) != (
        f"{month:%Y-%m}",
        start_of(month),
        start_of(month_after(month)),
    ):
        yield "Its period is not the UTC month that it names."
        return
    moments = [
        bill.since,
        *(moment for span in bill.plans for moment in (span.since, span.until)),
        bill.until,
    ]
    if any(later < earlier for earlier, later in pairwise(moments)):
        yield "Its plans overlap, or reach outside the month."
    percentages = {span.plan_uid: span.percentage for span in bill.plans}
    right = work_out(bill.since, bill.until, bill.plans, bill.lines)
    for number, (line, right_line) in enumerate(zip(bill.lines, right.lines, strict=True), 1):
        if percentages.get(line.plan_uid, line.percentage) != line.percentage:
            yield f"Line {number} is billed at {line.percentage}%, and its plan is at {percentages[line.plan_uid]}%."
        yield from _differences(f"Line {number}'s", line, right_line, WORKED_OUT_IN_A_LINE)
    yield from _differences("The month's", bill, right, WORKED_OUT)


def _differences(whose: str, written: object, right: object, names: tuple[str, ...]) -> Iterator[str]:
    for name in names:
        pair = [getattr(each, name) for each in (written, right)]
        if pair[0] != pair[1]:
            shown = ["null" if each is None else write_decimal(each) for each in pair]
            yield f"{whose} `{name}` is {shown[0]}, and works out to {shown[1]}."
