"""Test builds and stress tests: reading one, and telling what came of it."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from ..core.kit.text import clip, count
from .duetmachines import PAGE_INFO, Client
from .following import describe_reservation, require_finished
from .output import show, table, words
from .results import RUN, TALLY

BASES = {"LABEL": "a label", "OUTCOME": "its outcome", "JUDGMENT": "the judge", "IMITATION": "imitates live"}
TALLIED = TALLY.removeprefix("tally")
BUILD = f"query($uid: ID!) {{ testBuild(uid: $uid) {{ {RUN} purpose built notes finding {{ uid title }} }} }}"
TRIALS = f"""query($uid: ID!, $after: String) {{ testBuild(uid: $uid) {{ trials(first: 200, after: $after) {{
  nodes {{ test {{ uid name basis }} kept recurred reason reproduction {TALLIED} build {TALLIED} }}
  {PAGE_INFO} }} }} }}"""
STRESS = f"""query($uid: ID!) {{ stressTest(uid: $uid) {{ {RUN} focus findings {{ uid title status }}
  replays(first: 200) {{ nodes {{ uid test {{ name }} repeat status reason }} }} }} }}"""


def report_build(client: Client, uid: str, *, to_the_end: bool) -> int:
    """Exits 1 when a build that was waited for has kept no test."""
    build = client.ask(BUILD, {"uid": uid})
    if to_the_end:
        require_finished(build, "testBuild")
    build["tests"] = [trial.pop("test") | trial for trial in client.each(TRIALS, {"uid": uid}, "trials")]
    show(build, *_describe_build(build))
    return int(to_the_end and not build["built"])


def _describe_build(build: dict[str, Any]) -> Iterator[RenderableType]:
    trials = build["tests"]
    if build["status"] != "FINISHED":
        yield f"The build is {words(build['status'])}. {build['error'] or ''}".strip()
    elif build["purpose"] == "REPRODUCTION":
        yield _describe_reproduction(build["finding"]["title"], trials[0])
    else:
        done = "Rebuilt" if build["purpose"] == "REBUILD" else "Built"
        yield f"{done} {build['built']:,} of {count(len(trials), 'test')}."
        rows = [
            [
                t["name"],
                BASES.get(t["basis"], ""),
                f"{t['build']['passed']}/{t['build']['reached']}",
                "kept" if t["kept"] else "not kept",
            ]
            for t in trials
        ]
        yield table(["Test", "Good by", ">Live", ""], rows)
        yield from (f"Not kept: {t['name']}. {t['reason'] or ''}".strip() for t in trials if not t["kept"])
    yield from build["notes"]
    yield f"{build['uid']}: {describe_reservation(build)}."


def _describe_reproduction(title: str, trial: dict[str, Any]) -> str:
    replays = trial["reproduction"]
    if trial["recurred"] is None:
        return f"“{title}” could not be replayed. {trial['reason']}"
    if not trial["recurred"]:
        return f"“{title}” did not recur in {count(replays['reached'], 'replay')}, so no test was built."
    outcome = f"It is now the test “{trial['name']}”." if trial["kept"] else "Its test did not hold up."
    often = f"{replays['failed']} of {count(replays['reached'], 'replay')}"
    return f"“{title}” recurred in {often}. {outcome}\n{trial['reason']}"


def report_stress(client: Client, uid: str, *, to_the_end: bool) -> int:
    """Exits 1 when one that was waited for has a scenario that failed or broke."""
    run = client.ask(STRESS, {"uid": uid})
    if to_the_end:
        require_finished(run, "stressTest")
    # A scenario that broke is played once more, and the later replay stands for it.
    latest = {replay["test"]["name"]: replay for replay in run.pop("replays")["nodes"]}
    run["scenarios"] = [{"name": replay.pop("test")["name"]} | replay for replay in latest.values()]
    failed, broke = (
        sum(each["status"] == status for each in run["scenarios"]) for status in ("FAILED", "BROKE")
    )
    rows = [[s["name"], words(s["status"]), clip(s["reason"] or "", 160), s["uid"]] for s in run["scenarios"]]
    lines: list[RenderableType] = [
        f"{failed:,} of {count(len(rows), 'scenario')} showed an issue"
        + (f", and {broke:,} broke twice." if broke else ".")
        if run["status"] == "FINISHED"
        else f"The stress test is {words(run['status'])}. {run['error'] or ''}".strip(),
        table(["Scenario", "Ending", "Why", "Uid"], rows, empty=""),
    ]
    if run["findings"]:
        found = [[each["title"], words(each["status"]), each["uid"]] for each in run["findings"]]
        lines += [
            "",
            table(["Finding", "Status", "Uid"], found),
            "To keep one as a test: duetmachines findings build UID",
        ]
    show(run, *lines, f"{run['uid']}: {describe_reservation(run)}.")
    return int(to_the_end and bool(failed or broke))
