"""`jobs`: builds, stress tests, gradings and checks on a candidate that have been started."""

from collections.abc import Callable
from typing import Any

import click

from .. import following
from ..builds import report_build, report_stress
from ..candidates import report_candidate_check
from ..duetmachines import Client
from ..gradings import report_grading
from ..options import agent_option, json_option, latest_option
from ..output import moment, show, table, words

REPORTS: dict[str, Callable[..., int]] = {
    "testBuild": report_build,
    "stressTest": report_stress,
    "grading": report_grading,
    "candidateCheck": report_candidate_check,
}
LIST = """query($agent: String!, $first: Int!) { agent(agent: $agent) {
  testBuilds(first: $first) { nodes { uid createdAt status purpose } }
  stressTests(first: $first) { nodes { uid createdAt status } }
  gradings(first: $first) { nodes { uid createdAt status purpose about: name } }
  candidateChecks(first: $first) { nodes { uid createdAt status: stage about: model } } } }"""


def _kind_of(uid: str) -> str:
    if (kind := following.kind_of(uid)) not in REPORTS:
        raise click.UsageError(
            f"{uid[:60]!r} is not in `jobs list`. Checks, comparisons, fixes and trainings have commands of their own."
        )
    return str(kind)


@click.group()
def jobs() -> None:
    """Test builds, stress tests, previews, backfills, alignments, and checks that get their own tests first."""


@jobs.command("list")
@agent_option
@latest_option()
@json_option
def list_jobs(agent: str, first: int) -> None:
    """List an agent's jobs, newest first."""
    listed = Client.from_environment().ask(LIST, {"agent": agent, "first": first})
    found = sorted(
        (job for each in listed.values() for job in each["nodes"]),
        key=lambda job: job["createdAt"],
        reverse=True,
    )[:first]
    rows = [[job["uid"], moment(job["createdAt"]), _describe(job), words(job["status"])] for job in found]
    show({"jobs": found}, table(["Uid", "Started", "Job", "State"], rows))


def _describe(job: dict[str, Any]) -> str:
    details = filter(None, [words(job.get("purpose", "")), job.get("about")])
    return ", ".join([following.KINDS[_kind_of(job["uid"])].noun, *details])


@jobs.command("show")
@click.argument("uid")
@click.option("--wait", is_flag=True, help="Wait for its end, and exit as the command that started it would.")
@json_option
def show_job(uid: str, wait: bool) -> int:
    """Print where a job is, or what came of it."""
    client, kind = Client.from_environment(), _kind_of(uid)
    if wait:
        following.follow(client, kind, uid)
    return REPORTS[kind](client, uid, to_the_end=wait)


@jobs.command()
@click.argument("uid")
@json_option
def cancel(uid: str) -> None:
    """Stop a job, and give back what it has not used."""
    show(following.cancel(Client.from_environment(), _kind_of(uid), uid), f"Cancelled {uid}.")
