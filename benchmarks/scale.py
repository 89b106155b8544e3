"""Whether time and memory grow faster than the data, from 100,000 conversations to 1,000,000.

Each part is run at both sizes, on a new server each time. Memory is the highest peak of any of Duet's own processes.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import console_speed
import gates_speed
import savings_speed
import traffic_speed
import uvloop

from support.product import Up, up
from support.traffic import Traffic

READS = 15

Figures = dict[str, float]


@contextmanager
def peak(figures: Figures, name: str, duet: Up) -> Iterator[None]:
    pids = duet.children("duet_machines.")
    for pid in pids:
        # This sets the kernel's high-water mark back to the present size.
        Path(f"/proc/{pid}/clear_refs").write_text("5")
    yield
    figures[f"{name}, MB"] = max(map(traffic_speed.peak_megabytes, pids))


def read(figures: Figures, name: str, duet: Up, work: Callable[[], object]) -> None:
    with peak(figures, name, duet):
        figures[f"{name}, ms"] = 1000 * statistics.median(gates_speed.timed(work) for _ in range(READS))


def with_a_question(number: int) -> dict[str, Any]:
    conversation = savings_speed.conversation(number)
    question = {"role": "user", "content": f"{traffic_speed.sentence(15)} I am user{number}@corp.test."}
    return conversation | {"messages": [question, *conversation["messages"]]}


def traffic(size: int) -> Figures:
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as name, up(Path(name) / "data") as duet:
        agent = Traffic(duet.operator)
        savings_speed.declare_outcomes(agent)
        traffic_speed.write_lines(path := Path(name) / "log.jsonl", map(with_a_question, range(size)))
        with peak(figures, "Import", duet):
            figures["Import, s"], figures["Import's command, MB"] = traffic_speed.timed_import(
                agent, path, size
            )
            savings_speed.wait_until_added_up(agent, size)
        read(figures, "Spend", duet, lambda: agent.spend(days=90))
        read(figures, "Savings", duet, lambda: savings_speed.savings_of(agent))
    return figures


def gates(size: int) -> Figures:
    figures: Figures = {}
    with gates_speed.in_a_trial() as (duet, trial, settings):
        started = time.perf_counter()
        with peak(figures, "Counting a split", duet):
            uvloop.run(gates_speed.fill_window(trial, settings, size, turns=1))
            gates_speed.wait_until_counted(trial, size, turns=1)
        figures["Counting a split, s"] = time.perf_counter() - started
        read(figures, "Gates", duet, trial.status)
    return figures


def console(size: int) -> Figures:
    figures: Figures = {}
    with console_speed.large_demo(size) as (duet, visitor, agent), peak(figures, "The console", duet):
        pages = {
            kind: statistics.median(times) for kind, times in console_speed.time_pages(visitor.page, agent)
        }
        if visitor.faults:
            raise SystemExit(f"The console failed: {visitor.faults}")
    figures["The console's median page, ms"] = statistics.median(pages.values())
    figures["The console's slowest page, ms"] = max(pages.values())
    return figures | {f"{kind}, ms": milliseconds for kind, milliseconds in pages.items()}


def main() -> int:
    parts = {part.__name__: part for part in (traffic, gates, console)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    most, growths = given.sizes[1] / given.sizes[0], []
    for part in given.parts:
        small, large = map(parts[part], given.sizes)
        for name in (name for name in small if name in large):
            growths.append(large[name] / small[name])
            print(f"{small[name]:9,.0f} {large[name]:9,.0f} {growths[-1]:6.1f} times  {name}", flush=True)
    print(f"The data grew {most:g} times, and no figure more than {max(growths):.1f} times.")
    return 0 if max(growths) <= most else 1


if __name__ == "__main__":
    sys.exit(main())
