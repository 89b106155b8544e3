"""How often a fix proof says proven, on simulated replays and the product's own rule. It is seeded."""

from random import Random

from duet_machines.core.checks.verdict import Tally
from duet_machines.core.fixes.rule import OTHER_REPLAYS, TARGET_REPLAYS, Results, Step

SEED = 7
PROOFS = 5000
OTHERS = [f"other {number}" for number in range(10)]

# The pass rates of the target and of one other test, unpatched and under every patch. Nine more stay at 95%.
ROWS = {
    "does nothing, to a target at 20%": ((0.2, 0.95), (0.2, 0.95)),
    "does nothing, to a target at 50%": ((0.5, 0.95), (0.5, 0.95)),
    "takes its target from 0 to 95%": ((0, 0.95), (0.95, 0.95)),
    "takes its target from 40% to 95%": ((0.4, 0.95), (0.95, 0.95)),
    "mends its target, and takes another test from 100% to 0": ((0, 1), (0.95, 0)),
    "mends its target, and takes another test from 95% to 0": ((0, 0.95), (0.95, 0)),
    "mends its target, and takes another test from 95% to 50%": ((0, 0.95), (0.95, 0.5)),
}


def is_proven(random: Random, unpatched: tuple[float, float], patched: tuple[float, float]) -> bool:
    def replay(rates: tuple[float, float], uids: list[str], times: int) -> dict[str, Tally]:
        own = dict(zip(("target", OTHERS[0]), rates, strict=True))
        passes = {uid: sum(random.random() < own.get(uid, 0.95) for _ in range(times)) for uid in uids}
        return {uid: Tally(passed=passed, failed=times - passed) for uid, passed in passes.items()}

    sides = [replay(unpatched, ["target"], TARGET_REPLAYS)]
    results = Results(["target"], OTHERS, sides)
    while (step := results.step) in (Step.PATCH, Step.REPLAY_THE_REST):
        if step is Step.PATCH:
            sides.append(replay(patched, results.targets, TARGET_REPLAYS))
        else:
            sides[0] = replay(unpatched, results.rest, OTHER_REPLAYS) | sides[0]
            sides[-1] |= replay(patched, results.rest, OTHER_REPLAYS)
    return step is Step.PROVEN


if __name__ == "__main__":
    print("| Every patch | Proven |")
    for name, rates in ROWS.items():
        random = Random(f"{SEED} {name}")
        print(
            f"| {name} | {sum(is_proven(random, *rates) for _ in range(PROOFS)) / PROOFS:.1%} |", flush=True
        )
