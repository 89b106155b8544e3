"""How often the outcome guard alerts, on simulated switches and the product's own looks and test. It is seeded."""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from duet_machines.core.agents.tables import Polarity
from duet_machines.core.stats.fisher import Proportion
from duet_machines.core.switches.looks import Looks, evidence_size, last_look, threshold
from duet_machines.core.switches.losses import RateChange

SWITCHES = 1000
BASELINE_DAYS = 30
CHANCES_A_DAY = 24
POLARITIES = (Polarity.GOOD, Polarity.BAD)

# Conversations a day, the guard's days, and the rates of the outcome and of issues: before, and then after.
ROWS = [
    (20, 14, (0.6, 0.1), (0.6, 0.1)),
    (500, 14, (0.6, 0.1), (0.6, 0.1)),
    (500, 14, (0.98, 0.01), (0.98, 0.01)),
    (500, 1, (0.6, 0.1), (0.6, 0.1)),
    (100, 90, (0.6, 0.1), (0.6, 0.1)),
    (20, 14, (0.6, 0.1), (0.45, 0.1)),
    (500, 14, (0.6, 0.1), (0.57, 0.1)),
    (500, 14, (0.6, 0.1), (0.6, 0.15)),
]
Rates = tuple[float, float]


def alerts(chance: np.random.Generator, a_day: int, days: int, before: Rates, after: Rates) -> bool:
    baseline = [
        Proportion(int(hits), a_day * BASELINE_DAYS)
        for hits in chance.binomial(a_day * BASELINE_DAYS, before)
    ]
    arrivals = chance.poisson(a_day / CHANCES_A_DAY, days * CHANCES_A_DAY)
    seen, hits = arrivals.cumsum(), [chance.binomial(arrivals, rate).cumsum() for rate in after]
    looks = Looks()
    for step in range(last_look(days) * CHANCES_A_DAY):
        at = min(step, len(seen) - 1)
        so_far = int(seen[at])
        if due := looks.next((step + 1) // CHANCES_A_DAY, evidence_size(baseline[0].trials, so_far)):
            looks = due
            for polarity, was, now in zip(POLARITIES, baseline, hits, strict=True):
                change = RateChange("", polarity, was, Proportion(int(now[at]), so_far))
                if so_far and change.is_a_loss_at(threshold(days)):
                    return True
    return False


def share_alerted(number: int) -> float:
    chance = np.random.default_rng(number)
    return sum(alerts(chance, *ROWS[number]) for _ in range(SWITCHES)) / SWITCHES


def main() -> int:
    is_met = True
    print("| Conversations a day | Days | The outcome's rate | Issues' rate | Alerted |")
    with ProcessPoolExecutor() as pool:
        for (a_day, days, before, after), share in zip(
            ROWS, pool.map(share_alerted, range(len(ROWS))), strict=True
        ):
            rates = (
                f"{a:.0%}" if a == b else f"{a:.0%} to {b:.0%}" for a, b in zip(before, after, strict=True)
            )
            print(f"| {a_day} | {days} | {' | '.join(rates)} | {share:.1%} |", flush=True)
            is_met &= before != after or share <= 0.05
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
