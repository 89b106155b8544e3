"""The watch on new releases, and warnings of shutdowns."""

from datetime import date, datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.checks import tables as check_tables
from ..core.kit.paging import Window
from ..core.releases import shutdowns, tables, watches
from ..core.releases.tables import ReleaseCheckStatus
from ..core.workspaces.callers import owned_by_uid
from .agents import Agent, load_agent
from .catalog import Model, load_model
from .checks import Check
from .context import Info
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable

strawberry.enum(ReleaseCheckStatus, description="After `STARTED`, the rest is told by the check.")


@strawberry.type(description="What a release would meet today, the watch's own budget aside.")
class ReleaseOutlook:
    reserves: int | None = strawberry.field(
        description="The simulated conversations that one check of the current tests reserves."
    )
    refusal: Refusal | None = strawberry.field(description="Set when it would not be checked.")


@strawberry.type(
    description="While it is on, the agent is checked once on each model that joins the catalog."
)
class ReleaseWatch:
    agent: Agent
    is_on: bool
    started_at: datetime | None
    monthly_checks: int = strawberry.field(description="The most checks that it starts in a UTC month.")
    checks_this_month: int

    @classmethod
    def of(cls, state: watches.WatchState) -> Self:
        return cls(
            agent=Agent.of(state.agent),
            is_on=state.started_at is not None,
            started_at=state.started_at,
            monthly_checks=state.monthly_checks,
            checks_this_month=state.checks_this_month,
        )

    @strawberry.field(metadata=PREVIEW)
    async def outlook(self, info: Info) -> ReleaseOutlook:
        context = info.context
        outlook = await context.call(watches.outlook_of, context.runtime, self.agent.uid, context.now)
        return ReleaseOutlook(
            reserves=outlook.reserves, refusal=Refusal.of(outlook.refusal) if outlook.refusal else None
        )


@strawberry.type(description="What an agent's watch did about one release.")
class ReleaseCheck:
    uid: ID
    created_at: datetime
    status: ReleaseCheckStatus
    reason: str | None = strawberry.field(description="Why it was not checked. It is not tried again.")
    agent_uid: strawberry.Private[str]
    model_uid: strawberry.Private[str]
    check_uid: strawberry.Private[str | None]

    @classmethod
    def of(cls, row: tables.ReleaseCheck) -> Self:
        return cls(
            uid=ID(row.uid),
            created_at=row.created_at,
            status=row.status,
            reason=row.reason,
            agent_uid=row.agent_uid,
            model_uid=row.model_uid,
            check_uid=row.check_uid,
        )

    @strawberry.field
    async def agent(self, info: Info) -> Agent:
        return await load_agent(info, self.agent_uid)

    @strawberry.field
    async def model(self, info: Info) -> Model:
        model = await load_model(info, self.model_uid)
        assert model is not None
        return model

    @strawberry.field
    async def check(self, info: Info) -> Check | None:
        if self.check_uid is None:
            return None
        return Check.of(await info.context.load(owned_by_uid, self.check_uid, check_tables.Check))


@strawberry.type(description="An agent runs a model whose provider has announced its shutdown.")
class ShutdownWarning:
    agent: Agent
    model: str = strawberry.field(description="As the agent names it.")
    shutdown_date: date
    shutdown: strawberry.Private[shutdowns.Shutdown]

    @classmethod
    def of(cls, shutdown: shutdowns.Shutdown) -> Self:
        return cls(
            agent=Agent.of(shutdown.agent),
            model=shutdown.model,
            shutdown_date=shutdown.day,
            shutdown=shutdown,
        )

    @strawberry.field
    def message(self, info: Info) -> str:
        return self.shutdown.describe(info.context.now)

    @strawberry.field(description="Up to 3 catalog models to check, the likeliest first.", metadata=HEAVY)
    async def candidates(self, info: Info) -> list[Model]:
        async with info.context.transaction() as session:
            return list(
                map(Model.of, await shutdowns.candidates_for(session, self.shutdown, info.context.now))
            )


ReleaseWatchResult = Annotated[ReleaseWatch | Refusal, strawberry.union("ReleaseWatchResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def release_watch(self, info: Info, agent: str) -> ReleaseWatch:
        return ReleaseWatch.of(await info.context.call(watches.watch_state, agent, info.context.now))

    @strawberry.field(description="Of one agent, or of the whole workspace. Newest first.")
    async def release_checks(
        self, info: Info, agent: str | None = None, first: int = FIRST, after: str | None = None
    ) -> Connection[ReleaseCheck]:
        page = await info.context.call(watches.release_checks, agent, Window(first, after))
        return connection(page, ReleaseCheck.of)

    @strawberry.field(description="Of one agent, or of the whole workspace. Soonest first.", metadata=PREVIEW)
    async def shutdown_warnings(
        self, info: Info, agent: str | None = None, first: int = FIRST, after: str | None = None
    ) -> Connection[ShutdownWarning]:
        page = await info.context.call(shutdowns.shutdowns, agent, Window(first, after), info.context.now)
        return connection(page, ShutdownWarning.of)


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For owners and admins. Without `monthlyChecks`, the budget stays as it is."
    )
    @refusable
    async def set_release_watch(
        self, info: Info, agent: str, is_on: bool, monthly_checks: int | None = None
    ) -> ReleaseWatchResult:
        return ReleaseWatch.of(
            await info.context.call(watches.set_watch, agent, is_on, monthly_checks, info.context.now)
        )
