"""Inference billing: an agent's terms, the live month, and statements."""

from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import Self

import strawberry
from msgspec import structs
from strawberry import ID

from ..core.billing import bills, files, months, statements, tables
from ..core.kit import refusals
from ..core.kit.clock import month_of, parse_month
from ..core.kit.paging import Window
from ..core.plans.rates import BillingOrigin
from ..core.rollouts import serving
from ..core.workspaces.workspaces import workspaces_by_uid
from .catalog import PriceTier
from .context import Info, Unscoped
from .paging import FIRST, Connection, connection
from .scalars import Count
from .workspaces import Workspace

strawberry.enum(BillingOrigin, description="The catalog's list price, or an invoice price on the plan.")


@strawberry.type(description="What the current model charges. A workspace cannot set it.")
class BillingPrice:
    origin: BillingOrigin
    dated: datetime
    tiers: list[PriceTier] = strawberry.field(description="Cache writes are billed as input.")


@strawberry.type(description="What an answer of the operator's models would cost an agent now.")
class BillingTerms:
    percentage: Decimal | None = strawberry.field(description="Null if the plan has no inference billing.")
    price: BillingPrice | None
    why_no_price: str | None


@strawberry.type(description="One tier of a billing price, in dollars per million tokens.")
class BilledRates:
    input: Decimal
    cached_input: Decimal
    output: Decimal
    origin: BillingOrigin
    dated: datetime


@strawberry.type(description="One agent, model, billing price and plan.")
class BillLine:
    agent_uid: ID
    agent: str = strawberry.field(description="Its name, which outlives it here.")
    model: str
    current_model: str
    plan_uid: ID
    percentage: Decimal
    price: BilledRates
    late_from: str | None = strawberry.field(description="The closed month that its answers were given in.")
    answers: Count
    uncached_input_tokens: Count
    cached_input_tokens: Count
    output_tokens: Count
    current_model_cost: Decimal
    exact_amount: Decimal
    amount: Decimal = strawberry.field(description="Rounded half up to the cent.")

    @classmethod
    def of(cls, line: bills.Line) -> Self:
        fields = structs.asdict(line)
        fields["price"] = BilledRates(**structs.asdict(line.price))
        return cls(**fields)


@strawberry.type(description="The part of the month for which a plan with inference billing is in force.")
class PlanSpan:
    plan_uid: ID
    since: datetime
    until: datetime
    percentage: Decimal
    monthly_minimum: Decimal


@strawberry.type
class Bill:
    month: str
    since: datetime
    until: datetime
    plans: list[PlanSpan]
    lines: list[BillLine]
    metered: Decimal = strawberry.field(description="The sum of the lines.")
    minimum: Decimal = strawberry.field(description="In an open month, if the present plan stays to its end.")
    due: Decimal = strawberry.field(description="The higher of those two.")
    current_models_cost: Decimal = strawberry.field(
        description="What they would have charged for the same tokens."
    )
    saved: Decimal | None = strawberry.field(description="That, less `due`. Null if nothing was metered.")

    @classmethod
    def of(cls, bill: bills.Bill) -> Self:
        fields = structs.asdict(bill)
        fields["plans"] = [PlanSpan(**structs.asdict(span)) for span in bill.plans]
        fields["lines"] = [BillLine.of(line) for line in bill.lines]
        return cls(**fields)


@strawberry.type(description="A closed month. It never changes.")
class Statement:
    uid: ID
    month: str
    closed_at: datetime
    sha256: str = strawberry.field(description="Of its JSON file.")
    row: strawberry.Private[tables.Statement]

    @classmethod
    def of(cls, row: tables.Statement) -> Self:
        return cls(
            uid=ID(row.uid), month=f"{row.month:%Y-%m}", closed_at=row.created_at, sha256=row.sha256, row=row
        )

    @strawberry.field
    def bill(self) -> Bill:
        return Bill.of(files.decode(self.row.content).bill)

    @strawberry.field
    def json_url(self, info: Info) -> str:
        return statements.statement_url(info.context.runtime.settings, self.uid, "json")

    @strawberry.field
    def pdf_url(self, info: Info) -> str:
        return statements.statement_url(info.context.runtime.settings, self.uid, "pdf")

    @strawberry.field
    async def workspace(self, info: Info) -> Workspace:
        return Workspace.of(await info.context.load(Unscoped(workspaces_by_uid), self.row.workspace_uid))


@strawberry.type
class BillingMonth:
    month: str
    closes_at: datetime
    bill: Bill | None = strawberry.field(description="Live until there is a statement.")
    why_no_bill: str | None
    statement: Statement | None


@strawberry.type
class Query:
    @strawberry.field
    async def billing_terms(self, info: Info, agent: str) -> BillingTerms:
        plan, found = await info.context.call(serving.billing_price_of, agent, info.context.now)
        percentage = plan.percentage if plan else None
        if isinstance(found, refusals.Refusal):
            return BillingTerms(percentage=percentage, price=None, why_no_price=str(found))
        tiers = [PriceTier(**asdict(rates)) for rates in found.price.tiers]
        price = BillingPrice(origin=found.origin, dated=found.dated, tiers=tiers)
        return BillingTerms(percentage=percentage, price=price, why_no_price=None)

    @strawberry.field(
        description="This UTC month, or one written as `2026-11`. Only the operator may name another workspace."
    )
    async def billing(
        self, info: Info, month: str | None = None, workspace: ID | None = None
    ) -> BillingMonth:
        now = info.context.now
        day = month_of(now) if month is None else parse_month(month)
        found = await info.context.call(months.billing_month, workspace, day, now)
        return BillingMonth(
            month=f"{day:%Y-%m}",
            closes_at=months.closes_at(day),
            bill=Bill.of(found.bill) if found.bill else None,
            why_no_bill=found.why_no_bill,
            statement=Statement.of(found.statement) if found.statement else None,
        )

    @strawberry.field(description="Newest first. `allWorkspaces` is for the operator.")
    async def statements(
        self,
        info: Info,
        month: str | None = None,
        all_workspaces: bool = False,
        first: int = FIRST,
        after: str | None = None,
    ) -> Connection[Statement]:
        day = None if month is None else parse_month(month)
        page = await info.context.call(statements.statements, all_workspaces, day, Window(first, after))
        return connection(page, Statement.of)

    @strawberry.field
    async def statement(self, info: Info, uid: ID) -> Statement:
        return Statement.of(await info.context.call(statements.get_statement, uid))
