"""Shortlists: one check for each of several candidates, started together and ranked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from sqlalchemy import select

from ..kit.database import Session, new_uid
from ..kit.refusals import invalid, not_found
from ..kit.runtime import Runtime
from ..kit.text import count
from ..replays.runs import cancel_run
from ..workspaces.callers import Caller
from .budgets import Terms
from .checks import begin_check, propose_check
from .measures import cost_ratio
from .preflight import require_ready
from .proposals import Proposal
from .reports import Report
from .tables import Check
from .verdict import Verdict

MAX_CANDIDATES = 8


async def propose_shortlist(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    model_names: Sequence[str],
    terms: Terms | None,
    now: datetime,
) -> list[Proposal]:
    """A model that is named twice is checked once."""
    if not 1 <= len(model_names) <= MAX_CANDIDATES:
        raise invalid(
            f"A shortlist cannot have {count(len(model_names), 'candidate')}.", f"Name 1 to {MAX_CANDIDATES}."
        )
    proposals = [
        await propose_check(session, caller, runtime, reference, name, now, terms) for name in model_names
    ]
    return list({proposal.sides[1].model: proposal for proposal in proposals}.values())


def as_one(proposals: Sequence[Proposal]) -> Proposal:
    """What they take together."""
    first = proposals[0]
    return replace(
        first,
        job=f"Checking {first.agent.name} on {count(len(proposals), 'candidate')}",
        sides=[first.sides[0], *(proposal.sides[1] for proposal in proposals)],
        reserves=sum(proposal.reserves for proposal in proposals),
    )


async def start_shortlist(
    runtime: Runtime,
    caller: Caller,
    reference: str,
    model_names: Sequence[str],
    terms: Terms | None,
    now: datetime,
) -> str:
    """Its uid. All the checks start, or none does."""
    async with runtime.database.transaction() as session:
        proposals = await propose_shortlist(session, caller, runtime, reference, model_names, terms, now)
    await require_ready(runtime, as_one(proposals))
    uid = new_uid("shl")
    async with runtime.database.transaction() as session:
        for proposal in proposals:
            (await begin_check(session, caller, proposal, now)).shortlist_uid = uid
    return uid


async def checks_of(session: Session, caller: Caller, uid: str) -> Sequence[Check]:
    own = select(Check).where(Check.workspace_uid == caller.workspace_uid, Check.shortlist_uid == uid)
    if not (checks := (await session.scalars(own.order_by(Check.seq))).all()):
        raise not_found("shortlist", uid)
    return checks


async def cancel_shortlist(session: Session, caller: Caller, uid: str, now: datetime) -> None:
    """Checks that have their verdicts keep them."""
    for check in await checks_of(session, caller, uid):
        await session.refresh(check, with_for_update=True)
        if not check.has_ended:
            await cancel_run(session, caller, Check, check.uid, now)


def ranked(checks: Sequence[Check], reports: Mapping[str, Report]) -> list[Check]:
    """Best verdict first, and cheapest first among equals."""
    return sorted(checks, key=lambda check: _rank(check.verdict, reports[check.uid]))


def _rank(verdict: Verdict | None, report: Report) -> tuple[int, bool, Decimal, Decimal]:
    """Checks replay their tests in different proportions, so a cost is set against its own check's live side."""
    if verdict is Verdict.PASS and report.is_hollow:
        verdict = Verdict.INCONCLUSIVE
    place = [Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.REGRESSED, None].index(verdict)
    cost = report.sides[1].cost_per_conversation
    return place, cost is None, cost_ratio(*report.sides) or Decimal(0), cost or Decimal(0)
