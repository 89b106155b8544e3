"""Model checks: the agent's tests on its live configuration, and on the same configuration run by a candidate."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select

from ..agents.agents import add_configuration, definition_of, get_agent, get_configuration, live_configuration
from ..agents.tables import Agent, AgentKind, Configuration
from ..catalog.tables import Model
from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..replays.runner import RunKind
from ..replays.runs import RunStarted, end_run, plan_replays, replays_of, run_sides
from ..replays.tables import REACHED, ReplayStatus, RunStatus
from ..replays.tests import missing_their_point
from ..workspaces.callers import Caller, owned
from .alerts import announce_verdict
from .budgets import Terms
from .decisive import Evidence
from .measures import by_test, tally
from .preflight import require_ready
from .proposals import Proposal, ProposedSide, begin, cast_of, propose, propose_side, tests_to_replay
from .rounds import DecisiveCheckStarted
from .tables import Check, live_passed_a_test
from .verdict import FIRST_REPLAYS, MOST_REPLAYS, Pair, decide


class CheckStarted(RunStarted, frozen=True):
    pass


async def workspace_checks(
    session: Session, caller: Caller, with_verdict: bool, window: Window
) -> Page[Check]:
    where = [Check.workspace_uid == caller.workspace_uid]
    if with_verdict:
        where.append(Check.verdict.is_not(None))
    return await page(session, Check, *where, window=window, newest_first=True)


async def configuration_to_check(session: Session, agent: Agent) -> Configuration:
    if agent.kind is AgentKind.ENDPOINT:
        raise Refusal(
            RefusalCode.ENDPOINT_AGENT,
            f"{agent.name} is an endpoint agent, and an endpoint chooses its own model, so it cannot be checked.",
            "Serve the other model at a second URL, add that with `duetmachines apply --variant`, "
            "and use `duetmachines compare`.",
        )
    return await live_configuration(session, agent)


async def propose_check(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    agent_reference: str,
    model_name: str | None,
    now: datetime,
    terms: Terms | None = None,
    variant_uid: str | None = None,
) -> Proposal:
    """With terms it is decisive. With a variant, the candidate runs that, on its own model unless one is named."""
    if model_name is None and variant_uid is None:
        raise invalid("A check needs a candidate.", "Name a model, a configuration or both.")
    agent = await get_agent(session, caller, agent_reference)
    configuration = await configuration_to_check(session, agent)
    await tests_to_replay(session, caller, agent)
    live = await propose_side(session, runtime, configuration, now)
    if variant_uid is not None:
        configuration = await get_configuration(session, caller, agent, variant_uid)
    candidate = await propose_side(session, runtime, configuration, now, model_name)
    return await propose_check_of(session, caller, runtime, agent, live, candidate, now, terms)


async def propose_check_of(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    agent: Agent,
    live: ProposedSide,
    candidate: ProposedSide,
    now: datetime,
    terms: Terms | None = None,
) -> Proposal:
    tests = await tests_to_replay(session, caller, agent)
    stuck = await missing_their_point(
        session, tests, live.configuration.uid, live.model.uid if live.model else None
    )
    if len(stuck) == len(tests):
        raise Refusal(
            RefusalCode.NO_TEST_REACHES_ITS_POINT,
            f"No test of {agent.name} got to the point it checks in its last replays on live.",
            "Rebuild them with `duetmachines tests rebuild`, or change their `customer` or `when`.",
        )
    proposal = await propose(
        session,
        runtime,
        f"Checking {agent.name} on {candidate.subject.endpoint.name}",
        agent,
        [live, candidate],
        [test for test in tests if test.uid not in stuck],
        left_out=[test for test in tests if test.uid in stuck],
        most_repeats=MOST_REPLAYS,
        now=now,
    )
    if terms is None:
        return proposal
    budget = terms.budget_for(len(proposal.tests))
    return replace(proposal, job=f"{proposal.job} decisively", reserves=budget, margin=terms.margin)


async def start_check(
    runtime: Runtime,
    caller: Caller,
    agent_reference: str,
    model_name: str | None,
    now: datetime,
    terms: Terms | None = None,
    variant_uid: str | None = None,
) -> Check:
    async with runtime.database.transaction() as session:
        proposal = await propose_check(
            session, caller, runtime, agent_reference, model_name, now, terms, variant_uid
        )
    await require_ready(runtime, proposal)
    async with runtime.database.transaction() as session:
        return await begin_check(session, caller, proposal, now)


async def begin_check(session: Session, caller: Caller, proposal: Proposal, now: datetime) -> Check:
    check = Check(
        uid=new_uid("chk"), verdict=None, left_out_test_uids=[test.uid for test in proposal.left_out]
    )
    if proposal.margin is None:
        await begin(session, caller, proposal, check, CheckStarted(check.uid), FIRST_REPLAYS, now)
    else:
        evidence = Evidence.opening((test.uid for test in proposal.tests), proposal.margin, proposal.reserves)
        check.evidence, repeats = evidence, len(evidence.next_round().repeats)
        await begin(session, caller, proposal, check, DecisiveCheckStarted(check.uid), repeats, now)
    return check


async def _conclude(session: Session, check: Check, now: datetime) -> None:
    sides = await run_sides(session, check.uid)
    replays = (await replays_of(session, [check.uid]))[check.uid]
    pairs = {uid: Pair(*map(tally, per_side)) for uid, per_side in by_test(replays, sides).items()}
    if unsettled := [uid for uid, pair in pairs.items() if pair.needs_more_replays]:
        await plan_replays(session, check, sides, unsettled, range(FIRST_REPLAYS, MOST_REPLAYS), now)
    else:
        check.verdict = decide(pairs.values())
        await end_run(session, check, RunStatus.FINISHED, now)
        await announce_verdict(session, check, now)


CHECK = RunKind(Check, cast_of, charged={*REACHED, ReplayStatus.BROKE}, conclude=_conclude)


async def continuations_of(session: Session, uids: Sequence[str]) -> dict[str, str | None]:
    later = await session.scalars(select(Check).where(Check.continues_uid.in_(uids)).order_by(Check.seq))
    return dict.fromkeys(uids) | {str(check.continues_uid): check.uid for check in later}


async def are_hollow(session: Session, uids: Sequence[str]) -> dict[str, bool]:
    """What `Report.is_hollow` says, without reading the replays."""
    sound = set(await session.scalars(select(Check.uid).where(Check.uid.in_(uids), live_passed_a_test())))
    return {uid: uid not in sound for uid in uids}


async def apply_as_configuration(
    session: Session, caller: Caller, check_uid: str, now: datetime
) -> Configuration:
    """Add what the candidate ran as a configuration of the agent. It does not become live."""
    check = await owned(session, caller, Check, check_uid, "check")
    agent = await get_agent(session, caller, check.agent_uid, to_change=True)
    _, candidate = await run_sides(session, check.uid)
    if candidate.model_uid is None:
        raise Refusal(
            RefusalCode.MODEL_NOT_IN_CATALOG,
            "It checked a model that you serve yourself, and a configuration needs a model from the catalog.",
            "Roll it out with `duetmachines rollout move`.",
        )
    checked = definition_of(await session.get_one(Configuration, candidate.configuration_uid))
    model = await session.get_one(Model, candidate.model_uid)
    if model.removed_at:
        raise Refusal(
            RefusalCode.MODEL_NOT_IN_CATALOG,
            f"The model that was checked, {model.name}, has since been removed from the catalog, or replaced.",
            "Run a new check.",
        )
    return await add_configuration(
        session, caller, agent, checked.model_copy(update={"model": model.name}), now
    )
