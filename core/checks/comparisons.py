"""Comparisons: every test on each of several configurations. The deploy gate is a comparison of one."""

from collections.abc import Sequence
from datetime import datetime

from ..agents.agents import get_agent, get_configuration, live_configuration
from ..kit.database import Session, new_uid
from ..kit.refusals import invalid
from ..kit.runtime import Runtime
from ..kit.text import count
from ..replays.runner import RunKind
from ..replays.runs import RunStarted, end_run
from ..replays.tables import PLAYED, RunStatus
from ..workspaces.callers import Caller
from .preflight import require_ready
from .proposals import Proposal, begin, cast_of, propose, propose_side, tests_to_replay
from .tables import Comparison

MAX_REPEATS = 5
MAX_CONFIGURATIONS = 8


class ComparisonStarted(RunStarted, frozen=True):
    pass


async def propose_comparison(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    agent_reference: str,
    configuration_uids: Sequence[str] | None,
    repeats: int,
    now: datetime,
) -> Proposal:
    """Without `configuration_uids`, the live configuration alone."""
    agent = await get_agent(session, caller, agent_reference)
    if configuration_uids is None:
        configuration_uids = [(await live_configuration(session, agent)).uid]
    uids = list(dict.fromkeys(configuration_uids))
    if not 1 <= repeats <= MAX_REPEATS:
        raise invalid(f"A comparison cannot have {repeats} repeats.", f"Ask for 1 to {MAX_REPEATS}.")
    if not 1 <= len(uids) <= MAX_CONFIGURATIONS:
        raise invalid(
            f"A comparison cannot have {len(uids)} configurations.", f"Name 1 to {MAX_CONFIGURATIONS}."
        )
    configurations = [await get_configuration(session, caller, agent, uid) for uid in uids]
    tests = await tests_to_replay(session, caller, agent)
    sides = [await propose_side(session, runtime, configuration, now) for configuration in configurations]
    job = f"Replaying {agent.name} on {count(len(sides), 'configuration')}"
    return await propose(session, runtime, job, agent, sides, tests, most_repeats=repeats, now=now)


async def start_comparison(
    runtime: Runtime,
    caller: Caller,
    agent_reference: str,
    configuration_uids: Sequence[str] | None,
    repeats: int,
    now: datetime,
) -> Comparison:
    async with runtime.database.transaction() as session:
        proposal = await propose_comparison(
            session, caller, runtime, agent_reference, configuration_uids, repeats, now
        )
    await require_ready(runtime, proposal)
    comparison = Comparison(uid=new_uid("cmp"), repeats=repeats)
    async with runtime.database.transaction() as session:
        await begin(session, caller, proposal, comparison, ComparisonStarted(comparison.uid), repeats, now)
    return comparison


async def _conclude(session: Session, comparison: Comparison, now: datetime) -> None:
    await end_run(session, comparison, RunStatus.FINISHED, now)


COMPARISON = RunKind(Comparison, cast_of, charged=PLAYED, conclude=_conclude)
