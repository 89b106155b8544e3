"""Moving a rollout, its settings, and checking its candidate."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from decimal import Decimal

import strawberry

from ..core.agents.agents import get_agent
from ..core.rollouts import moves, rollouts, upstreams
from ..core.rollouts.tables import Stage
from ..core.workflows import own_checks
from .checks import Check, CheckResult
from .context import Info
from .decisive import DecisiveInput, terms_of
from .limits import PREVIEW
from .refusals import refusable
from .rollouts import Rollout, RolloutChange, RolloutResult
from .runs import SLOWEST_LOOK_SECONDS, Preview, PreviewResult


@strawberry.input(
    description="What is left out stays as it is. Null turns a limit or a margin off. Rates are fractions."
)
class RolloutSettingsInput:
    min_sample: int | None = strawberry.UNSET
    latency_margin_ms: int | None = strawberry.UNSET
    outcome: str | None = strawberry.field(
        default=strawberry.UNSET, description="Null is the agent's primary one."
    )
    error_margin: Decimal | None = strawberry.UNSET
    compliance_margin: Decimal | None = strawberry.UNSET
    business_margin: Decimal | None = strawberry.UNSET
    max_error_rate: Decimal | None = strawberry.UNSET
    max_p95_ms: int | None = strawberry.UNSET


@strawberry.type
class Query:
    @strawberry.field(description="Of a check of the rollout's own candidate.", metadata=PREVIEW)
    @refusable
    async def own_check_preview(
        self, info: Info, agent: str, decisive: DecisiveInput | None = None
    ) -> PreviewResult:
        context = info.context
        return Preview.of(
            *await context.call(
                own_checks.preview_own_check, context.runtime, agent, terms_of(decisive), context.now
            )
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For owners and admins. Back is always allowed. An owner's `override` waives the standing."
    )
    @refusable
    async def move_rollout(
        self,
        info: Info,
        agent: str,
        stage: Stage,
        reason: str,
        share: Decimal | None = None,
        override: bool = False,
        from_window: int | None = None,
    ) -> RolloutResult:
        context, move = info.context, moves.Move(stage, share, reason, override, from_window)
        return Rollout.of(await moves.move_rollout(context.runtime, context.caller, agent, move, context.now))

    @strawberry.mutation(
        description="For owners and admins. At full, it makes the candidate the current model."
    )
    @refusable
    async def promote_candidate(self, info: Info, agent: str, reason: str) -> RolloutResult:
        return Rollout.of(
            await info.context.call(upstreams.promote_candidate, agent, reason, info.context.now)
        )

    @strawberry.mutation(description="For owners and admins. The window goes on.")
    @refusable
    async def set_rollout(self, info: Info, agent: str, settings: RolloutSettingsInput) -> RolloutResult:
        changes = {name: value for name, value in vars(settings).items() if value is not strawberry.UNSET}
        return Rollout.of(await info.context.call(moves.set_rollout, agent, changes, info.context.now))

    @strawberry.mutation(
        description="For owners and admins. It checks the rollout's candidate at its own URL, with its key."
    )
    @refusable
    async def start_own_check(
        self, info: Info, agent: str, decisive: DecisiveInput | None = None
    ) -> CheckResult:
        context = info.context
        return Check.of(
            await own_checks.start_own_check(
                context.runtime, context.caller, agent, terms_of(decisive), context.now
            )
        )


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The rollout's latest change, and then every later one.")
    async def rollout_changes(self, info: Info, agent: str) -> AsyncGenerator[RolloutChange]:
        context = info.context
        uid, seen = (await context.call(get_agent, agent)).uid, None
        async with aclosing(
            context.runtime.changes.watch(
                rollouts.moves_topic_of(uid), at_least_every=5 * SLOWEST_LOOK_SECONDS
            )
        ) as wakings:
            async for _ in wakings:
                await context.refresh()
                async with context.transaction() as session:
                    await get_agent(session, context.caller, uid)
                    changes = await rollouts.changes_after(session, uid, seen)
                seen = changes[-1].seq if changes else seen or 0
                for change in changes:
                    yield RolloutChange.of(change)
