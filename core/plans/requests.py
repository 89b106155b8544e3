"""A workspace's request for another plan. It waits in the operator's queue until a plan is put in force."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select, update

from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.text import checked_name, require_length
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from ..workspaces.workspaces import get_workspace
from .plans import Limits, check_limits, lock_allowances
from .tables import PlanRequest

MAX_NOTE_LENGTH = 2_000
WAITING = PlanRequest.ended_at.is_(None)


@dataclass(frozen=True)
class Wishes:
    limits: Limits
    inference_billing: bool = False
    invoice_price_for: str | None = None
    note: str | None = None


async def request_plan(session: Session, caller: Caller, wishes: Wishes, now: datetime) -> PlanRequest:
    """It takes the place of one that is still waiting."""
    caller.require(Role.ADMIN, "ask for another plan")
    check_limits(wishes.limits)
    note, model = (wishes.note or "").strip(), wishes.invoice_price_for
    if not (wishes.limits or wishes.inference_billing or model is not None or note):
        raise invalid("The request asks for nothing.", "See `duetmachines plans request --help`.")
    require_length(note, MAX_NOTE_LENGTH, "A note")
    request = PlanRequest(
        uid=new_uid("prq"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        requested_by=caller.email,
        limits={allowance.value: limit for allowance, limit in wishes.limits.items()},
        inference_billing=wishes.inference_billing,
        invoice_price_for=None if model is None else checked_name(model, "a model"),
        note=note or None,
        ended_at=None,
        plan_uid=None,
    )
    await _withdraw(session, caller, now)
    session.add(request)
    audit.record(session, caller, "plan.requested", request.uid, request.limits, now)
    return request


async def withdraw_request(session: Session, caller: Caller, now: datetime) -> PlanRequest:
    caller.require(Role.ADMIN, "withdraw a request for another plan")
    if (request := await _withdraw(session, caller, now)) is None:
        raise Refusal(RefusalCode.CONFLICT, "No request is waiting.", "See `duetmachines plans show`.")
    audit.record(session, caller, "plan.request_withdrawn", request.uid, {}, now)
    return request


async def _withdraw(session: Session, caller: Caller, now: datetime) -> PlanRequest | None:
    await lock_allowances(session, caller.workspace_uid)
    own = update(PlanRequest).where(PlanRequest.workspace_uid == caller.workspace_uid, WAITING)
    return await session.scalar(own.values(ended_at=now).returning(PlanRequest))


async def latest_request(session: Session, caller: Caller, workspace_uid: str | None) -> PlanRequest | None:
    uid = (await get_workspace(session, caller, workspace_uid)).uid
    own = select(PlanRequest).where(PlanRequest.workspace_uid == uid)
    return await session.scalar(own.order_by(PlanRequest.seq.desc()).limit(1))


async def waiting_requests(session: Session, caller: Caller, window: Window) -> Page[PlanRequest]:
    caller.require_operator("see the queue of plan requests")
    return await page(session, PlanRequest, WAITING, window=window)
