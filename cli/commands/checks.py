"""`check` and `checks`."""

from functools import partial
from typing import Any

import click

from .. import candidates, following
from ..cards import check_card, describe_candidate, describe_verdict
from ..duetmachines import REFUSAL, VERDICT_EXITS, Client, Failure
from ..options import (
    agent_option,
    code_only_option,
    count_option,
    json_option,
    latest_option,
    preview_option,
    wait_option,
    yes_flag,
)
from ..output import moment, show, table
from ..proofs import report_proof
from ..results import read_check
from ..shortlists import report_shortlist

margin_option = click.option(
    "--margin",
    type=float,
    metavar="POINTS",
    help="The fall in pass rate that a decisive pass rules out. [default: 5]",
)
budget_option = click.option(
    "--budget",
    type=int,
    metavar="REPLAYS",
    help="The most that a decisive check replays. It is reserved first.",
)


def decisive_input(decisive: bool, margin: float | None, budget: int | None) -> dict[str, Any] | None:
    if not decisive and (margin, budget) != (None, None):
        raise click.UsageError("--margin and --budget go with --decisive.")
    return {"marginPoints": margin, "budget": budget} if decisive else None


@click.command()
@agent_option
@click.option(
    "--model",
    "models",
    multiple=True,
    help="The candidate, by its name in the catalog. Repeat it to rank several.",
)
@click.option(
    "--candidate",
    "own",
    is_flag=True,
    help="The rollout's candidate instead, at its own URL and with its key.",
)
@click.option(
    "--variant", metavar="UID", help="A configuration for the candidate to run, in place of live's."
)
@click.option(
    "--decisive", is_flag=True, help="Replay in rounds until the verdict is settled, flaky tests or not."
)
@margin_option
@budget_option
@click.option("--coverage", is_flag=True, help="If it has no tests, build them from good conversations.")
@count_option
@code_only_option
@click.option(
    "--history", type=click.IntRange(0), help="If it has no tests, judge at most so much of its history."
)
@yes_flag
@preview_option
@wait_option
@json_option
def check(
    agent: str,
    models: tuple[str, ...],
    own: bool,
    variant: str | None,
    decisive: bool,
    margin: float | None,
    budget: int | None,
    coverage: bool,
    wanted: int,
    code_only: bool,
    history: int | None,
    yes: bool,
    preview: bool,
    wait: bool,
) -> int:
    """Replay an agent's tests on its live model and on a candidate, and give the verdict.

    An agent without tests gets them first, from the issues that the judge finds in its traffic. You are asked before
    that. Exits 0 for pass, 1 for regressed and 4 for inconclusive; with several models, for the best of them. Ctrl-C
    cancels the check.
    """
    if variant is not None and (own or len(models) > 1):
        raise click.UsageError("--variant goes alone, or with one --model.")
    if own == (bool(models) or variant is not None):
        raise click.UsageError("Give --model NAME or --candidate.")
    declared = {"agent": "String!", "decisive": "DecisiveInput"}
    given: dict[str, Any] = {"agent": agent, "decisive": decisive_input(decisive, margin, budget)}
    run = partial(following.run_job, preview=preview, wait=wait)
    if own:
        return run("check", ("ownCheckPreview", "startOwnCheck"), declared, given, report_check)
    if len(models) > 1:
        declared, given = declared | {"models": "[String!]!"}, given | {"models": models}
        return run("shortlist", ("shortlistPreview", "startShortlist"), declared, given, report_shortlist)
    named = {"agent": agent, "model": next(iter(models), None)}
    declared, given = (
        declared | {"model": "String", "configuration": "ID"},
        given | named | {"configuration": variant},
    )
    try:
        return run("check", ("checkPreview", "startCheck"), declared, given, report_check)
    except Failure as failure:
        if failure.code != "NO_TESTS" or decisive or variant is not None:
            raise
    choices = {"source": "COVERAGE" if coverage else "FINDINGS", "tests": wanted, "codeOnly": code_only}
    return _check_without_tests(
        Client.from_environment(), named | {"choices": choices | {"history": history}}, preview, yes, wait
    )


def _check_without_tests(client: Client, asked: dict[str, Any], preview: bool, yes: bool, wait: bool) -> int:
    """Short of going ahead, the error is that there are no tests."""
    try:
        return candidates.check_candidate(client, asked, preview=preview, yes=yes, wait=wait)
    except click.UsageError:
        raise Failure(
            "NO_TESTS", "The agent has no tests.", "Add --yes to get them as described above."
        ) from None
    except Failure as failure:
        if failure.code == "JUDGE_MODEL_NOT_SET":
            failure.code, failure.remedy = "NO_TESTS", f"{failure.remedy} For those, add --coverage."
        raise


def report_check(client: Client, uid: str, *, to_the_end: bool) -> int:
    found = read_check(client, uid)
    if to_the_end:
        following.require_finished(found, "check")
    show(found, check_card(found))
    return VERDICT_EXITS[found["verdict"]] if to_the_end else 0


@click.group()
def checks() -> None:
    """Checks that have been started."""


@checks.command("list")
@agent_option
@latest_option()
@json_option
def list_checks(agent: str, first: int) -> None:
    """List an agent's checks, newest first."""
    document = """query($agent: String!, $first: Int!) { agent(agent: $agent) {
      checks(first: $first) { nodes { uid createdAt status verdict decisive { marginPoints }
        live { configuration { uid number } } candidate { model { name } configuration { uid number } } } } } }"""
    found = Client.from_environment().ask(document, {"agent": agent, "first": first})["checks"]["nodes"]
    rows = [
        [
            c["uid"],
            moment(c["createdAt"]),
            describe_candidate(c),
            describe_verdict(c),
        ]
        for c in found
    ]
    show({"checks": found}, table(["Uid", "Started", "Candidate", "Verdict"], rows))


@checks.command("show")
@click.argument("uid")
@click.option("--wait", is_flag=True, help="Wait for the verdict, and exit as `check` does.")
@json_option
def show_check(uid: str, wait: bool) -> int:
    """Print a check's card, or a shortlist's ranking."""
    client, kind = (
        Client.from_environment(),
        "shortlist" if following.kind_of(uid) == "shortlist" else "check",
    )
    if wait:
        following.follow(client, kind, uid)
    return (report_check if kind == "check" else report_shortlist)(client, uid, to_the_end=wait)


@checks.command("continue")
@click.argument("uid")
@margin_option
@budget_option
@preview_option
@wait_option
@json_option
def continue_check(uid: str, margin: float | None, budget: int | None, preview: bool, wait: bool) -> int:
    """Settle an inconclusive check with a decisive one, on fresh replays. Exits as `check` does."""
    declared = {"uid": "ID!", "marginPoints": "Float", "budget": "Int"}
    given = {"uid": uid, "marginPoints": margin, "budget": budget}
    fields = ("continuationPreview", "continueCheck")
    return following.run_job("check", fields, declared, given, report_check, preview=preview, wait=wait)


@checks.command("make-it-pass")
@click.argument("uid")
@preview_option
@wait_option
@json_option
def make_it_pass(uid: str, preview: bool, wait: bool) -> int:
    """Patch the prompt for a check's candidate, prove the patch, and check it afresh against live.

    Exits 1 if no patch is proven, and otherwise as the fresh check does.
    """
    fields, report = ("makeItPassPreview", "startMakeItPass"), partial(report_proof, is_ours=True)
    return following.run_job(
        "fixProof", fields, {"check": "ID!"}, {"check": uid}, report, preview=preview, wait=wait, noted=True
    )


@checks.command()
@click.argument("uid")
@json_option
def cancel(uid: str) -> None:
    """Stop a check, or all of a shortlist's, and give back what has not been used."""
    client = Client.from_environment()
    if following.kind_of(uid) == "shortlist":
        show(following.cancel(client, "shortlist", uid), f"Cancelled what was left of {uid}.")
    else:
        cancelled = following.cancel(client, "check", uid)
        show(cancelled, f"Cancelled: {following.describe_reservation(cancelled)}.")


@checks.command()
@click.argument("uid")
@json_option
def apply(uid: str) -> None:
    """Add the checked model as a configuration. It does not go live."""
    document = f"""mutation($uid: ID!) {{
      applyCheckAsConfiguration(uid: $uid) {{ ... on Configuration {{ uid number model }} {REFUSAL} }} }}"""
    added = Client.from_environment().ask(document, {"uid": uid})
    show(
        {"configuration": added},
        f"Configuration {added['number']} ({added['uid']}) runs on {added['model']}.",
    )
