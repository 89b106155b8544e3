"""Training verification: the agent's tests on the base model and on the trained one."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from ..agents.tables import Agent
from ..checks.checks import configuration_to_check
from ..checks.preflight import require_ready
from ..checks.proposals import (
    Proposal,
    begin,
    cast_of,
    propose,
    propose_own_side,
    propose_side,
    tests_to_replay,
)
from ..checks.reports import run_report
from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import invalid
from ..kit.runtime import Runtime
from ..replays.own_models import own_model_of
from ..replays.runner import RunKind
from ..replays.runs import RunStarted, end_run
from ..replays.tables import REACHED, ReplayStatus, RunStatus, Test
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .exposure import all_seen, seen_tests
from .improvement import conclude
from .serving import serving_of
from .tables import Training, Verification
from .trainings import get_training

REPLAYS_A_SIDE = 5


class VerificationStarted(RunStarted, frozen=True):
    pass


@dataclass(frozen=True)
class Proposed:
    run: Proposal
    seen: list[Test]
    base_model: str

    @property
    def notes(self) -> list[str]:
        base = self.run.sides[0].subject.endpoint.name
        return [f"It takes {base} to be the base model, {self.base_model}, untrained."] + [
            f"Left out, since the model was trained on its customer: {test.name}" for test in self.seen
        ]


async def propose_verification(
    session: Session, caller: Caller, runtime: Runtime, uid: str, base_model: str | None, now: datetime
) -> Proposed:
    """`base_model` is from the catalog. Without it, the base is the one that is served beside the trained model."""
    caller.require(Role.ADMIN, "spend a trained model's key on a verification")
    training = await get_training(session, caller, uid)
    serving, agent = await serving_of(session, training), await session.get_one(Agent, training.agent_uid)
    configuration, own = await configuration_to_check(session, agent), own_model_of(serving.own_model)
    if base_model is not None:
        base = await propose_side(session, runtime, configuration, now, base_model)
    elif serving.base_name:
        beside = msgspec.structs.replace(own, uid=f"{own.uid}_base", name=serving.base_name)
        base = propose_own_side(runtime, configuration, beside)
    else:
        raise invalid(
            f"Duet does not know where the base model, {training.base_model}, is served.",
            "Name it in the catalog with --base, or beside the trained one with `training serve --base-name`.",
        )
    tests, seen = (
        await tests_to_replay(session, caller, agent),
        await seen_tests(session, agent.uid, training.dataset_uid),
    )
    if not (unseen := [test for test in tests if test not in seen]):
        raise all_seen()
    sides = [base, propose_own_side(runtime, configuration, own)]
    job = f"Verifying {own.name} against its base on {agent.name}"
    run = await propose(session, runtime, job, agent, sides, unseen, most_repeats=REPLAYS_A_SIDE, now=now)
    return Proposed(run, [test for test in tests if test in seen], training.base_model)


async def start_verification(
    runtime: Runtime, caller: Caller, uid: str, base_model: str | None, now: datetime
) -> Verification:
    async with runtime.database.transaction() as session:
        proposed = await propose_verification(session, caller, runtime, uid, base_model, now)
    await require_ready(runtime, proposed.run)
    run = Verification(
        uid=new_uid("vrf"),
        training_uid=uid,
        improvement=None,
        seen_test_uids=[test.uid for test in proposed.seen],
    )
    async with runtime.database.transaction() as session:
        await begin(session, caller, proposed.run, run, VerificationStarted(run.uid), REPLAYS_A_SIDE, now)
    return run


async def _conclude(session: Session, run: Verification, now: datetime) -> None:
    report = await run_report(session, run.uid)
    run.improvement = conclude([test.pair for test in report.tests]).improvement
    await end_run(session, run, RunStatus.FINISHED, now)


VERIFICATION = RunKind(Verification, cast_of, charged={*REACHED, ReplayStatus.BROKE}, conclude=_conclude)


async def verifications_of(session: Session, training: Training, window: Window) -> Page[Verification]:
    own = Verification.training_uid == training.uid
    return await page(session, Verification, own, window=window, newest_first=True)
