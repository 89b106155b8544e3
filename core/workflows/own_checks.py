"""Starting a check of a rollout's own candidate, which may be a model that was trained here."""

from datetime import datetime

from ..checks.budgets import Terms
from ..checks.checks import begin_check
from ..checks.preflight import require_ready
from ..checks.proposals import Proposal
from ..checks.tables import Check
from ..kit.database import Session
from ..kit.runtime import Runtime
from ..rollouts.own_checks import propose_own_check
from ..training.exposure import vet
from ..workspaces.callers import Caller


async def preview_own_check(
    session: Session, caller: Caller, runtime: Runtime, reference: str, terms: Terms | None, now: datetime
) -> tuple[Proposal, list[str]]:
    proposal = await propose_own_check(session, caller, runtime, reference, terms, now)
    return proposal, await vet(session, proposal)


async def start_own_check(
    runtime: Runtime, caller: Caller, reference: str, terms: Terms | None, now: datetime
) -> Check:
    async with runtime.database.transaction() as session:
        proposal, _ = await preview_own_check(session, caller, runtime, reference, terms, now)
    await require_ready(runtime, proposal)
    async with runtime.database.transaction() as session:
        return await begin_check(session, caller, proposal, now)
