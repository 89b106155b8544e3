"""How well a judge model tells the failed runs of tau-bench's airline agent from the successful ones.

The product's own judge reads each conversation. A run is flagged if it names an issue, and failed if its `reward` is 0.
The reward is for the task's result alone, so some false alarms are real faults in a run that still succeeded.
"""

import argparse
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from itertools import zip_longest
from math import sqrt
from pathlib import Path
from typing import Any

from duet_machines.cli.duetmachines import PAGE_INFO
from duet_machines.core.stats.agreement import Confusion
from support.product import ROOT, Up, Workspace, up

SAMPLES = ROOT.parent / "shared" / "samples" / "conversations"
FILES = "tau-airline-*.json"
AGENT = "Airline"
SEED = 1
Z = statistics.NormalDist().inv_cdf(0.975)
JUDGED = f"""query($after: String) {{ conversations(agent: "{AGENT}", after: $after) {{
  nodes {{ id judgment {{ noVerdict parts }} issues {{ turn }} }} {PAGE_INFO} }} }}"""


@dataclass(frozen=True)
class Run:
    id: str
    messages: list[dict[str, Any]]
    failed: bool


def read_runs(folder: Path, limit: int | None) -> list[Run]:
    """Failed and successful runs take turns, so that any `limit` has as many of each as there are to give."""
    runs = [
        Run(f"task-{each['task_id']}-trial-{each['trial']}", each["traj"], each["reward"] == 0)
        for path in sorted(folder.glob(FILES))
        for each in json.loads(path.read_bytes())
    ]
    if not runs:
        raise SystemExit(f"{folder} has no {FILES}. Give a folder of tau-bench's airline trajectories.")
    random.Random(SEED).shuffle(runs)
    pairs = zip_longest((run for run in runs if run.failed), (run for run in runs if not run.failed))
    return [run for pair in pairs for run in pair if run][:limit]


def command(team: Workspace, *arguments: object, **variables: str) -> Any:
    done = team.command(*arguments, "--json", **variables)
    if done.returncode:
        raise SystemExit(done.stderr.strip())
    return json.loads(done.stdout)


def import_runs(team: Workspace, runs: list[Run], path: Path) -> None:
    # The messages alone, so that neither `reward` nor the right actions in `info` can reach the judge.
    path.write_text(json.dumps([{"id": run.id, "messages": run.messages, "ended": True} for run in runs]))
    imported = command(team, "import", "--agent", AGENT, "--create", path)
    if imported["conversations"] != len(runs):
        raise SystemExit(f"The import went wrong: {imported}")


def choose_judge(duet: Up, options: argparse.Namespace) -> None:
    given = [
        f"--{name.replace('_', '-')}={value}"
        for name in ("base_url", "api_key_env", "price", "concurrency", "timeout")
        if (value := getattr(options, name)) is not None
    ]
    key = {name: value for name, value in os.environ.items() if name == options.api_key_env}
    command(duet.operator, "models", "add", options.model, "--skip-tool-probe", *given, **key)
    command(duet.operator, "models", "roles", "--judge", options.model)


def judge_all(team: Workspace) -> Any:
    """Where judging stands when nothing waits, or when the judge has stopped answering."""
    status, shown = command(team, "judging", "history", "--agent", AGENT, "--yes"), 0
    while status["waiting"] and not status["hold"]:
        if status["waiting"] != shown:
            print(f"{(shown := status['waiting'])} to judge", file=sys.stderr, flush=True)
        time.sleep(1)
        status = team.ask(f'{{ judging(agent: "{AGENT}") {{ waiting cost hold explanation }} }}')
    return status


def share(count: int, of: int) -> str:
    """With Wilson's interval."""
    if not of:
        return "unknown"
    middle = (count + Z**2 / 2) / (of + Z**2)
    half = Z * sqrt(count * (of - count) / of + Z**2 / 4) / (of + Z**2)
    return (
        f"{count} of {of}, {count / of:.1%} (95% interval {max(0, middle - half):.1%} to {middle + half:.1%})"
    )


def decimal(value: Fraction | None) -> str:
    return "undefined" if value is None else f"{float(value):.2f}"


def print_scores(table: Confusion) -> None:
    failed, succeeded = table.both_fail + table.missed, table.both_pass + table.false_alarms
    print(f"{'':16}{'Has an issue':>14}{'Has none':>10}")
    print(f"{'Failed run':16}{table.both_fail:>14}{table.missed:>10}")
    print(f"{'Successful run':16}{table.false_alarms:>14}{table.both_pass:>10}\n")
    print(f"Agreement: {share(table.both_fail + table.both_pass, table.total)}")
    print(f"Cohen's kappa: {decimal(table.kappa)}")
    print(f"Failed runs caught: {share(table.both_fail, failed)}")
    print(f"False alarms: {share(table.false_alarms, succeeded)}")
    print(
        f"Always naming an issue would agree on {failed / table.total:.1%}, and never naming one on "
        f"{succeeded / table.total:.1%}. Neither has a kappa above 0."
    )
    print("The intervals take runs as independent. Those of one task are not, so they are somewhat narrow.\n")


def report(runs: list[Run], conversations: list[Any], status: Any, seconds: float) -> None:
    failed = {run.id: run.failed for run in runs}
    tried = [each for each in conversations if each["judgment"]]
    scored = [each for each in tried if not each["judgment"]["noVerdict"]]
    cells = Counter((failed[each["id"]], bool(each["issues"])) for each in scored)
    if scored:
        print_scores(
            Confusion(
                both_pass=cells[False, False],
                both_fail=cells[True, True],
                missed=cells[True, False],
                false_alarms=cells[False, True],
            )
        )
    print(f"No verdict, and so not scored: {len(runs) - len(scored)} of {len(runs)}")
    for reason, number in Counter(
        filter(None, (each["judgment"]["noVerdict"] for each in tried))
    ).most_common(3):
        print(f"  {number}: {reason}")
    print(f"Read in parts: {sum(each['judgment']['parts'] > 1 for each in scored)} of {len(scored)} scored")
    print(f"Cost: {'unknown' if status['cost'] is None else '$' + format(float(status['cost']), '.4f')}")
    print(f"Time: {seconds:.0f} s for {len(tried)} conversations")
    if status["waiting"]:
        raise SystemExit(f"Judging stopped with {status['waiting']} left. {status['explanation']}")
    if not scored:
        raise SystemExit("The judge gave no verdict at all, so it has no score.")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("samples", nargs="?", type=Path, default=SAMPLES, help=f"the folder of {FILES} (%(default)s)")
    add("--base-url", required=True, metavar="URL", help="an OpenAI-compatible API root")
    add("--model", required=True, help="the judge, as its provider names it")
    add("--api-key-env", metavar="VAR", help="the environment variable that holds the key")
    add("--price", metavar="IN,CACHED,OUT", help="dollars per million tokens")
    add("--concurrency", type=positive, metavar="N", help="calls at once")
    add("--context-tokens", type=positive, metavar="N", help="a longer conversation is read in parts")
    add("--timeout", type=positive, metavar="SECONDS", help="for one call")
    add(
        "--limit",
        type=positive,
        metavar="N",
        help="judge only so many, half of them failed, the same each time",
    )
    return parser.parse_args()


def main() -> None:
    options = read_options()
    runs = read_runs(options.samples, options.limit)
    settings = {"DUET_JUDGE_CONTEXT_TOKENS": str(options.context_tokens or "")}
    with tempfile.TemporaryDirectory() as name, up(Path(name) / "data", **settings) as duet:
        team = duet.new_workspace()
        duet.operator.mutate("setPlan", workspace=team.uid, judged={"conversations": None})
        import_runs(team, runs, Path(name) / "runs.json")
        choose_judge(duet, options)
        print(
            f"{options.model} on {len(runs)} runs, {sum(run.failed for run in runs)} of them failed.\n",
            flush=True,
        )
        started = time.perf_counter()
        status = judge_all(team)
        seconds = time.perf_counter() - started
        conversations = list(team.client.each(JUDGED))
    report(runs, conversations, status, seconds)


if __name__ == "__main__":
    main()
