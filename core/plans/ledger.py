"""The allowance ledger: reserve the most a job may run, count what it uses, give back the rest.

All of it is charged to the UTC month of the reservation, however long the job runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert

from ..kit.clock import MICROSECOND, month_after, month_of, start_of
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
            f"Wait for the 1st, UTC, or ask for more with `duetmachines plans request --{self.allowance} N`. "
            f"The operator raises the plan with `duetmachines plans set --{self.allowance} N`.",
            shortfall=Shortfall(needed, self.left),
        )


async def balances_by_workspace(
    session: Session, workspace_uids: Sequence[str], month: date, now: datetime
) -> dict[str, dict[Allowance, Balance]]:
    month_end = start_of(month_after(month)) - MICROSECOND
    limits = await limits_at(session, workspace_uids, min(now, month_end))
    held = func.sum(Reservation.reserved - Reservation.used).filter(Reservation.closed_at.is_(None))
    rows = await session.execute(
        select(
            Reservation.workspace_uid,
            Reservation.allowance,
            func.sum(Reservation.used + Reservation.interrupted),
            func.coalesce(held, 0),
        )
        .where(Reservation.workspace_uid.in_(workspace_uids), Reservation.month == month)
        .group_by(Reservation.workspace_uid, Reservation.allowance)
    )
    sums = {(uid, allowance): (used, reserved) for uid, allowance, used, reserved in rows}
    return {
        uid: {each: Balance(each, *sums.get((uid, each), (0, 0)), limits[uid][each]) for each in Allowance}
        for uid in workspace_uids
    }


async def balances(
    session: Session, workspace_uid: str, month: date, now: datetime
) -> dict[Allowance, Balance]:
    return (await balances_by_workspace(session, [workspace_uid], month, now))[workspace_uid]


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
    await _add(session, workspace_uid, allowance, amount, job_uid, job, now)


async def draw(
    session: Session,
    workspace_uid: str,
    allowance: Allowance,
    most: int,
    *,
    job_uid: str,
    job: str,
    now: datetime,
) -> int:
    """For work that has no end: reserve up to `most` more on one line, and say how many that was."""
    await lock_allowances(session, workspace_uid)
    left = (await balance(session, workspace_uid, allowance, now)).left
    if amount := most if left is None else min(most, left):
        await _add(session, workspace_uid, allowance, amount, job_uid, job, now)
    return amount


async def _add(
    session: Session,
    workspace_uid: str,
    allowance: Allowance,
    amount: int,
    job_uid: str,
    job: str,
    now: datetime,
) -> None:
    line = insert(Reservation).values(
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
    )
    more = {"reserved": Reservation.reserved + amount, "closed_at": None}
    await session.execute(line.on_conflict_do_update(index_elements=["job_uid"], set_=more))


async def settle_drawn(
    session: Session, job_uid: str, *, used: int, unused: int, ended_at: datetime | None
) -> None:
    """Count some of what was drawn, and put some back. `ended_at` closes the line until the next draw."""
    await session.execute(
        update(Reservation)
        .where(Reservation.job_uid == job_uid)
        .values(used=Reservation.used + used, reserved=Reservation.reserved - unused, closed_at=ended_at)
    )


async def interrupt_drawn(session: Session, job_uid: str, now: datetime) -> None:
    """What was drawn and never settled was under way when its worker stopped, and counts."""
    await session.execute(
        update(Reservation)
        .where(Reservation.job_uid == job_uid, Reservation.closed_at.is_(None))
        .values(
            interrupted=Reservation.interrupted + Reservation.reserved - Reservation.used,
            reserved=Reservation.used,
            closed_at=now,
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
