"""Building coverage tests: what works today, from conversations that went well."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import islice

from ..agents.agents import get_agent
from ..agents.declared import current
from ..agents.tables import Agent, Outcome
from ..catalog.roles import role_names
from ..catalog.tables import ModelRole
from ..checks.preflight import require_ready
from ..checks.verdict import MOST_REPLAYS
from ..graders.evidence import Production, load_productions
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..kit.text import clip, count
from ..replays.definitions import TestDefinition
from ..replays.tables import Basis, Test, TestOrigin
from ..replays.tests import definition_of, require_room
from ..workspaces.callers import Caller
from .builds import BuildProposal, begin_build, new_draft, propose_build, running_builds
from .coverage import unchecked_arguments
from .drafts import Unusable, coverage_tests
from .read_only import have_judge_mark
from .recordings import Live, live_of, recording_of
from .selection import Good, Survey, shortlists, spread, survey, weights_of
from .tables import BuildPurpose, TestBuild
from .vocabulary import as_name

DEFAULT_TESTS = 20
MAX_TESTS_A_BUILD = 200


async def propose_coverage(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    wanted: int,
    code_only: bool,
    now: datetime,
) -> BuildProposal:
    """It drafts as many as would bring the agent's coverage tests up to `wanted`."""
    if not 1 <= wanted <= MAX_TESTS_A_BUILD:
        raise invalid(
            f"An agent cannot be given {wanted:,} coverage tests.", f"Ask for 1 to {MAX_TESTS_A_BUILD}."
        )
    agent = await get_agent(session, caller, reference)
    live = await live_of(session, agent, now)
    tests = await current(session, caller, agent, Test)
    built = sum(test.basis is not None for test in tests)
    if built >= wanted:
        raise _covered(agent, built, "Ask for more with --count.")
    require_room(len(tests) + wanted - built)

    found = await survey(session, agent, await current(session, caller, agent, Outcome))
    lists = shortlists(found.good, agent.read_only_tools, wanted)
    uids = list({each.uid for own in lists.values() for each in own})
    read = {each.uid: each for each in await load_productions(session, agent.uid, uids)}
    verified = not code_only and (await role_names(session, runtime.settings))[ModelRole.VERIFIER] is not None
    unusable = Counter[str]()

    @cache
    def drafts_of(good: Good) -> list[TestDefinition]:
        try:
            return (
                coverage_drafts(read[good.uid], good.intent, live, verified=verified)
                if good.uid in read
                else []
            )
        except Unusable as reason:
            unusable[str(reason)] += 1
            return []

    def choose() -> list[tuple[Good, TestDefinition]]:
        weights = weights_of(found.good, agent.read_only_tools)
        existing = [definition_of(test) for test in tests if not test.set_aside]
        return list(islice(spread(lists, weights, existing, drafts_of), wanted - built))

    drafts = [
        new_draft(agent, test, TestOrigin.COVERAGE, now, basis=good.basis, conversation_uid=good.uid)
        for good, test in await asyncio.to_thread(choose)
    ]
    if not drafts and built:
        raise _covered(agent, built, "Its traffic has no other test to give yet.")
    definitions = [definition_of(test) for test in (*drafts, *tests) if not test.set_aside]
    if drafts and all(test.only_forbids for test in definitions):
        unusable[
            "calls no tool, so without a verifier a model that refuses everything would pass its test"
        ] += len(drafts)
        drafts = []
    if not drafts:
        raise _nothing(agent, found, unusable)
    job = f"Building {count(len(drafts), 'coverage test')} for {agent.name}"
    proposal = await propose_build(session, runtime, BuildPurpose.COVERAGE, job, live, drafts, now)
    notes, left = _notes(found, drafts, unusable), proposal.run.balance.left
    notes += _what_is_free(live, definitions)
    to_check = 2 * MOST_REPLAYS * (len(drafts) + sum(not test.set_aside for test in tests))
    if left is not None and 0 <= (after := left - proposal.run.reserves) < to_check:
        notes.append(
            f"A check of all its tests would then reserve {to_check:,}, and the plan will have {after:,} left."
        )
    return replace(proposal, notes=notes)


async def prepare_coverage(
    runtime: Runtime, caller: Caller, reference: str, wanted: int, code_only: bool, now: datetime
) -> BuildProposal:
    """All that comes before reserving, and needs a model."""
    await have_judge_mark(runtime, caller, reference, now)
    async with runtime.database.transaction() as session:
        proposal = await propose_coverage(session, caller, runtime, reference, wanted, code_only, now)
    await require_ready(runtime, proposal.run)
    return proposal


async def begin_coverage(
    session: Session, caller: Caller, proposal: BuildProposal, now: datetime
) -> TestBuild:
    agent = await get_agent(session, caller, proposal.run.agent.uid, to_change=True)
    for other in await running_builds(session, agent.uid, BuildPurpose.COVERAGE):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"Coverage tests are already being built for {agent.name}, by {other.uid}.",
            "Wait for that, or cancel it.",
        )
    return await begin_build(session, caller, proposal, now)


async def start_coverage(
    runtime: Runtime, caller: Caller, reference: str, wanted: int, code_only: bool, now: datetime
) -> TestBuild:
    proposal = await prepare_coverage(runtime, caller, reference, wanted, code_only, now)
    async with runtime.database.transaction() as session:
        return await begin_coverage(session, caller, proposal, now)


def coverage_drafts(
    conversation: Production, intent: str | None, live: Live, *, verified: bool
) -> list[TestDefinition]:
    recording, _ = recording_of(conversation, live)
    drafts = coverage_tests(
        "Draft", intent, recording, live.definition, live.agent.read_only_tools, verified=verified
    )

    def named(test: TestDefinition) -> TestDefinition:
        subject = intent or ", ".join(sorted(test.required_tools)) or "Reply"
        return test.model_copy(update={"name": f"{as_name(subject)} ({as_name(clip(conversation.id, 40))})"})

    return [named(test) for test in drafts]


def _notes(found: Survey, drafts: list[Test], unusable: Counter[str]) -> list[str]:
    notes = []
    if imitations := sum(draft.basis is Basis.IMITATION for draft in drafts):
        notes.append(
            f"{imitations:,} of {count(len(drafts), 'draft')} will only imitate live: no outcome, label or judgment "
            "says that the conversation went well."
        )
    if found.undeclared_outcomes:
        notes.append(
            f"The traffic reports {clip(', '.join(sorted(found.undeclared_outcomes)), 200)}, which the agent does not "
            "declare, so that did not tell good conversations from bad. See `duetmachines outcomes declare`."
        )
    return notes + _left_out(found, unusable)


def _what_is_free(live: Live, tests: list[TestDefinition]) -> Iterator[str]:
    agent = live.agent
    if agent.declared_read_only is None and live.definition.tools:
        marked = ", ".join(sorted(agent.read_only_tools))
        said = "No tool is marked read-only, so a candidate has to repeat every call."
        if marked:
            said = f"The judge takes these to be read-only, so a candidate may call them freely: {marked}."
        yield f"{said} See `duetmachines tests read-only`."
    if free := unchecked_arguments(tests, live.definition):
        listed = "; ".join(f"{tool}({', '.join(names)})" for tool, names in free.items())
        yield f"No test will check these arguments, which are free text or were not used: {clip(listed, 600)}."


def _left_out(found: Survey, unusable: Counter[str]) -> list[str]:
    reasons = unusable + Counter(
        {"has a bad outcome, label, grade or judgment": found.bad, "is too long": found.too_long}
    )
    return [
        f"Left out {count(number, 'conversation')}: each {reason}."
        for reason, number in reasons.most_common(5)
    ]


def _covered(agent: Agent, built: int, remedy: str) -> Refusal:
    return Refusal(
        RefusalCode.ALREADY_COVERED, f"{agent.name} already has {count(built, 'coverage test')}.", remedy
    )


def _nothing(agent: Agent, found: Survey, unusable: Counter[str]) -> Refusal:
    if not found.conversations:
        cause, remedy = "It has no conversations with text.", "Import or send some."
    else:
        cause = " ".join(_left_out(found, unusable)) or "Its tests already ask what its conversations do."
        remedy = "Send more traffic, or label good conversations with `duetmachines review`."
        if any("verifier" in reason for reason in unusable):
            remedy = (
                "The operator chooses one with `duetmachines models roles`. Then build without --code-only."
            )
    return Refusal(
        RefusalCode.NOTHING_TO_BUILD, f"No coverage test can be built for {agent.name}. {cause}", remedy
    )
