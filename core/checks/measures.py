"""What a run's replays measured: tallies, cost and time to the first reply."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil

from ..chat.pricing import total
from ..replays.tables import REACHED, Replay, ReplayStatus, Side
from .verdict import Tally

MEASURED = (*REACHED, ReplayStatus.NOT_REACHED)


@dataclass(frozen=True)
class Measures:
    side: Side
    tally: Tally
    conversations: int
    """How many replays the cost and latency rest on."""
    cost: Decimal | None
    median_first_reply_ms: int | None
    p95_first_reply_ms: int | None

    @property
    def cost_per_conversation(self) -> Decimal | None:
        return None if self.cost is None else self.cost / self.conversations


def tally(replays: Iterable[Replay]) -> Tally:
    counts = Counter(replay.status for replay in replays)
    return Tally(
        passed=counts[ReplayStatus.PASSED],
        failed=counts[ReplayStatus.FAILED],
        not_reached=counts[ReplayStatus.NOT_REACHED],
        broke=counts[ReplayStatus.BROKE],
    )


def by_test(replays: Iterable[Replay], sides: Sequence[Side]) -> dict[str, list[list[Replay]]]:
    """For each test's uid, its replays on each side in turn."""
    positions = {side.uid: position for position, side in enumerate(sides)}
    grouped: defaultdict[str, list[list[Replay]]] = defaultdict(lambda: [[] for _ in sides])
    for replay in replays:
        grouped[replay.test_uid][positions[replay.side_uid]].append(replay)
    return dict(grouped)


def measure(replays: Sequence[Replay], sides: Sequence[Side]) -> list[Measures]:
    """A replay is measured only if its counterparts on the other sides were played out too.

    Otherwise a side whose long tests broke would look cheap.
    """
    unmatched = {(replay.test_uid, replay.repeat) for replay in replays if replay.status not in MEASURED}
    measures = []
    for side in sides:
        own = [replay for replay in replays if replay.side_uid == side.uid]
        matched = [replay for replay in own if (replay.test_uid, replay.repeat) not in unmatched]
        waits = sorted(wait for replay in matched for wait in replay.first_reply_ms or ())
        cost = total(replay.cost for replay in matched) if matched else None
        measures.append(Measures(side, tally(own), len(matched), cost, _rank(waits, 50), _rank(waits, 95)))
    return measures


def cost_ratio(live: Measures, candidate: Measures) -> Decimal | None:
    return candidate.cost / live.cost if live.cost and candidate.cost is not None else None


def _rank(ordered: Sequence[int], percentile: int) -> int | None:
    """The nearest-rank percentile, which is always a value that was seen."""
    return ordered[ceil(len(ordered) * percentile / 100) - 1] if ordered else None
