"""Plans, and requests for another."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Self

import msgspec
import strawberry
from strawberry import ID

from ..core.kit.paging import Window
from ..core.kit.refusals import invalid
from ..core.plans import plans, requests, tables
from ..core.plans.tables import Allowance
from ..core.workspaces.workspaces import workspaces_by_uid
from .catalog import PriceInput
from .context import Info, Unscoped
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .workspaces import Workspace


@strawberry.type(description="Dollars per million tokens, as the operator entered them from an invoice.")
class InvoicePrice:
    model: str
    input: Decimal
    cached_input: Decimal | None
    output: Decimal
    entered_at: datetime


@strawberry.type(description="Its allowances are conversations a month, and null is unlimited.")
class Plan:
    uid: ID | None = strawberry.field(description="Null for the starter plan, as is `since`.")
    since: datetime | None
    simulated: int | None
    judged: int | None
    percentage: Decimal | None = strawberry.field(
        description="Of the billing price, for the operator's models. Null is no inference billing."
    )
    monthly_minimum: Decimal
    invoice_prices: list[InvoicePrice] = strawberry.field(
        description="If there are any, the catalog's prices bill nothing in this workspace."
    )

    @classmethod
    def of(cls, row: tables.Plan | None) -> Self:
        limits = row.limits if row else plans.STARTER
        return cls(
            uid=ID(row.uid) if row else None,
            since=row.created_at if row else None,
            simulated=limits[Allowance.SIMULATED],
            judged=limits[Allowance.JUDGED],
            percentage=row.percentage if row else None,
            monthly_minimum=row.monthly_minimum if row else Decimal(0),
            invoice_prices=[
                InvoicePrice(model=model, **msgspec.structs.asdict(price))
                for model, price in plans.invoice_prices_of(row).items()
            ],
        )


@strawberry.type
class RequestedLimit:
    conversations: int | None = strawberry.field(description="Null is unlimited.")


@strawberry.type
class PlanRequest:
    uid: ID
    created_at: datetime
    requested_by: str
    simulated: RequestedLimit | None = strawberry.field(description="Null if it asks for no change.")
    judged: RequestedLimit | None
    inference_billing: bool
    invoice_price_for: str | None
    note: str | None
    ended_at: datetime | None = strawberry.field(description="Null while it waits.")
    plan_uid: ID | None = strawberry.field(description="The plan that answered it. Null if it was withdrawn.")
    workspace_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.PlanRequest) -> Self:
        limits: dict[str, Any] = {
            each.value: RequestedLimit(conversations=row.limits[each]) if each in row.limits else None
            for each in Allowance
        }
        return cls(
            **{name: getattr(row, name) for name in cls.__annotations__ if name not in limits}, **limits
        )

    @strawberry.field
    async def workspace(self, info: Info) -> Workspace:
        return Workspace.of(await info.context.load(Unscoped(workspaces_by_uid), self.workspace_uid))


@strawberry.input
class LimitInput:
    conversations: int | None = strawberry.field(description="A month's allowance. Null is unlimited.")


def _limits(simulated: LimitInput | None, judged: LimitInput | None) -> plans.Limits:
    given = {Allowance.SIMULATED: simulated, Allowance.JUDGED: judged}
    return {allowance: limit.conversations for allowance, limit in given.items() if limit}


@strawberry.input
class InvoicePriceInput:
    model: str = strawberry.field(description="The current model's name, as the gateway has it.")
    price: PriceInput | None = strawberry.field(description="Null takes it off the plan.")


@strawberry.input(description="What is left out stays as it is.")
class BillingInput:
    percentage: Decimal | None = strawberry.field(default=None, description="0 to 100.")
    monthly_minimum: Decimal | None = None
    ends: bool = strawberry.field(default=False, description="End inference billing, and its minimum.")
    invoice_prices: list[InvoicePriceInput] | None = None

    def value(self) -> plans.BillingChanges:
        given = self.invoice_prices or []
        prices = {e.model: e.price.value() if e.price else None for e in given}
        if len(prices) < len(given):
            raise invalid("A model is given two invoice prices.", "Name each once.")
        return plans.BillingChanges(self.percentage, self.monthly_minimum, self.ends, prices)


PlanResult = Annotated[Plan | Refusal, strawberry.union("PlanResult")]
PlanRequestResult = Annotated[PlanRequest | Refusal, strawberry.union("PlanRequestResult")]


@strawberry.type
class Query:
    @strawberry.field(description="The one in force. Only the operator may name another workspace.")
    async def plan(self, info: Info, workspace: ID | None = None) -> Plan:
        return Plan.of(await info.context.call(plans.get_plan, workspace))

    @strawberry.field(description="Every plan that was put in force, newest first.")
    async def plans(
        self, info: Info, workspace: ID | None = None, first: int = FIRST, after: str | None = None
    ) -> Connection[Plan]:
        return connection(await info.context.call(plans.plans, workspace, Window(first, after)), Plan.of)

    @strawberry.field(description="The workspace's latest.")
    async def plan_request(self, info: Info, workspace: ID | None = None) -> PlanRequest | None:
        row = await info.context.call(requests.latest_request, workspace)
        return PlanRequest.of(row) if row else None

    @strawberry.field(description="For the operator: every workspace's waiting request, oldest first.")
    async def plan_queue(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[PlanRequest]:
        return connection(
            await info.context.call(requests.waiting_requests, Window(first, after)), PlanRequest.of
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For the operator. What is left out stays as it is. It answers the workspace's waiting request."
    )
    @refusable
    async def set_plan(
        self,
        info: Info,
        workspace: ID | None = None,
        simulated: LimitInput | None = None,
        judged: LimitInput | None = None,
        billing: BillingInput | None = None,
    ) -> PlanResult:
        context, changes = info.context, (billing or BillingInput()).value()
        return Plan.of(
            await context.call(plans.set_plan, workspace, _limits(simulated, judged), context.now, changes)
        )

    @strawberry.mutation(
        description="For owners and admins. It takes the place of a request that is waiting."
    )
    @refusable
    async def request_plan(
        self,
        info: Info,
        simulated: LimitInput | None = None,
        judged: LimitInput | None = None,
        inference_billing: bool = False,
        invoice_price_for: str | None = None,
        note: str | None = None,
    ) -> PlanRequestResult:
        wishes = requests.Wishes(_limits(simulated, judged), inference_billing, invoice_price_for, note)
        return PlanRequest.of(await info.context.call(requests.request_plan, wishes, info.context.now))

    @strawberry.mutation(description="For owners and admins.")
    @refusable
    async def withdraw_plan_request(self, info: Info) -> PlanRequestResult:
        return PlanRequest.of(await info.context.call(requests.withdraw_request, info.context.now))
