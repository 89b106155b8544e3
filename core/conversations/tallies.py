"""Hourly totals, changed by the transaction that changes a conversation, so that spend never scans conversations."""

import hashlib
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import delete, tuple_
from sqlalchemy.dialects.postgresql import insert

from ..chat.pricing import EXACT
from ..kit.clock import hour_of
from ..kit.database import Session
from .state import Facts
from .tables import ConversationTally, OfAgent, SnapshotPart, TokenTally
from .values import ModelCall

# Calls on one side of every long-context threshold pay one rate, so their tokens can be added before pricing.
# These are part of the storage format. A test holds them to the thresholds of all published prices.
BANDS = (
    0,
    32_000,
    64_000,
    100_000,
    128_000,
    199_999,
    200_000,
    256_000,
    272_000,
    400_000,
    512_000,
    524_288,
    1_000_000,
)
TOKEN_COLUMNS = (
    "calls",
    "calls_without_usage",
    "calls_without_caching",
    "input",
    "output",
    "cached",
    "cache_write",
    "cache_write_1h",
)


def band_of(call: ModelCall) -> int:
    return BANDS[max(0, bisect_left(BANDS, call.usage.input) - 1)] if call.usage and not call.summed else 0


class Changes:
    """What a batch adds to the tallies and takes from them."""

    def __init__(self) -> None:
        self._tokens: defaultdict[tuple[datetime, str, str, int], list[int]] = defaultdict(
            lambda: [0] * len(TOKEN_COLUMNS)
        )
        self._conversations: defaultdict[tuple[datetime, tuple[str, ...]], list[Any]] = defaultdict(
            lambda: [0, 0, Decimal(0)]
        )
        self._parts = Counter[str]()

    def count(self, facts: Facts, started_at: datetime, sign: int) -> None:
        first_hour = hour_of(started_at)
        self._count_calls(facts, facts.calls, first_hour, sign)
        self._count_conversation(facts, first_hour, sign)
        for digest in facts.parts:
            self._parts[digest] += sign

    def replace(self, old: Facts, old_start: datetime, new: Facts, new_start: datetime) -> None:
        """Most changes only add calls, and then the earlier ones need not be taken out and put back."""
        kept = len(old.calls)
        if old_start != new_start or old.snapshots != new.snapshots or old.calls != new.calls[:kept]:
            self.count(old, old_start, -1)
            self.count(new, new_start, +1)
            return
        first_hour = hour_of(new_start)
        self._count_calls(new, new.calls[kept:], first_hour, +1)
        self._count_conversation(old, first_hour, -1)
        self._count_conversation(new, first_hour, +1)

    def _count_calls(self, facts: Facts, calls: Sequence[ModelCall], first_hour: datetime, sign: int) -> None:
        for call in calls:
            model, usage = facts.model_of(call) or "", call.usage
            sums = self._tokens[hour_of(call.at) if call.at else first_hour, call.step, model, band_of(call)]
            sums[0] += sign
            if usage is None:
                sums[1] += sign
                continue
            counts = (
                not usage.caching_reported,
                usage.input,
                usage.output,
                usage.cached,
                usage.cache_write,
                usage.cache_write_1h,
            )
            for index, number in enumerate(counts, 2):
                sums[index] += sign * number

    def _count_conversation(self, facts: Facts, first_hour: datetime, sign: int) -> None:
        if facts.has_begun:
            models = {
                (call.model or facts.model_of(call) or "") if call.usage else None for call in facts.calls
            }
            tally = self._conversations[first_hour, () if None in models else tuple(sorted(map(str, models)))]
            tally[0] += sign
            if facts.cost is not None:
                tally[1] += sign
                tally[2] = EXACT.fma(facts.cost, sign, tally[2])

    async def store(self, session: Session, agent_uid: str, parts: Mapping[str, str]) -> None:
        tokens = [
            {
                "hour": hour,
                "step": step,
                "model": model,
                "band": band,
                **dict(zip(TOKEN_COLUMNS, sums, strict=True)),
            }
            for (hour, step, model, band), sums in self._tokens.items()
            if any(sums)
        ]
        await _add(session, TokenTally, agent_uid, tokens, TOKEN_COLUMNS)
        columns = ("conversations", "reporting", "reported_cost")
        conversations = [
            {
                "hour": hour,
                "models": list(models),
                "models_digest": _digest(models),
                **dict(zip(columns, sums, strict=True)),
            }
            for (hour, models), sums in self._conversations.items()
            if any(sums)
        ]
        await _add(session, ConversationTally, agent_uid, conversations, columns)
        uses = [
            {"digest": each, "content": parts.get(each, ""), "uses": n}
            for each, n in self._parts.items()
            if n
        ]
        await _add(session, SnapshotPart, agent_uid, uses, ("uses",))


async def _add(
    session: Session, table: type[OfAgent], agent_uid: str, rows: list[dict[str, Any]], sums: tuple[str, ...]
) -> None:
    """A row is deleted when the first of `sums` comes down to nothing."""
    if not rows:
        return
    rows = [row | {"agent_uid": agent_uid} for row in rows]
    key = list(table.__table__.primary_key)
    new = insert(table.__table__)  # type: ignore[arg-type]
    added = {name: getattr(table, name) + new.excluded[name] for name in sums}
    await session.execute(new.on_conflict_do_update(index_elements=key, set_=added), rows)
    lowered = [tuple(row[column.name] for column in key) for row in rows if row[sums[0]] < 0]
    for start in range(0, len(lowered), 500):
        emptied = tuple_(*key).in_(lowered[start : start + 500])
        await session.execute(delete(table).where(emptied, getattr(table, sums[0]) == 0))


def _digest(models: tuple[str, ...]) -> str:
    return hashlib.sha256(repr(models).encode()).hexdigest()[:16]
