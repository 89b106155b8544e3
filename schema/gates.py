"""Where a rollout stands: its gates and its candidate's standing, read once or watched."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from decimal import Decimal
from functools import partial
from time import monotonic
from typing import Self

import strawberry
from strawberry import ID

from ..core.agents.agents import get_agent
from ..core.kit.refusals import RefusalCode, not_found
from ..core.rollouts import gates, status
from ..core.rollouts.gates import GateStatus, Unit
from ..core.rollouts.rollouts import topic_of
from ..core.rollouts.standing import StandingStatus
from ..core.rollouts.tables import Arm, Stage
from ..core.stats import intervals
from .context import Info
from .limits import PREVIEW
from .scalars import Count

# Checking every watcher's key for every event would cost more than the gates do.
KEY_STANDS_SECONDS = 5

strawberry.enum(GateStatus)
strawberry.enum(Unit, name="GateUnit", description="A rate is a fraction.")
strawberry.enum(StandingStatus)


@strawberry.type(description="With its 95% interval. A bound is null where the sample is too small for one.")
class Estimate:
    value: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, found: intervals.Estimate | None) -> Self | None:
        return cls(value=found.value, low=found.low, high=found.high) if found else None


@strawberry.type
class LeftOut:
    why: str
    count: Count


@strawberry.type(description="One model in one gate.")
class Measure:
    sample: Count
    estimate: Estimate | None
    left_out: list[LeftOut]

    @classmethod
    def of(cls, found: gates.Measure) -> Self:
        left_out = [LeftOut(why=why, count=Count(number)) for why, number in found.left_out.items()]
        return cls(sample=Count(found.sample), estimate=Estimate.of(found.estimate), left_out=left_out)


@strawberry.type(description="It fails once the whole of `bar` is in the red zone.")
class Gate:
    name: str = strawberry.field(
        description="cost, compliance, business, latency, time_to_first_token, critical or errors."
    )
    status: GateStatus
    reason: str
    fix: str | None
    unit: Unit
    sample_of: str = strawberry.field(description="What its samples count: a conversation, or a request.")
    current: Measure
    candidate: Measure
    bar: Estimate | None = strawberry.field(
        description="The candidate's p95 for a time, and otherwise its difference from the current model."
    )
    red_from: float | None
    higher_is_worse: bool = strawberry.field(description="Which side of `redFrom` the red zone is on.")
    margin: float | None
    worst_loss: float | None = strawberry.field(
        description="For a rate: how much worse the candidate could still be."
    )

    @classmethod
    def of(cls, gate: gates.Gate) -> Self:
        names = (
            "name",
            "status",
            "reason",
            "fix",
            "unit",
            "red_from",
            "higher_is_worse",
            "margin",
            "worst_loss",
        )
        return cls(
            **{name: getattr(gate, name) for name in names},
            sample_of=gate.noun,
            current=Measure.of(gate.current),
            candidate=Measure.of(gate.candidate),
            bar=Estimate.of(gate.bar),
        )


@strawberry.type(description="Whether a check has earned the candidate the right to serve customers.")
class Standing:
    status: StandingStatus
    reason: str
    fix: str | None
    check_uid: ID | None


@strawberry.type
class Obstacle:
    code: RefusalCode
    subject: str = strawberry.field(description="A gate's name, or the rule.")
    message: str
    remedy: str


@strawberry.type
class RolloutStatus:
    stage: Stage
    share: Decimal
    observed_share: float | None = strawberry.field(
        description="In split, the candidate's percentage of new conversations."
    )
    window: int = strawberry.field(description="Every change raises it. `moveRollout` can be held to it.")
    window_started_at: datetime
    current_model: str | None
    candidate_model: str | None
    gates: list[Gate] = strawberry.field(description="Those that the stage needs.")
    note: str | None
    standing: Standing | None
    stale: str | None = strawberry.field(description="Why the gates may be missing recent traffic.")
    warnings: list[str]
    obstacles: list[Obstacle] = strawberry.field(
        description="What would refuse the next stage, or a higher share."
    )
    error_rate: Estimate | None = strawberry.field(
        description="The candidate's in this window, as is `p95Ms`."
    )
    p95_ms: Estimate | None
    max_error_rate: Decimal | None
    max_p95_ms: int | None

    @classmethod
    def of(cls, found: status.Status) -> Self:
        names = (
            "stage",
            "share",
            "observed_share",
            "window",
            "window_started_at",
            "note",
            "stale",
            "warnings",
            "max_error_rate",
            "max_p95_ms",
        )
        return cls(
            **{name: getattr(found, name) for name in names},
            current_model=found.models.get(Arm.INCUMBENT),
            candidate_model=found.models.get(Arm.CANDIDATE),
            gates=[Gate.of(gate) for gate in found.gates],
            standing=Standing(**vars(found.standing)) if found.standing else None,
            obstacles=[Obstacle(**vars(each)) for each in found.obstacles],
            error_rate=Estimate.of(found.error_rate),
            p95_ms=Estimate.of(found.p95_ms),
        )


def _shaped(found: status.Status | None, agent: str) -> RolloutStatus:
    if found is None:
        raise not_found("agent", agent)
    return RolloutStatus.of(found)


@strawberry.type
class Query:
    @strawberry.field(metadata=PREVIEW)
    async def rollout_status(self, info: Info, agent: str) -> RolloutStatus:
        uid = (await info.context.call(get_agent, agent)).uid
        return _shaped(await status.read_status(info.context.runtime, uid), agent)


@strawberry.type
class Subscription:
    @strawberry.subscription(
        description="The status now, and whenever it changes. It is worked out once for all watchers."
    )
    async def rollout_status(self, info: Info, agent: str) -> AsyncGenerator[RolloutStatus]:
        context = info.context
        uid, checked_at, last = (await context.call(get_agent, agent)).uid, monotonic(), None
        read = partial(status.read_status, context.runtime, uid)
        async with aclosing(
            context.runtime.feeds.watch(topic_of(uid), read, at_least_every=KEY_STANDS_SECONDS)
        ) as feed:
            async for found in feed:
                if monotonic() - checked_at >= KEY_STANDS_SECONDS:
                    await context.refresh()
                    _, checked_at = context.caller, monotonic()
                if found is None or found is not last:
                    last = found
                    yield _shaped(found, agent)
