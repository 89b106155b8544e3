"""How often a fix proof says proven, on simulated replays and the product's own rule. It is seeded."""

from itertools import product
from random import Random

from duet_machines.core.checks.verdict import Tally
from duet_machines.core.fixes.rule import TARGET_REPLAYS, Results, Step

SEED = 7
PROOFS = 2000
STEADY, FLAKY = [0.95] * 10, [0.25, 0.5, 0.75, 1, 1] * 2

# Pass rates unpatched and under every patch: the target's, and then ten other tests'.
ROWS = {
    "does nothing, to a target at 20%": ([0.2, *STEADY], [0.2, *STEADY]),
    "does nothing, to a target at 50%": ([0.5, *STEADY], [0.5, *STEADY]),
    "takes its target from 0 to 95%": ([0, *STEADY], [0.95, *STEADY]),
    "takes its target from 40% to 95%": ([0.4, *STEADY], [0.95, *STEADY]),
    "takes it from 0 to 95%, among flaky tests": ([0, *FLAKY], [0.95, *FLAKY]),
    "mends it, and takes another test from 95% to 0": ([0, *STEADY], [0.95, 0, *STEADY[1:]]),
    "mends it, and takes another test from 95% to 50%": ([0, *STEADY], [0.95, 0.5, *STEADY[1:]]),
    "mends it, and takes another test from 95% to 80%": ([0, *STEADY], [0.95, 0.8, *STEADY[1:]]),
}


def is_proven(random: Random, unpatched: list[float], patched: list[float]) -> bool:
    uids = [str(number) for number in range(len(unpatched))]
    sides: list[dict[str, Tally]] = [{}]

    def replay(side: int, uid: str, times: int) -> None:
        rate, so_far = (patched if side else unpatched)[int(uid)], sides[side].get(uid, Tally())
        passed = sum(random.random() < rate for _ in range(times))
        sides[side][uid] = Tally(passed=so_far.passed + passed, failed=so_far.failed + times - passed)

    replay(0, uids[0], TARGET_REPLAYS)
    results = Results(uids[:1], uids[1:], sides)
    while (step := results.step) in (Step.PATCH, Step.REPLAY_THE_REST):
        if step is Step.PATCH:
            sides.append({})
            replay(len(sides) - 1, uids[0], TARGET_REPLAYS)
        else:
            for wanted, tests in results.wanted.items():
                for side, uid in product(wanted.sides, tests):
                    replay(side, uid, len(wanted.repeats))
    return step is Step.PROVEN


if __name__ == "__main__":
    print("| Every patch | Proven |")
    for name, rates in ROWS.items():
        random = Random(f"{SEED} {name}")
        print(
            f"| {name} | {sum(is_proven(random, *rates) for _ in range(PROOFS)) / PROOFS:.1%} |", flush=True
        )
