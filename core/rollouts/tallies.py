"""What is kept of a rollout's window, so that its gates can be read without going through its requests.

These shapes are stored. There is no I/O here.
"""

from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from typing import Any

import msgspec

from ..stats.sums import Clustered, Moments, Timings, bucket_of
from .tables import Arm, RequestOutcome

UNITS_A_DOLLAR = 10**12
# A client that left after this long a silence was kept waiting, and its wait is a latency.
GAVE_UP_MS = 1_000
# The call had hung, which is an error, if the silence was also this long, and this many times an answer's mean time.
HUNG_MS = 2_000
HUNG_TIMES_THE_MEAN = 3

Call = Mapping[str, Any]
"""A request's row, or a shadow call's."""


class Part(msgspec.Struct, array_like=True):
    """One arm's requests in one conversation."""

    requests: int = 0
    errors: int = 0
    cost: int | None = 0
    latencies: dict[int, int] = {}
    first_tokens: dict[int, int] = {}

    def add(self, call: Call, hung_after_ms: float) -> None:
        outcome, first_token, silent = call["outcome"], call.get("first_token_ms"), call.get("silent_ms", 0)
        failed = (
            outcome is RequestOutcome.FAILED
            or call.get("failover_cause") is not None
            or silent >= hung_after_ms
        )
        if failed or outcome is RequestOutcome.ANSWERED:
            self.requests += 1
            self.errors += failed
        if outcome in (RequestOutcome.ANSWERED, RequestOutcome.FAILED) or silent >= GAVE_UP_MS:
            # Without a stream, the first token comes with the whole answer.
            for counts, time in (
                (self.latencies, call["latency_ms"]),
                (self.first_tokens, first_token or call["latency_ms"]),
            ):
                bucket = bucket_of(time)
                counts[bucket] = counts.get(bucket, 0) + 1

        # A call that was refused before it said anything is not billed. Any other without usage has an unknown cost.
        cost = (
            Decimal(0)
            if call["cost"] is None and outcome is RequestOutcome.FAILED and first_token is None
            else call["cost"]
        )
        if cost is None or self.cost is None:
            self.cost = None
        else:
            self.cost += round((cost + (call.get("failover_cost") or 0)) * UNITS_A_DOLLAR)


Parts = dict[Arm, Part]


class ArmRequests(msgspec.Struct):
    errors: Clustered = msgspec.field(default_factory=Clustered)
    latency: Timings = msgspec.field(default_factory=Timings)
    first_token: Timings = msgspec.field(default_factory=Timings)
    conversations: int = 0
    earlier: int = 0
    """Of those, the ones that began before the window."""
    unfinished: int = 0
    """Requests that a client or a restart cut short, and shadow calls that were skipped."""
    paired_cost: Moments = msgspec.field(default_factory=Moments)
    """In shadow."""


class RequestSums(msgspec.Struct):
    arms: dict[Arm, ArmRequests] = msgspec.field(default_factory=lambda: {arm: ArmRequests() for arm in Arm})
    cost_differences: Moments = msgspec.field(default_factory=Moments)
    """In shadow, where every conversation has a cost on both."""
    answered_ms: Moments = msgspec.field(default_factory=Moments)
    numbered: int = 0
    lost: int = 0

    @property
    def hung_after_ms(self) -> float:
        return max(HUNG_MS, HUNG_TIMES_THE_MEAN * self.answered_ms.total / max(1, self.answered_ms.count))

    def add(self, parts: Parts, sign: int, *, paired: bool) -> None:
        for arm, part in parts.items():
            sums = self.arms[arm]
            sums.errors.add(part.requests, part.errors, sign)
            sums.latency.add(part.latencies, sign)
            sums.first_token.add(part.first_tokens, sign)
        costs = {arm: part.cost for arm, part in parts.items() if part.cost is not None}
        if paired and len(costs) == len(Arm):
            self.cost_differences.add(costs[Arm.CANDIDATE] - costs[Arm.INCUMBENT], sign)
            for arm, cost in costs.items():
                self.arms[arm].paired_cost.add(cost, sign)


class Mark(StrEnum):
    """Something that is true of a conversation in split."""

    MIXED = "mixed"
    ENDED = "ended"
    NO_TEXT = "no_text"
    GRADED = "graded"
    FAILED = "failed"
    NO_VERDICT = "no_verdict"
    UNGRADED = "ungraded"
    CRITICAL_RULED = "critical_ruled"
    CRITICAL_FAILED = "critical_failed"
    CRITICAL_NO_VERDICT = "critical_no_verdict"
    CRITICAL_UNRULED = "critical_unruled"
    REPORTED = "reported"
    REACHED = "reached"


class Counted(msgspec.Struct, array_like=True):
    """What one conversation adds to `ConversationSums`."""

    marks: list[Mark] = []
    cost: int | None = None


class ArmConversations(msgspec.Struct):
    marks: dict[Mark, int] = {}
    cost: Moments = msgspec.field(default_factory=Moments)

    def __getitem__(self, mark: Mark) -> int:
        return self.marks.get(mark, 0)

    def add(self, counted: Counted, sign: int) -> None:
        for mark in counted.marks:
            self.marks[mark] = self[mark] + sign
        if counted.cost is not None:
            self.cost.add(counted.cost, sign)


class ConversationSums(msgspec.Struct):
    arms: dict[Arm, ArmConversations] = msgspec.field(
        default_factory=lambda: {arm: ArmConversations() for arm in Arm}
    )
    basis: str = ""
    """A digest of the graders, outcome and idle time that conversations are counted by."""
    recount_after: str | None = None
    """While all are being counted again on a new basis, the id of the last that has been."""
    conversations_seen: int = 0
    rulings_seen: int = 0
    """The last changes to those that have been taken in."""


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


parts_of = msgspec.json.Decoder(Parts).decode
counted_of = msgspec.json.Decoder(Counted).decode
request_sums_of = msgspec.json.Decoder(RequestSums).decode
conversation_sums_of = msgspec.json.Decoder(ConversationSums).decode
