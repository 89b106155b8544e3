"""Rebuilding tests: drafting them afresh for the live configuration, so that they get to their point again."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select

from ..agents.agents import get_agent
from ..agents.declared import current
from ..catalog.roles import role_names
from ..catalog.tables import ModelRole
from ..chat.answers import text_of
from ..checks.preflight import require_ready
from ..checks.proposals import propose_side
from ..graders.evidence import load_productions
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode, invalid, suggestion
from ..kit.runtime import Runtime
from ..kit.text import count, tidy
from ..replays.definitions import TestDefinition
from ..replays.expectations import describe_missed, is_call
from ..replays.tables import REACHED, Replay, ReplayStatus, Test, TestOrigin
from ..replays.tests import definition_of, missing_their_point, source_of
from ..replays.transcripts import Source, Turn, agent_calls, from_stored
from ..workspaces.callers import Caller
from .builds import BuildProposal, begin_build, new_draft, propose_build
from .coverage_builds import coverage_drafts
from .drafts import Unusable, checked_draft
from .recordings import Live, live_of
from .reproductions import draft_for
from .tables import BuildPurpose, Finding, TestBuild

GO_ON = (
    "Go on with what you came for, and give the agent what it asks of you. "
    "The conversation is not over while this is true: {}"
)


async def propose_rebuild(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    named: Sequence[str] | None,
    now: datetime,
) -> BuildProposal:
    """`named` has names or uids. Without it: those that miss their point, and built ones that no longer fit."""
    agent = await get_agent(session, caller, reference)
    live, tests = await live_of(session, agent, now), await current(session, caller, agent, Test)
    chosen = _by_name(tests, named) if named else await _in_need(session, runtime, live, tests, now)
    has_simulator = (await role_names(session, runtime.settings))[ModelRole.SIMULATOR] is not None
    drafts, replaced, notes = [], [], []
    for test in chosen:
        try:
            definition, source = await _redraft(session, test, live, has_simulator, now)
        except Unusable as reason:
            notes.append(f"“{test.name}” cannot be rebuilt: it {reason}.")
            continue
        drafts.append(
            new_draft(agent, definition.model_copy(update={"name": test.name}), test.origin, now, **source)
        )
        replaced.append(test.uid)
    if not drafts:
        raise Refusal(
            RefusalCode.NOTHING_TO_BUILD,
            " ".join(notes[:5]) or f"No test of {agent.name} is in need of a rebuild.",
            "Edit a test by hand in the agent file." if notes else "To rebuild one anyway, choose that test.",
        )
    if any(test.in_file for test in chosen):
        notes.append("Export the agent afterwards, or applying its file will bring the old tests back.")
    job = f"Rebuilding {count(len(drafts), 'test')} of {agent.name}"
    proposal = await propose_build(session, runtime, BuildPurpose.REBUILD, job, live, drafts, now)
    return replace(proposal, notes=notes, replaced_test_uids=replaced)


async def start_rebuild(
    runtime: Runtime, caller: Caller, reference: str, named: Sequence[str] | None, now: datetime
) -> TestBuild:
    async with runtime.database.transaction() as session:
        proposal = await propose_rebuild(session, caller, runtime, reference, named, now)
    await require_ready(runtime, proposal.run)
    async with runtime.database.transaction() as session:
        return await begin_build(session, caller, proposal, now)


def _by_name(tests: Sequence[Test], named: Sequence[str]) -> list[Test]:
    known = {key: test for test in tests for key in (test.name, test.uid)}
    for name in named:
        if tidy(name) not in known:
            raise invalid(
                f"The agent has no test {name[:200]!r}.{suggestion(name, known)}",
                "See `duetmachines tests list`.",
            )
    return list(dict.fromkeys(known[tidy(name)] for name in named))


async def _in_need(
    session: Session, runtime: Runtime, live: Live, tests: Sequence[Test], now: datetime
) -> list[Test]:
    model = (await propose_side(session, runtime, live.configuration, now)).model
    stuck = await missing_their_point(session, tests, live.configuration.uid, model.uid if model else None)
    return [
        test
        for test in tests
        if not test.set_aside
        and (
            test.uid in stuck
            or (
                test.origin in (TestOrigin.COVERAGE, TestOrigin.FINDING)
                and any(definition_of(test).mistakes(live.definition))
            )
        )
    ]


async def _redraft(
    session: Session, test: Test, live: Live, has_simulator: bool, now: datetime
) -> tuple[TestDefinition, dict[str, object]]:
    """A built test goes back to its source. One that was written or edited by hand keeps its expectations."""
    old, source = definition_of(test), source_of(test)
    if test.origin is TestOrigin.FINDING:
        draft = await draft_for(session, await session.get_one(Finding, test.finding_uid), live, now)
        return definition_of(draft), source | {"conversation_uid": draft.conversation_uid}
    if test.origin is TestOrigin.COVERAGE:
        for conversation in await load_productions(session, test.agent_uid, [test.conversation_uid or ""]):
            drafts = coverage_drafts(conversation, old.intent, live, verified=bool(old.rubrics))
            return max(drafts, key=lambda each: each.required_tools == old.required_tools), source
        raise Unusable("comes from a conversation whose text is past the retention")
    if old.when is None:
        raise Unusable("was written or edited by hand, and having no `when`, always gets to its point")
    if reached := await _last_to_reach_the_point(session, test):
        return _pinned(old, *reached, live), source
    if not has_simulator:
        raise Unusable("has never got to its point, and there is no simulator to play the customer on to it")
    goal = " ".join(filter(None, [old.customer.goal, GO_ON.format(describe_missed(old.when))]))
    written = old.stored()
    return checked_draft(
        written | {"customer": written["customer"] | {"goal": goal}}, live.definition
    ), source


async def _last_to_reach_the_point(session: Session, test: Test) -> tuple[list[Turn], int] | None:
    reached = select(Replay.transcript, Replay.point).where(
        Replay.test_uid == test.uid,
        Replay.status.in_(REACHED),
        Replay.point.is_not(None),
        Replay.transcript.is_not(None),
    )
    row = (
        await session.execute(
            reached.order_by(Replay.status != ReplayStatus.PASSED, Replay.seq.desc()).limit(1)
        )
    ).first()
    return (from_stored(row.transcript), row.point) if row else None


def _pinned(old: TestDefinition, turns: list[Turn], point: int, live: Live) -> TestDefinition:
    """The way to the point becomes a recorded prefix, and what the customer said after it a script."""
    assert old.when is not None
    cut = point
    if old.when.calls:
        cut = next(
            (n for n in range(point + 1, len(turns)) if turns[n].message["role"] != "tool"), len(turns)
        )
    # A call in the prefix is not the replay's own, so expecting it again could only fail.
    made = list(agent_calls(turns[point:cut]))
    expect = [
        each for each in old.expect if not (each.calls and any(is_call(call, each.calls) for call in made))
    ]
    if not expect or any(each.only_calls for each in expect):
        raise Unusable("expects the very call that is its point")
    customer = {
        "prefix": [turn.message for turn in turns[:cut] if turn.source is not Source.PROMPT],
        "says": [text_of(turn.message) for turn in turns[cut:] if turn.message["role"] == "user"],
    }
    changed = {"customer": customer, "when": {"turn": 1}, "expect": [each.stored() for each in expect]}
    return checked_draft(old.stored() | changed, live.definition)
