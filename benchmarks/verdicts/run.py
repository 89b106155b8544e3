"""Seeded simulations of the decisive check, on the product's own rule with its default margin and budget.

It exits 1 if a row misses its target.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from random import Random
from statistics import median

from duet_machines.core.checks.budgets import Terms
from duet_machines.core.checks.decisive import Evidence
from duet_machines.core.checks.verdict import FIRST_REPLAYS, MOST_REPLAYS, Pair, Tally, Verdict, decide

SEED = 20261226
PASSED, FAILED = Tally(passed=1), Tally(failed=1)
NOT_REACHED, BROKE = Tally(not_reached=1), Tally(broke=1)

# GPT-4o on tau-bench's 50 airline tasks: so many passed 0, 1, 2, 3 and 4 of 4 trials.
TAU = [passes / 4 for passes, tasks in enumerate((14, 12, 10, 4, 10)) for _ in range(tasks)]
STEADY = [0.95] * 20


@dataclass(frozen=True)
class Row:
    name: str
    live: Sequence[float]
    candidate: Sequence[float]
    least_pass: float = 0
    most_pass: float = 1
    least_regressed: float = 0
    most_regressed: float = 1
    most_median: int | None = None
    live_otherwise: Tally = FAILED
    candidate_otherwise: Tally = FAILED
    """How a replay ends when it does not pass."""
    failures_last: bool = False


def equal(name: str, rates: Sequence[float], **targets: float) -> Row:
    return Row(f"{name}, the same", rates, rates, most_regressed=0.05, **targets)


def worse(name: str, live: Sequence[float], candidate: Sequence[float], **how: object) -> Row:
    assert abs((sum(live) - sum(candidate)) / len(live) - Terms().margin / 100) < 1e-9, name
    return Row(f"Worse by the margin: {name}", live, candidate, most_pass=0.05, **how)


ROWS = [
    equal("20 tests at 95%", STEADY, least_pass=0.95, most_median=560),
    equal("tau-bench's rates", TAU, least_pass=0.94, most_median=1500),
    equal("20 tests at 100%", [1] * 20),
    equal("100 tests at 90%", [0.9] * 100),
    equal("20 tests at 50%", [0.5] * 20),
    equal("1 test at 70%", [0.7]),
    worse("20 tests at 95%, evenly", STEADY, [0.9] * 20),
    worse("20 tests at 100%, evenly", [1] * 20, STEADY),
    worse("20 tests at 50%, evenly", [0.5] * 20, [0.45] * 20),
    worse("20 tests at 95%, in 4", STEADY, [0.7] * 4 + STEADY[4:]),
    worse("20 tests at 95%, in 2", STEADY, [0.45] * 2 + STEADY[2:]),
    worse("tau-bench's rates, in 10", TAU, [min(rate, 0.75) for rate in TAU]),
    worse("the failing replays slowest", STEADY, [0.9] * 20, failures_last=True),
    worse("the failing replays broken", STEADY, [0.9] * 20, candidate_otherwise=BROKE),
    worse("the same, live at 100%", [1] * 20, STEADY, candidate_otherwise=BROKE),
    Row("20 tests at 95%, then 80%", STEADY, [0.8] * 20, least_regressed=0.99, most_median=200),
    Row("1 test of 20 falls from 95% to 0", STEADY, [0, *STEADY[1:]], most_pass=0.01),
    Row("1 test of 100 falls from 95% to 0", STEADY * 5, [0, *(STEADY * 5)[1:]], most_pass=0.01),
    Row("1 test of 100 falls from 95% to 50%", STEADY * 5, [0.5, *(STEADY * 5)[1:]]),
    Row(
        "Neither side ever reaches the point",
        [0] * 20,
        [0] * 20,
        most_pass=0,
        live_otherwise=NOT_REACHED,
        candidate_otherwise=NOT_REACHED,
    ),
]


def replay_pair(random: Random, row: Row, test: int) -> Pair:
    return Pair(
        PASSED if random.random() < row.live[test] else row.live_otherwise,
        PASSED if random.random() < row.candidate[test] else row.candidate_otherwise,
    )


def decisive_check(random: Random, row: Row) -> tuple[Verdict, int]:
    tests, terms = len(row.live), Terms()
    evidence = Evidence.opening(map(str, range(tests)), terms.margin, terms.budget_for(tests))
    while evidence.ending is None:
        planned = evidence.next_round()
        pairs = [
            (uid, replay_pair(random, row, int(uid))) for _ in planned.repeats for uid in planned.test_uids
        ]
        if row.failures_last:
            pairs.sort(key=lambda each: each[1].candidate.failed)
        evidence.add_round(pairs)
    return evidence.ending.verdict, evidence.replays


def ordinary_check(random: Random, row: Row) -> tuple[Verdict, int]:
    def total(pairs: list[Pair]) -> Pair:
        def side(of: Callable[[Pair], Tally]) -> Tally:
            return Tally(**sum((Counter(vars(of(pair))) for pair in pairs), Counter()))

        return Pair(side(lambda pair: pair.live), side(lambda pair: pair.candidate))

    totals = []
    for test in range(len(row.live)):
        pairs = [replay_pair(random, row, test) for _ in range(MOST_REPLAYS)]
        first = total(pairs[:FIRST_REPLAYS])
        totals.append(total(pairs) if first.needs_more_replays else first)
    return decide(totals), sum(2 * each.live.played for each in totals)


def simulate(checks: int, row: Row) -> tuple[str, bool]:
    """The row's line of the table, and whether it meets its targets."""
    random = Random(f"{SEED} {row.name}")
    results = [decisive_check(random, row) for _ in range(checks)]
    verdicts, replays = Counter(verdict for verdict, _ in results), median(used for _, used in results)
    passed, regressed = verdicts[Verdict.PASS] / checks, verdicts[Verdict.REGRESSED] / checks
    ordinary = Counter(ordinary_check(random, row)[0] for _ in range(checks))
    is_met = (
        row.least_pass <= passed <= row.most_pass
        and row.least_regressed <= regressed <= row.most_regressed
        and replays <= (row.most_median or replays)
    )
    cells = [
        row.name,
        f"{passed:.1%}",
        f"{regressed:.1%}",
        f"{replays:,.0f}",
        f"{ordinary[Verdict.PASS] / checks:.0%} / {ordinary[Verdict.REGRESSED] / checks:.0%}",
    ]
    return f"| {' | '.join(cells)} |{'' if is_met else ' MISSED'}", is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=2500, help="how many a row")
    checks, met = parser.parse_args().checks, []
    print("| Live, candidate | Pass | Regressed | Median replays | Ordinary check: pass / regressed |")
    with ProcessPoolExecutor() as pool:
        for line, is_met in pool.map(partial(simulate, checks), ROWS):
            print(line, flush=True)
            met.append(is_met)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
