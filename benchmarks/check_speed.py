"""How much longer a check takes than its model calls alone would, at the provider's concurrency."""

import json
import statistics
import tempfile
import time

from support.product import Workspace, case, up
from support.provider import Provider, after, host_providers

TESTS = 50
MODEL_SECONDS = 1
CONCURRENCY = 100
RUNS = 5
TARGET = 1.5


def ratio_of_one_check(team: Workspace, provider: Provider, candidate: str) -> float:
    provider.calls.clear()
    started = time.perf_counter()
    done = team.command("check", "--agent", "Desk", "--model", candidate, "--json")
    seconds = time.perf_counter() - started
    if json.loads(done.stdout).get("verdict") != "pass" or provider.most_open_calls > CONCURRENCY:
        raise SystemExit(
            f"The check went wrong, with {provider.most_open_calls} calls at once: {done.stderr}"
        )
    calls = sum(map(len, provider.calls.values()))
    floor = calls * MODEL_SECONDS / CONCURRENCY
    print(f"{calls} calls: {seconds:.2f} s against {floor:.2f} s, ratio {seconds / floor:.2f}")
    return seconds / floor


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, host_providers() as host, up(folder) as duet:
        team, provider = duet.operator, host.new_provider()
        script = after(MODEL_SECONDS, "Yes.")
        live, candidate = (team.add_model(provider, script, concurrency=CONCURRENCY) for _ in range(2))
        team.apply(live, [case(f"Test {number}", ["Hello", "Is it ready?"]) for number in range(TESTS)])
        ratios = [ratio_of_one_check(team, provider, candidate) for _ in range(RUNS)]
    print(f"Median ratio {statistics.median(ratios):.2f}, worst {max(ratios):.2f}. The target is {TARGET}.")


if __name__ == "__main__":
    main()
