"""A run before it starts: what it would replay, on what, and every reason to refuse it while that is free."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import inspect

from ..agents import agents
from ..agents.declared import current
from ..agents.tables import Agent, Configuration
from ..catalog.models import endpoint_of, get_model
from ..catalog.roles import model_for, role_names
from ..catalog.tables import Model, ModelRole
from ..kit import outbox
from ..kit.database import Session, new_uid
from ..kit.definitions import field_path
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from ..plans import ledger
from ..plans.tables import Allowance
from ..replays import tests as stored_tests
from ..replays.engine import Helpers
from ..replays.own_models import OwnModel, own_model_of
from ..replays.runner import Cast
from ..replays.runs import plan_replays, run_sides
from ..replays.subjects import Subject
from ..replays.tables import Run, RunStatus, Side, Test
from ..workspaces import audit
from ..workspaces.callers import Caller
from .budgets import likely_replays

# Larger runs would keep people who are waiting on a small one from a worker.
MOST_REPLAYS_INTERACTIVE = 2000


@dataclass(frozen=True)
class ProposedSide:
    configuration: Configuration
    model: Model | None
    subject: Subject
    own_model: OwnModel | None = None


@dataclass(frozen=True)
class Proposal:
    job: str
    agent: Agent
    sides: list[ProposedSide]
    tests: list[Test]
    left_out: list[Test]
    simulator: Model | None
    verifier: Model | None
    reserves: int
    balance: ledger.Balance
    margin: float | None = None
    """For a decisive check, whose budget is what it reserves."""

    def require_allowance(self) -> None:
        try:
            self.balance.require(self.reserves, self.job)
        except Refusal as refusal:
            if self.margin is None:
                raise
            fewest = likely_replays(len(self.tests), self.margin, 0)
            remedy = (
                f"Give a smaller --budget: a pass takes at least {fewest:,}, and fewer at a wider --margin. "
                "Or ask the operator for a larger plan."
            )
            raise Refusal(refusal.code, refusal.message, remedy, shortfall=refusal.shortfall) from None


async def tests_to_replay(session: Session, caller: Caller, agent: Agent) -> list[Test]:
    every = await current(session, caller, agent, Test)
    if tests := [test for test in every if not test.set_aside]:
        return tests
    raise Refusal(
        RefusalCode.NO_TESTS,
        f"{agent.name} has no tests{' but those of dismissed findings' if every else ''}, "
        "so there is nothing to replay.",
        "Build some from its traffic with `duetmachines tests build`, or add `tests` to its agent file.",
    )


async def propose_side(
    session: Session,
    runtime: Runtime,
    configuration: Configuration,
    now: datetime,
    model_name: str | None = None,
) -> ProposedSide:
    """The configuration on its own model, or on `model_name`."""
    model_name = model_name if model_name is not None else agents.definition_of(configuration).model
    model = None if model_name is None else await get_model(session, model_name)
    subject = await _subject(session, runtime, configuration, model.uid if model else None, now)
    return ProposedSide(configuration, model, subject)


def propose_own_side(runtime: Runtime, configuration: Configuration, own: OwnModel) -> ProposedSide:
    subject = Subject(agents.definition_of(configuration), own.endpoint(runtime.sealer))
    return ProposedSide(configuration, None, subject, own)


async def side_name(session: Session, side: Side) -> str:
    """Its model's."""
    if side.model_uid:
        return (await session.get_one(Model, side.model_uid)).name
    return own_model_of(side.own_model).name if side.own_model else "the agent's endpoint"


async def propose(
    session: Session,
    runtime: Runtime,
    job: str,
    agent: Agent,
    sides: list[ProposedSide],
    tests: list[Test],
    *,
    left_out: Sequence[Test] = (),
    most_repeats: int,
    now: datetime,
) -> Proposal:
    definitions = [stored_tests.definition_of(test) for test in tests]
    for side in sides:
        for test in definitions:
            if mistake := next(test.mistakes_in_running(side.subject.configuration), None):
                raise invalid(
                    f"The test {test.name!r} does not fit configuration {side.configuration.number}: "
                    f"{field_path(mistake.location)}: {mistake.message}",
                    "Correct the test or the configuration in the agent file, and apply it.",
                )

    settings = runtime.settings
    simulator = verifier = None
    if played := next((test for test in definitions if test.customer.goal), None):
        simulator = await model_for(
            session, settings, ModelRole.SIMULATOR, f"The test {played.name!r} has a goal, so it"
        )
    elif (await role_names(session, settings))[ModelRole.SIMULATOR]:
        # Not needed, but it can stand in for a tool that a test has no result for.
        simulator = await model_for(session, settings, ModelRole.SIMULATOR, "A tool without a result")
    if ruled := next((test for test in definitions if test.rubrics), None):
        verifier = await model_for(
            session, settings, ModelRole.VERIFIER, f"The test {ruled.name!r} has a rubric, so it"
        )
    for helper in filter(None, (simulator, verifier)):
        # Refuses if the helper's provider is off.
        await endpoint_of(session, helper.uid, runtime.sealer, now)

    balance = await ledger.balance(session, agent.workspace_uid, Allowance.SIMULATED, now)
    reserves = len(sides) * most_repeats * len(tests)
    return Proposal(job, agent, sides, tests, list(left_out), simulator, verifier, reserves, balance)


async def begin(
    session: Session,
    caller: Caller,
    proposal: Proposal,
    run: Run,
    event: outbox.Event,
    repeats: int,
    now: datetime,
) -> None:
    """Reserve, store the run with its first replays, and ask for a worker: all of it or none.

    Tests that are drafts are stored with it.
    """
    await ledger.reserve(
        session,
        caller.workspace_uid,
        Allowance.SIMULATED,
        proposal.reserves,
        job_uid=run.uid,
        job=proposal.job,
        now=now,
    )
    run.created_at, run.workspace_uid, run.agent_uid = now, caller.workspace_uid, proposal.agent.uid
    run.status, run.started_by, run.epoch, run.error, run.ended_at = (
        RunStatus.QUEUED,
        caller.email,
        0,
        None,
        None,
    )
    run.simulator_model_uid = proposal.simulator.uid if proposal.simulator else None
    run.verifier_model_uid = proposal.verifier.uid if proposal.verifier else None
    session.add(run)
    session.add_all(test for test in proposal.tests if inspect(test).transient)
    await session.flush()
    sides = [
        Side(
            uid=new_uid("sid"),
            created_at=now,
            workspace_uid=run.workspace_uid,
            run_uid=run.uid,
            position=position,
            configuration_uid=side.configuration.uid,
            model_uid=side.model.uid if side.model else None,
            own_model=side.own_model.stored() if side.own_model else None,
        )
        for position, side in enumerate(proposal.sides)
    ]
    session.add_all(sides)
    await plan_replays(session, run, sides, (test.uid for test in proposal.tests), range(repeats), now)
    queue = outbox.Queue.INTERACTIVE if proposal.reserves <= MOST_REPLAYS_INTERACTIVE else outbox.Queue.BULK
    await outbox.emit(session, event, key=run.uid, queue=queue, run_at=now)
    details = {"agent": proposal.agent.name, "description": proposal.job, "reserved": proposal.reserves}
    audit.record(session, caller, f"{run.kind}.started", run.uid, details, now)


async def cast_of(session: Session, runtime: Runtime, run: Run) -> Cast:
    """Prices are those of the run's start, so that resuming it cannot change what it measures."""
    subjects = {}
    for side in await run_sides(session, run.uid):
        configuration = await session.get_one(Configuration, side.configuration_uid)
        if side.own_model:
            subjects[side.uid] = propose_own_side(
                runtime, configuration, own_model_of(side.own_model)
            ).subject
        else:
            subjects[side.uid] = await _subject(
                session, runtime, configuration, side.model_uid, run.created_at
            )
    helpers = {}
    for role, uid in (("simulator", run.simulator_model_uid), ("verifier", run.verifier_model_uid)):
        if uid:
            endpoint = await endpoint_of(session, uid, runtime.sealer, run.created_at)
            helpers[role] = replace(endpoint, name=f"The {role} ({endpoint.name})")
    return Cast(subjects, Helpers(**helpers))


async def _subject(
    session: Session,
    runtime: Runtime,
    configuration: Configuration,
    model_uid: str | None,
    priced_at: datetime,
) -> Subject:
    if model_uid is None:
        endpoint = agents.endpoint_of_agent(configuration, runtime.sealer)
    else:
        endpoint = await endpoint_of(session, model_uid, runtime.sealer, priced_at)
    return Subject(agents.definition_of(configuration), endpoint)
