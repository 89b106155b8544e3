"""The limits that every item must keep to, whichever plugin or client made it."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec

from ..kit.text import MAX_NAME_LENGTH
from .decoding import EARLIEST, LATEST, MAX_DOLLARS
from .values import Fragment, Item, Record, Rejected, Scalar, Turn

MAX_ID_LENGTH = 256
MAX_TURNS = 5_000
MAX_ITEM_BYTES = 8 * 1024 * 1024
MAX_OUTCOMES = 100
MAX_METADATA = 100
MAX_METADATA_LENGTH = 200
AMOUNT = re.compile(r"[0-9]{1,12}(\.[0-9]{1,12})?")


def checked(item: Item | Rejected) -> Item | Rejected:
    """The item or its rejection. Metadata is a convenience, so what is too long there is only left out."""
    if isinstance(item, Rejected):
        return item
    if item.metadata:
        item.metadata = within_limits(item.metadata)
    if cause := next(_problems(item), None):
        return Rejected(cause, f"{'conversation' if isinstance(item, Record) else 'span'} {item.id[:60]!r}")
    return item


def within_limits(metadata: dict[str, Scalar]) -> dict[str, Scalar]:
    short = [
        (key, value)
        for key, value in metadata.items()
        if _is_name(key)
        and len(str(value)) <= MAX_METADATA_LENGTH
        and str(value) not in {"nan", "inf", "-inf"}
    ]
    # Numbers and flags first, since those are what outcomes are mapped from.
    return dict(sorted(short, key=lambda entry: (isinstance(entry[1], str), entry[0]))[:MAX_METADATA])


def _problems(item: Item) -> Iterator[str]:
    times: list[datetime | None]
    if isinstance(item, Fragment):
        ids = [item.trace, item.id, item.parent, item.conversation]
        names = [item.step, item.model, item.requested_model]
        turns, usages, times = item.input + item.output, [item.usage], [item.started_at, item.ended_at]
    else:
        calls, turns = item.calls or [], item.turns or []
        ids, usages = [item.id], [call.usage for call in calls]
        names = [name for each in (*calls, *(item.snapshots or ())) for name in (each.step, each.model)]
        names += [*item.outcomes, item.ending]
        times = [item.started_at, item.last_at, *(call.at for call in calls)]
        if len(item.outcomes) > MAX_OUTCOMES:
            yield f"it has more than {MAX_OUTCOMES} outcomes"
        if any(isinstance(value, str) and not AMOUNT.fullmatch(value) for value in item.outcomes.values()):
            yield "an outcome's amount is not a number of dollars"

    if not all(
        each is None or (each.strip() and len(each) <= MAX_ID_LENGTH and "\x00" not in each) for each in ids
    ):
        yield f"an id must have 1 to {MAX_ID_LENGTH} characters, and no NUL"
    if not all(name is None or _is_name(name) for name in {*names, *(turn.step for turn in turns)}):
        yield f"the name of a model, a step or an outcome must have 1 to {MAX_NAME_LENGTH} printable characters"
    yield from turn_problems(turns)
    if len(usages) > MAX_TURNS:
        yield f"it has more than {MAX_TURNS:,} messages"
    if not all(usage is None or usage.is_possible for usage in usages):
        yield "its token counts are impossible"
    if not all(time is None or (time.tzinfo and EARLIEST <= time < LATEST) for time in times):
        yield "a time has no zone, or is before the year 2000"
    if item.cost is not None and not (
        item.cost.is_finite() and 0 <= item.cost < MAX_DOLLARS and item.cost == round(item.cost, 12)
    ):
        yield "its cost is not an amount in dollars with at most 12 decimals"
    if len(msgspec.json.encode(item)) > MAX_ITEM_BYTES:
        yield f"it is larger than {MAX_ITEM_BYTES >> 20} MiB"


def turn_problems(turns: Sequence[Turn]) -> Iterator[str]:
    for turn in turns:
        if turn.tool_calls or turn.tool_call_id:
            names = [turn.tool_call_id or "", *(call.id + call.name for call in turn.tool_calls)]
            if "\x00" in "".join(names):
                yield "a tool call has NUL in its name or its id"
    if len(turns) > MAX_TURNS:
        yield f"it has more than {MAX_TURNS:,} messages"


def _is_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()
