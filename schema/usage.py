"""What a month has used of the plan, and the ledger behind it."""

from datetime import date, datetime
from typing import Self

import strawberry
from strawberry import ID

from ..core.kit.clock import month_of, parse_month
from ..core.kit.paging import Window
from ..core.plans import ledger, tables
from ..core.plans.tables import Allowance
from .context import Info
from .paging import FIRST, Connection, connection

strawberry.enum(Allowance)


@strawberry.type(description="One allowance in one UTC month, in conversations.")
class Balance:
    used: int
    reserved: int = strawberry.field(description="What running jobs still hold.")
    limit: int | None = strawberry.field(description="Null is unlimited.")
    left: int | None

    @classmethod
    def of(cls, balance: ledger.Balance) -> Self:
        return cls(used=balance.used, reserved=balance.reserved, limit=balance.limit, left=balance.left)


@strawberry.type(description="One job's line in the ledger.")
class Reservation:
    job_uid: ID
    description: str
    allowance: Allowance
    reserved: int
    used: int = strawberry.field(description="Includes `interrupted`.")
    interrupted: int = strawberry.field(description="Conversations cut short and played again.")
    given_back: int = strawberry.field(description="Zero until the job ends.")
    created_at: datetime
    closed_at: datetime | None

    @classmethod
    def of(cls, row: tables.Reservation) -> Self:
        return cls(
            job_uid=ID(row.job_uid),
            description=row.description,
            allowance=row.allowance,
            reserved=row.reserved,
            used=row.used + row.interrupted,
            interrupted=row.interrupted,
            given_back=row.reserved - row.used if row.closed_at else 0,
            created_at=row.created_at,
            closed_at=row.closed_at,
        )


@strawberry.type
class Usage:
    month: str
    simulated: Balance
    judged: Balance
    first_day: strawberry.Private[date]

    @strawberry.field(description="Newest first.")
    async def reservations(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[Reservation]:
        page = await info.context.call(ledger.reservations, self.first_day, Window(first, after))
        return connection(page, Reservation.of)


@strawberry.type
class Query:
    @strawberry.field(description="This UTC month, or one written as `2026-11`.")
    async def usage(self, info: Info, month: str | None = None) -> Usage:
        context = info.context
        async with context.transaction() as session:
            day = month_of(context.now) if month is None else parse_month(month)
            balances = await ledger.balances(session, context.caller.workspace_uid, day, context.now)
        return Usage(
            month=f"{day:%Y-%m}",
            simulated=Balance.of(balances[Allowance.SIMULATED]),
            judged=Balance.of(balances[Allowance.JUDGED]),
            first_day=day,
        )
