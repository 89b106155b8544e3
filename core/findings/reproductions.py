"""Making a test of a finding: by reproducing it first, or at once."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import exists, select

from ..agents.agents import get_agent
from ..checks.preflight import require_ready
from ..graders.evidence import load_productions
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..replays.definitions import TestDefinition
from ..replays.tables import Replay, Test, TestOrigin
from ..replays.tests import definition_of
from ..replays.transcripts import Source, from_stored
from ..workspaces.callers import Caller, owned
from .builds import BuildProposal, begin_build, new_draft, propose_build
from .drafts import Recording, Unusable, failure_test
from .findings import members_of
from .recordings import Live, live_of, recording_of
from .tables import BuildPurpose, Finding, FindingStatus, Issue, Judgment, TestBuild

MOST_ISSUES_TRIED = 20


async def propose_finding_test(
    session: Session, caller: Caller, runtime: Runtime, finding_uid: str, reproduce: bool, now: datetime
) -> BuildProposal:
    finding = await owned(session, caller, Finding, finding_uid, "finding")
    if finding.status in (FindingStatus.DISMISSED, FindingStatus.MERGED):
        raise Refusal(RefusalCode.CONFLICT, f"“{finding.title}” is {finding.status}.", "Reopen it first.")
    live = await live_of(session, await get_agent(session, caller, finding.agent_uid), now)
    try:
        draft = await draft_for(session, finding, live, now)
    except Unusable as reason:
        raise Refusal(
            RefusalCode.NOTHING_TO_BUILD,
            f"No test can be made of “{finding.title}”: its last conversation {reason}.",
            "Wait for it to happen again, or write the test by hand.",
        ) from None
    purpose, doing = (
        (BuildPurpose.REPRODUCTION, "Reproducing")
        if reproduce
        else (BuildPurpose.FINDING, "Building a test of")
    )
    job = f"{doing} “{finding.title}” on {live.agent.name}"
    return replace(
        await propose_build(session, runtime, purpose, job, live, [draft], now), finding_uid=finding.uid
    )


async def start_finding_test(
    runtime: Runtime, caller: Caller, finding_uid: str, reproduce: bool, now: datetime
) -> TestBuild:
    async with runtime.database.transaction() as session:
        proposal = await propose_finding_test(session, caller, runtime, finding_uid, reproduce, now)
    await require_ready(runtime, proposal.run)
    async with runtime.database.transaction() as session:
        return await begin_build(session, caller, proposal, now)


async def draft_for(session: Session, finding: Finding, live: Live, now: datetime) -> Test:
    """From its latest issue that can be replayed. One that no draft has been made of comes first."""
    tried = exists().where(Test.finding_uid == finding.uid, Test.conversation_uid == Issue.conversation_uid)
    issues = select(Issue).where(
        Issue.finding_uid.in_(members_of([finding.head_uid])), Issue.expected.is_not(None)
    )
    reason = Unusable("has been deleted, or is past the retention")
    for issue in await session.scalars(issues.order_by(tried, Issue.seq.desc()).limit(MOST_ISSUES_TRIED)):
        try:
            test = await (_from_replay if issue.replay_uid else _from_production)(
                session, finding, issue, live
            )
        except Unusable as unusable:
            reason = unusable
            continue
        return new_draft(
            live.agent,
            test,
            TestOrigin.FINDING,
            now,
            finding_uid=finding.uid,
            conversation_uid=issue.conversation_uid,
        )
    raise reason


async def _from_production(session: Session, finding: Finding, issue: Issue, live: Live) -> TestDefinition:
    found = await load_productions(session, finding.agent_uid, [issue.conversation_uid or ""])
    if not found or found[0].revision != issue.revision:
        raise Unusable("has changed since it was judged")
    recording, places = recording_of(found[0], live)
    if issue.turn not in places:
        raise Unusable(f"went wrong in another step than {live.step!r}")
    judgment = await session.get(Judgment, issue.conversation_uid)
    intent = judgment.intent if judgment else None
    return failure_test(
        finding.title, intent, recording, places.index(issue.turn), issue.expected or "", live.definition
    )


async def _from_replay(session: Session, finding: Finding, issue: Issue, live: Live) -> TestDefinition:
    stored, scenario = (
        await session.execute(
            select(Replay.transcript, Test)
            .join(Test, Test.uid == Replay.test_uid)
            .where(Replay.uid == issue.replay_uid)
        )
    ).one()
    messages = [turn.message for turn in from_stored(stored or []) if turn.source is not Source.PROMPT]
    played = definition_of(scenario)
    test = failure_test(
        finding.title,
        None,
        Recording(messages, played.values),
        issue.turn,
        issue.expected or "",
        live.definition,
    )
    known = {tool.name for tool in live.definition.tools}
    return test.model_copy(
        update={"tool_results": {k: v for k, v in played.tool_results.items() if k in known}}
    )
