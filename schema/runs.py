"""What runs share: status, progress, sides, replays, a preview, and being watched."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

import strawberry
from strawberry import ID

from ..core.agents.tables import AgentJob
from ..core.checks import budgets, measures, proposals, reports, verdict
from ..core.kit.paging import Window
from ..core.plans import ledger
from ..core.replays import runs, tables
from ..core.replays.own_models import own_model_of
from ..core.replays.tables import ReplayStatus, RunStatus
from ..core.workspaces.callers import owned
from .catalog import Model, load_model
from .configurations import Configuration, load_configuration
from .context import Info, Unscoped
from .limits import HEAVY
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusal_of
from .replays import Replay, Test
from .usage import Balance, Reservation

if TYPE_CHECKING:
    from .agents import Agent

FASTEST_UPDATE_SECONDS = 0.2
SLOWEST_LOOK_SECONDS = 2

R = TypeVar("R", bound=tables.Run)
J = TypeVar("J", bound=AgentJob)

strawberry.enum(RunStatus)


@strawberry.type(description="`planned` grows when a check gives a test more replays.")
class Progress:
    done: int
    planned: int


@strawberry.type(description="How replays ended. `reached` is `passed` plus `failed`.")
class Tally:
    passed: int
    failed: int
    not_reached: int
    broke: int
    reached: int

    @classmethod
    def of(cls, tally: verdict.Tally) -> Self:
        return cls(**asdict(tally), reached=tally.reached)


@strawberry.type(description="A configuration on a model, and what its replays measured.")
class Side:
    uid: ID
    tally: Tally
    measured_conversations: int = strawberry.field(
        description="The replays behind cost and latency: those whose counterparts on all sides were played out."
    )
    cost: Decimal | None = strawberry.field(description="Their exact total at list price. Null is unknown.")
    cost_per_conversation: Decimal | None = strawberry.field(description="Rounded to 12 decimals.")
    median_first_reply_ms: int | None
    p95_first_reply_ms: int | None
    row: strawberry.Private[tables.Side]

    @classmethod
    def of(cls, measured: measures.Measures) -> Self:
        average = measured.cost_per_conversation
        return cls(
            uid=ID(measured.side.uid),
            tally=Tally.of(measured.tally),
            measured_conversations=measured.conversations,
            cost=measured.cost,
            cost_per_conversation=None if average is None else round(average, 12),
            median_first_reply_ms=measured.median_first_reply_ms,
            p95_first_reply_ms=measured.p95_first_reply_ms,
            row=measured.side,
        )

    @strawberry.field
    async def configuration(self, info: Info) -> Configuration:
        return await load_configuration(info, self.row.configuration_uid)

    @strawberry.field(description="Null for an endpoint agent. A rollout's own model has its upstream's uid.")
    async def model(self, info: Info) -> Model | None:
        return await model_of_side(info, self.row)


async def model_of_side(info: Info, row: tables.Side) -> Model | None:
    if row.own_model:
        own = own_model_of(row.own_model)
        named: dict[str, Any] = {"uid": ID(own.uid), "name": own.name, "served_as": own.name}
        return Model(
            **named,
            created_at=row.created_at,
            probed_at=None,
            removed_at=None,
            operator_served=False,
            provider_uid=None,
        )
    return await load_model(info, row.model_uid)


@strawberry.type(description="One test on one side.")
class SideResult:
    side_uid: ID
    tally: Tally
    reason: str | None = strawberry.field(
        description="The commonest reason among the replays that did not pass."
    )
    replay_uid: ID | None = strawberry.field(description="A replay that shows that reason.")

    @classmethod
    def of(cls, result: reports.SideResult) -> Self:
        return cls(
            side_uid=ID(result.side_uid),
            tally=Tally.of(result.tally),
            reason=result.reason,
            replay_uid=ID(result.replay_uid) if result.replay_uid else None,
        )


@strawberry.interface(description="A job made of replays.")
class Run:
    uid: ID
    status: RunStatus
    error: str | None = strawberry.field(description="Why the run as a whole could not be done.")
    started_by: str
    created_at: datetime
    ended_at: datetime | None
    agent_uid: strawberry.Private[str]

    @strawberry.field
    async def agent(self, info: Info) -> Annotated["Agent", strawberry.lazy(".agents")]:
        from .agents import load_agent

        return await load_agent(info, self.agent_uid)

    @strawberry.field
    async def progress(self, info: Info) -> Progress:
        return await load_progress(info, [self.uid])

    @strawberry.field
    async def reservation(self, info: Info) -> Reservation:
        return Reservation.of(await info.context.load(ledger.reservations_by_job, self.uid))

    @strawberry.field(metadata=HEAVY)
    async def sides(self, info: Info) -> list[Side]:
        return [Side.of(side) for side in (await self.report(info)).sides]

    @strawberry.field
    async def replays(
        self,
        info: Info,
        test: ID | None = None,
        status: ReplayStatus | None = None,
        first: int = FIRST,
        after: str | None = None,
    ) -> Connection[Replay]:
        page = await info.context.load(runs.replay_pages, self.uid, test, status, Window(first, after))
        return connection(page, Replay.of)

    async def report(self, info: Info) -> reports.Report:
        return await info.context.load(Unscoped(reports.reports_of), self.uid)


def run_fields(row: tables.Run) -> dict[str, Any]:
    names = ("uid", "status", "error", "started_by", "created_at", "ended_at", "agent_uid")
    return {name: getattr(row, name) for name in names}


async def load_progress(info: Info, run_uids: Sequence[str]) -> Progress:
    each = (await info.context.load_many(Unscoped(runs.progress_of), run_uids)).values()
    return Progress(done=sum(one.done for one in each), planned=sum(one.planned for one in each))


@strawberry.type(description="What starting would do. Asking reserves nothing and calls no model.")
class Preview:
    test_count: int
    left_out: list[Test] = strawberry.field(
        description="Their last replays on live never reached their point."
    )
    reserves: int = strawberry.field(description="Simulated conversations. What is not used is given back.")
    margin_points: float | None = strawberry.field(
        description="For a decisive check, whose budget is `reserves`."
    )
    fewest_replays: int | None = strawberry.field(
        description="What a decisive check takes to pass if no pair of replays disagrees."
    )
    allowance: Balance
    notes: list[str]
    refusal: Refusal | None = strawberry.field(description="Set when the allowance cannot pay for it.")

    @classmethod
    def of(cls, proposal: proposals.Proposal, notes: Sequence[str] = ()) -> Self:
        margin = proposal.margin
        return cls(
            margin_points=margin,
            fewest_replays=None if margin is None else budgets.likely_replays(len(proposal.tests), margin, 0),
            test_count=len(proposal.tests),
            left_out=[Test.of(test) for test in proposal.left_out],
            reserves=proposal.reserves,
            allowance=Balance.of(proposal.balance),
            notes=list(notes),
            refusal=refusal_of(proposal.require_allowance),
        )


PreviewResult = Annotated[Preview | Refusal, strawberry.union("PreviewResult")]


def watch_run(info: Info, table: type[R], uid: str, *, every_step: bool) -> AsyncGenerator[R]:
    """The run as it is now, then after each step or only at its end."""

    async def state(run: R) -> object:
        return (run.status, await load_progress(info, [uid])) if every_step else run.has_ended

    return watch_job(info, table, uid, state)


async def watch_job(
    info: Info, table: type[J], uid: str, state_of: Callable[[J], Awaitable[object]]
) -> AsyncGenerator[J]:
    """The job as it is now, and whenever its state changes, until it ends. It goes on if the watcher leaves."""
    context = info.context
    last: object = None
    async with aclosing(context.runtime.changes.watch(uid, at_least_every=SLOWEST_LOOK_SECONDS)) as wakings:
        async for _ in wakings:
            await context.refresh()
            job = await context.call(owned, table, uid, runs.noun_of(table))
            if (state := await state_of(job)) != last:
                last = state
                yield job
            if job.has_ended:
                return
            await asyncio.sleep(FASTEST_UPDATE_SECONDS)
