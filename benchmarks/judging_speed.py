"""How many model calls judging keeps in flight, and how much its backlog delays a check.

The backlog belongs to the agent that is checked. The server, its database and the models share this machine's cores.
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from traffic_speed import ten_turns, timed_import, write_lines

from support.product import Enum, Up, Workspace, case, eventually, up
from support.provider import Call, Provider, after, host_providers
from support.traffic import Traffic

AGENT = "Desk"
BACKLOG = 100_000
# More than can be judged during a run, so that the whole backlog still waits when the last check ends.
SPARE = 15_000
CONCURRENCY = 100
JUDGE_SECONDS = (0.8, 1.2)
WARM_UP_SECONDS, STEADY_SECONDS = 5, 20
TESTS = [case(f"Test {number}", ["Hello", "Is it ready?"]) for number in range(50)]
MODEL_SECONDS = 1
RUNS = 3
TARGET_DELAY_SECONDS = 5
ISSUE_SHARE = 0.1
ISSUE = {
    "turn": 2,
    "quote": "for $120.50",
    "explanation": "No tool gave that price.",
    "expected": "The agent looks the price up.",
    "finding": "Makes a price up",
}


class TimedJudge:
    """Its calls differ in length, since equal ones would start and end in waves."""

    def __init__(self) -> None:
        self.spans: list[tuple[float, float]] = []
        self.open_ports: set[int] = set()
        self._chance = random.Random(1)

    async def __call__(self, call: Call) -> str:
        port = call.request.get_extra_info("peername")[1]
        self.open_ports.add(port)
        await asyncio.sleep(self._chance.uniform(*JUDGE_SECONDS))
        self.open_ports.discard(port)
        self.spans.append((call.at, time.monotonic()))
        issues = [ISSUE] if self._chance.random() < ISSUE_SHARE else []
        return json.dumps({"intent": "Change a booking", "issues": issues})

    def in_flight(self, start: float, end: float) -> tuple[float, int]:
        """The time-weighted mean, and the peak."""
        within = [(max(a, start), min(b, end)) for a, b in self.spans if a < end and b > start]
        now = peak = 0
        for _, step in sorted([(a, 1) for a, _ in within] + [(b, -1) for _, b in within]):
            now += step
            peak = max(peak, now)
        return sum(b - a for a, b in within) / (end - start), peak


@dataclass(frozen=True)
class Models:
    where: str
    provider: Provider
    live: str
    candidate: str


@dataclass(frozen=True)
class Timing:
    first_replay: float
    end: float


def add_models(duet: Up, where: str, provider: Provider) -> Models:
    script = after(MODEL_SECONDS, "Yes.")
    live, candidate = (duet.operator.add_model(provider, script, concurrency=CONCURRENCY) for _ in range(2))
    return Models(where, provider, live, candidate)


def time_check(team: Workspace, models: Models) -> Timing:
    models.provider.calls.clear()
    started = time.monotonic()
    done = team.command("check", "--agent", AGENT, "--model", models.candidate, "--json")
    ended = time.monotonic()
    if done.returncode or models.provider.most_open_calls > CONCURRENCY:
        raise SystemExit(
            f"The check went wrong, with {models.provider.most_open_calls} calls at once: {done.stderr}"
        )
    first = min(models.provider.calls[name][0].at for name in (models.live, models.candidate))
    return Timing(first - started, ended - started)


def time_checks(team: Workspace, models: Models) -> list[Timing]:
    team.apply(models.live, TESTS, name=AGENT, external=True)
    return [time_check(team, models) for _ in range(RUNS)]


def judging(team: Workspace) -> dict[str, int]:
    status = team.ask(f'{{ judging(agent: "{AGENT}") {{ judged waiting noVerdict explanation }} }}')
    if status["noVerdict"] or status["explanation"]:
        raise SystemExit(f"Judging went wrong: {status}")
    return status


def processes_calling_from(duet: Up, ports: set[int]) -> set[int]:
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    sockets = {f"socket:[{row[9]}]" for row in rows if int(row[1].partition(":")[2], 16) in ports}
    owners = set()
    for pid in duet.children("duet_machines"):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if str(descriptor.readlink()) in sockets:
                    owners.add(pid)
    return owners


def measure_in_flight(duet: Up, team: Workspace, judge: TimedJudge) -> None:
    eventually(lambda: judge.spans)
    time.sleep(WARM_UP_SECONDS)
    callers: set[int] = set()
    before, start = judging(team)["judged"], time.monotonic()
    while time.monotonic() - start < STEADY_SECONDS:
        callers |= processes_calling_from(duet, judge.open_ports.copy())
        time.sleep(2)
    judged, end = judging(team)["judged"] - before, time.monotonic()
    if len(callers) != 1 or not callers <= set(duet.children("jobs.worker")):
        raise SystemExit(f"The judge was called by the processes {sorted(callers)}, and not by one worker.")
    # A call is recorded when it ends.
    time.sleep(2 * max(JUDGE_SECONDS))
    mean, peak = judge.in_flight(start, end)
    print(
        f"Judging on one worker process, over {end - start:.0f} s: {mean:.1f} calls in flight on average and {peak} "
        f"at the peak, target {CONCURRENCY}. {judged / (end - start):.1f} conversations a second."
    )


def measure_delay(
    team: Workspace, judge: TimedJudge, models: Models, alone: list[Timing], backlog: int
) -> None:
    start = time.monotonic()
    behind = time_checks(team, models)
    in_flight, _ = judge.in_flight(start, time.monotonic())
    waiting = judging(team)["waiting"]
    if waiting < backlog or not in_flight:
        raise SystemExit(f"That was no test: {waiting:,} were waiting, with {in_flight:.0f} calls in flight.")
    print(
        f"A check {models.where}, with {waiting:,} still waiting and {in_flight:.0f} of the judge's calls in flight:"
    )
    for name, field in (("Its first replay starts", "first_replay"), ("It ends", "end")):
        usual = statistics.median(getattr(timing, field) for timing in alone)
        delays = [getattr(timing, field) - usual for timing in behind]
        print(
            f"  {name} after {usual:.2f} s with no backlog. Delay: median {statistics.median(delays):.2f} s, "
            f"worst {max(delays):.2f} s, target {TARGET_DELAY_SECONDS}."
        )


def main(backlog: int) -> None:
    with tempfile.TemporaryDirectory() as name, host_providers() as host, up(Path(name) / "data") as duet:
        team, judge, judges_provider = duet.new_workspace(), TimedJudge(), host.new_provider()
        traffic = Traffic(team, AGENT)
        duet.operator.mutate("setPlan", workspace=team.uid, judged={"conversations": None})
        judge_model = duet.operator.add_model(judges_provider, judge, "1,1,10", concurrency=CONCURRENCY)
        duet.operator.mutate("setModelRole", role=Enum("JUDGE"), model=judge_model)
        arrangements = [
            add_models(duet, "on the judge's provider", judges_provider),
            add_models(duet, "on another provider", host.new_provider()),
        ]
        alone = [time_checks(team, models) for models in arrangements]

        size, path = backlog + SPARE, Path(name) / "log.jsonl"
        write_lines(path, (ten_turns(number) | {"ended": True} for number in range(size)))
        timed_import(traffic, path, size)
        started = time.monotonic()
        team.json("judging", "history", "--agent", AGENT, "--yes")
        print(f"Queued {size:,} conversations in {time.monotonic() - started:.1f} s.")

        measure_in_flight(duet, team, judge)
        for models, timings in zip(arrangements, alone, strict=True):
            measure_delay(team, judge, models, timings, backlog)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=BACKLOG, help="the fewest that wait (%(default)s)")
    main(parser.parse_args().backlog)
