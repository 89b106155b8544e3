"""The allowance ledger: reserve the most a job may run, count what it uses, give back the rest.

All of it is charged to the UTC month of the reservation, however long the job runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sqlalchemy import func, select, update

from ..kit.clock import month_of
from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, Shortfall
from ..kit.text import count
from ..workspaces.callers import Caller
from .plans import limits_at, lock_allowances
from .tables import Allowance, Reservation


@dataclass(frozen=True)
class Balance:
    allowance: Allowance
    used: int
    reserved: int
    """What running jobs still hold."""
    limit: int | None

    @property
    def left(self) -> int | None:
        return None if self.limit is None else max(0, self.limit - self.used - self.reserved)

    def require(self, needed: int, job: str) -> None:
        if self.left is None or needed <= self.left:
            return
        held = f", {self.reserved:,} held by running jobs" if self.reserved else ""
        raise Refusal(
            RefusalCode.ALLOWANCE_EXCEEDED,
            f"{job} needs {count(needed, f'{self.allowance} conversation')} and the plan has {self.left:,} "
            f"left this month ({self.limit:,} allowed, {self.used:,} used{held}).",
            f"Ask the operator to raise the plan (`duetmachines plans set --{self.allowance} N`), "
            "or wait for the 1st, UTC.",
            shortfall=Shortfall(needed, self.left),
        )


async def balances(
    session: Session, workspace_uid: str, month: date, now: datetime
) -> dict[Allowance, Balance]:
    month_start = datetime(month.year, month.month, 1, tzinfo=UTC)
    month_end = (month_start + timedelta(days=31)).replace(day=1) - timedelta(microseconds=1)
    limits = (await limits_at(session, [workspace_uid], min(now, month_end)))[workspace_uid]
    held = func.sum(Reservation.reserved - Reservation.used).filter(Reservation.closed_at.is_(None))
    rows = await session.execute(
        select(
            Reservation.allowance,
            func.sum(Reservation.used + Reservation.interrupted),
            func.coalesce(held, 0),
        )
        .where(Reservation.workspace_uid == workspace_uid, Reservation.month == month_start.date())
        .group_by(Reservation.allowance)
    )
    sums = {allowance: (used, reserved) for allowance, used, reserved in rows}
    return {each: Balance(each, *sums.get(each, (0, 0)), limits[each]) for each in Allowance}


async def balance(session: Session, workspace_uid: str, allowance: Allowance, now: datetime) -> Balance:
    return (await balances(session, workspace_uid, month_of(now), now))[allowance]


async def reserve(
    session: Session,
    workspace_uid: str,
    allowance: Allowance,
    amount: int,
    *,
    job_uid: str,
    job: str,
    now: datetime,
) -> None:
    # Reservations take turns, so two jobs cannot both be promised the same remainder.
    await lock_allowances(session, workspace_uid)
    (await balance(session, workspace_uid, allowance, now)).require(amount, job)
    session.add(
        Reservation(
            uid=new_uid("rsv"),
            created_at=now,
            workspace_uid=workspace_uid,
            job_uid=job_uid,
            description=job,
            allowance=allowance,
            month=month_of(now),
            reserved=amount,
            used=0,
            interrupted=0,
            closed_at=None,
        )
    )


async def charge(session: Session, job_uid: str, *, used: int = 0, interrupted: int = 0) -> None:
    """Call it in the transaction that stores the work being counted, so that it is counted exactly once."""
    if used or interrupted:
        await session.execute(
            update(Reservation)
            .where(Reservation.job_uid == job_uid)
            .values(used=Reservation.used + used, interrupted=Reservation.interrupted + interrupted)
        )


async def give_back(session: Session, job_uid: str, now: datetime) -> None:
    await session.execute(
        update(Reservation)
        .where(Reservation.job_uid == job_uid, Reservation.closed_at.is_(None))
        .values(closed_at=now)
    )


async def reservations(session: Session, caller: Caller, month: date, window: Window) -> Page[Reservation]:
    mine = Reservation.workspace_uid == caller.workspace_uid
    return await page(
        session, Reservation, mine, Reservation.month == month, window=window, newest_first=True
    )


async def reservations_by_job(
    session: Session, caller: Caller, job_uids: Sequence[str]
) -> dict[str, Reservation]:
    rows = await session.scalars(
        select(Reservation).where(
            Reservation.workspace_uid == caller.workspace_uid, Reservation.job_uid.in_(job_uids)
        )
    )
    return {row.job_uid: row for row in rows}
