"""The alert that tells a workspace a check's verdict."""

from collections import Counter
from datetime import datetime

from ..agents.tables import Agent, Configuration
from ..alerts.alerts import raise_alert
from ..alerts.tables import AlertKind
from ..kit.database import Session
from ..kit.text import clip
from .offers import offers_decisive
from .proposals import side_name
from .reasons import describe_margin, reasons_for
from .reports import run_report
from .tables import Check
from .verdict import TestOutcome, Verdict

TITLES = {
    Verdict.PASS: "{candidate} passed its check on {agent}",
    Verdict.REGRESSED: "{candidate} regressed in its check on {agent}",
    Verdict.INCONCLUSIVE: "The check of {candidate} on {agent} was inconclusive",
}
HOLLOW_TITLE = "The pass of {candidate} on {agent} proves nothing"
# Two names must leave room for the verdict in the shortest title that a channel allows.
NAME_LENGTH = 50


async def announce_verdict(session: Session, check: Check, now: datetime) -> None:
    assert check.verdict is not None
    agent = await session.get_one(Agent, check.agent_uid)
    report = await run_report(session, check.uid)
    on_live, on_candidate = report.sides
    candidate = await side_name(session, on_candidate.side)
    if on_candidate.side.configuration_uid != on_live.side.configuration_uid:
        # The name alone would pass for a verdict on the live prompt.
        variant = await session.get_one(Configuration, on_candidate.side.configuration_uid)
        candidate = f"{clip(candidate, NAME_LENGTH // 2)} with configuration {variant.number}"
    outcomes = Counter(test.outcome for test in report.tests)
    counts = (f"{outcomes[each]:,} {each.replace('_', ' ')}" for each in TestOutcome if outcomes[each])
    facts = {
        "Agent": agent.name,
        "Candidate": candidate,
        "Verdict": check.verdict.value,
        "Tests": ", ".join(counts),
        "Replays passed on live": f"{on_live.tally.passed:,} of {on_live.tally.played:,}",
        "Replays passed on the candidate": f"{on_candidate.tally.passed:,} of {on_candidate.tally.played:,}",
    }
    if report.evidence:
        facts["Margin"] = f"{describe_margin(report.evidence)}, in a decisive check"
    if offers_decisive(check.verdict, report):
        facts["To settle it"] = f"duetmachines checks continue {check.uid}"
    if regressed := [test.name for test in report.tests if test.outcome is TestOutcome.REGRESSED]:
        facts["Regressed"] = ", ".join(regressed)
    title = HOLLOW_TITLE if check.verdict is Verdict.PASS and report.is_hollow else TITLES[check.verdict]
    await raise_alert(
        session,
        check.workspace_uid,
        AlertKind.VERDICT,
        key=check.uid,
        title=title.format(candidate=clip(candidate, NAME_LENGTH), agent=clip(agent.name, NAME_LENGTH)),
        text="\n".join(reasons_for(check.verdict, report, len(check.left_out_test_uids))),
        facts=facts | {"Details": f"duetmachines checks show {check.uid}"},
        agent_uid=agent.uid,
        subject_uid=check.uid,
        now=now,
    )
