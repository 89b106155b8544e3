"""An agent's gateway: its upstreams, its keys and its stage."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.kit.database import Session
from ..core.kit.paging import Window
from ..core.rollouts import access, rollouts, routing, served_candidates, tables, upstreams
from ..core.rollouts.tables import Arm, ChangeKind, Stage
from ..core.workspaces.callers import Caller
from .catalog import PriceInput
from .context import Info
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable

strawberry.enum(Arm, description="`INCUMBENT` is the current model.")
strawberry.enum(Stage)
strawberry.enum(ChangeKind, name="RolloutChangeKind")


@strawberry.type(description="Dollars per million tokens. A cached rate that is null is billed as input.")
class UpstreamPrice:
    input: Decimal
    cached_input: Decimal | None
    output: Decimal


@strawberry.type(description="Its key is write-only. Any edit gives it a new uid.")
class Upstream:
    uid: ID
    arm: Arm
    base_url: str = strawberry.field(
        description="With any secret in its query hidden. For the operator's model, `catalog:` and its uid."
    )
    model: str
    operator_served: bool
    price: UpstreamPrice = strawberry.field(
        description="As you gave it at `setAt`. For the operator's model, the plan's share of the billing price."
    )
    set_at: datetime
    has_key: bool
    key_header: str
    timeout_seconds: int
    idle_seconds: int
    asks_for_usage: bool

    @classmethod
    def of(cls, row: tables.Upstream) -> Self:
        return cls(
            uid=ID(row.uid),
            arm=row.arm,
            base_url=row.base_url,
            model=row.model,
            operator_served=row.model_uid is not None,
            price=UpstreamPrice(
                input=row.input_rate, cached_input=row.cached_input_rate, output=row.output_rate
            ),
            set_at=row.created_at,
            has_key=row.sealed_key is not None,
            key_header=row.key_header,
            timeout_seconds=row.timeout_seconds,
            idle_seconds=row.idle_seconds,
            asks_for_usage=row.asks_for_usage,
        )


@strawberry.type
class GatewayKey:
    uid: ID
    name: str
    hint: str = strawberry.field(description="Its last four characters.")
    created_at: datetime
    revoked_at: datetime | None

    @classmethod
    def of(cls, row: tables.GatewayKey) -> Self:
        return cls(
            uid=ID(row.uid),
            name=row.name,
            hint=row.hint,
            created_at=row.created_at,
            revoked_at=row.revoked_at,
        )


@strawberry.type
class NewGatewayKey:
    gateway_key: GatewayKey
    secret: str = strawberry.field(description="Shown this once.")
    base_url: str = strawberry.field(description="For the client that will use it.")

    @classmethod
    def of(cls, issued: access.IssuedKey, info: Info) -> Self:
        base_url = routing.gateway_url(info.context.runtime.settings)
        return cls(gateway_key=GatewayKey.of(issued.key), secret=issued.secret, base_url=base_url)


@strawberry.type(description="Rates are fractions. A limit or a margin that is null is off.")
class RolloutSettings:
    min_sample: int
    latency_margin_ms: int
    outcome: str | None = strawberry.field(description="Null is the agent's primary one.")
    error_margin: Decimal | None
    compliance_margin: Decimal | None
    business_margin: Decimal | None
    max_error_rate: Decimal | None
    max_p95_ms: int | None


@strawberry.type(description="One line of a rollout's history. Each began a new window.")
class RolloutChange:
    uid: ID
    kind: ChangeKind
    created_at: datetime
    actor: str
    reason: str
    from_stage: Stage
    from_share: Decimal
    stage: Stage
    share: Decimal
    gates: JSON = strawberry.field(description="For an advance: the name, status and reason of each.")

    @classmethod
    def of(cls, row: tables.RolloutChange) -> Self:
        return cls(**{name: getattr(row, name) for name in cls.__annotations__})


@strawberry.type
class Rollout:
    stage: Stage
    share: Decimal = strawberry.field(
        description="The percentage of conversations that the candidate serves."
    )
    window_started_at: datetime = strawberry.field(description="When this stage and share began.")
    window: int
    settings: RolloutSettings
    agent_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Rollout) -> Self:
        settings = RolloutSettings(**{name: getattr(row, name) for name in RolloutSettings.__annotations__})
        return cls(
            stage=row.stage,
            share=row.share,
            window_started_at=row.window_started_at,
            window=row.window,
            settings=settings,
            agent_uid=row.agent_uid,
        )

    @strawberry.field(description="Newest first.")
    async def history(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[RolloutChange]:
        page = await info.context.load(rollouts.changes_by_agent, self.agent_uid, Window(first, after))
        return connection(page, RolloutChange.of)

    @strawberry.field(description="The current model.")
    async def incumbent(self, info: Info) -> Upstream | None:
        return await self._upstream(info, Arm.INCUMBENT)

    @strawberry.field
    async def candidate(self, info: Info) -> Upstream | None:
        return await self._upstream(info, Arm.CANDIDATE)

    @strawberry.field(description="For owners and admins.")
    async def keys(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[GatewayKey]:
        page = await info.context.load(access.keys_by_agent, self.agent_uid, Window(first, after))
        return connection(page, GatewayKey.of)

    async def _upstream(self, info: Info, arm: Arm) -> Upstream | None:
        row = (await info.context.load(_upstreams, self.agent_uid)).get(arm)
        return Upstream.of(row) if row else None


async def load_rollout(info: Info, agent_uid: str) -> Rollout | None:
    row = await info.context.load(_rollouts, agent_uid)
    return Rollout.of(row) if row else None


async def _rollouts(session: Session, _: Caller, uids: Sequence[str]) -> dict[str, tables.Rollout | None]:
    return dict.fromkeys(uids) | await rollouts.rollouts_by_agent(session, uids)


async def _upstreams(
    session: Session, _: Caller, uids: Sequence[str]
) -> dict[str, dict[Arm, tables.Upstream]]:
    return await upstreams.upstreams_by_agent(session, uids)


@strawberry.type(description="What all of a workspace's agents share.")
class GatewaySettings:
    base_url: str
    requests_per_minute: int | None = strawberry.field(
        description="Until it is set, every request answers 503."
    )

    @classmethod
    def of(cls, requests_per_minute: int | None, info: Info) -> Self:
        base_url = routing.gateway_url(info.context.runtime.settings)
        return cls(base_url=base_url, requests_per_minute=requests_per_minute)


@strawberry.type
class UpstreamCheck:
    upstream: Upstream
    seconds: float
    reports_usage: bool = strawberry.field(description="Without usage, its requests have no cost.")


@strawberry.input(description="What is left out stays as it is, or takes its default.")
class UpstreamSettingsInput:
    api_key: str | None = None
    key_header: str | None = strawberry.field(
        default=None,
        description="`authorization` sends it as a bearer token. Azure's hosts default to `api-key`.",
    )
    timeout_seconds: int | None = strawberry.field(
        default=None, description="For a whole answer, or for a stream's first event."
    )
    idle_seconds: int | None = strawberry.field(default=None, description="For each later event.")
    asks_for_usage: bool | None = strawberry.field(
        default=None,
        description="Ask for usage on streams that did not, and hide the extra event. On by default.",
    )


def _settings(given: UpstreamSettingsInput | None, price: PriceInput | None) -> upstreams.UpstreamSettings:
    rates = price.value() if price else None
    return upstreams.UpstreamSettings(rates, **vars(given or UpstreamSettingsInput()))


@strawberry.input
class UpstreamInput:
    base_url: str
    model: str
    price: PriceInput
    settings: UpstreamSettingsInput | None = None

    def value(self) -> upstreams.NewUpstream:
        return upstreams.NewUpstream(self.base_url, self.model, _settings(self.settings, self.price))


UpstreamResult = Annotated[Upstream | Refusal, strawberry.union("UpstreamResult")]
UpstreamCheckResult = Annotated[UpstreamCheck | Refusal, strawberry.union("UpstreamCheckResult")]
RolloutResult = Annotated[Rollout | Refusal, strawberry.union("RolloutResult")]
GatewayKeyResult = Annotated[GatewayKey | Refusal, strawberry.union("GatewayKeyResult")]
NewGatewayKeyResult = Annotated[NewGatewayKey | Refusal, strawberry.union("NewGatewayKeyResult")]
GatewaySettingsResult = Annotated[GatewaySettings | Refusal, strawberry.union("GatewaySettingsResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def gateway_settings(self, info: Info) -> GatewaySettings:
        return GatewaySettings.of(await info.context.call(access.rate_limit_of), info)


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For owners and admins. Sets the current model and the rate limit, and makes a key: all or none."
    )
    @refusable
    async def connect_gateway(
        self, info: Info, agent: str, upstream: UpstreamInput, requests_per_minute: int | None = None
    ) -> NewGatewayKeyResult:
        context = info.context
        issued = await context.call(
            access.connect, context.runtime, agent, upstream.value(), requests_per_minute, context.now
        )
        return NewGatewayKey.of(issued, info)

    @strawberry.mutation(
        description="For owners and admins. Another base URL or model returns the rollout to passthrough."
    )
    @refusable
    async def set_upstream(self, info: Info, agent: str, arm: Arm, upstream: UpstreamInput) -> UpstreamResult:
        context = info.context
        return Upstream.of(
            await context.call(
                upstreams.set_upstream, context.runtime, agent, arm, upstream.value(), context.now
            )
        )

    @strawberry.mutation(
        description="For owners and admins. Make a model that the operator serves the candidate, billed by the plan."
    )
    @refusable
    async def set_served_candidate(
        self,
        info: Info,
        agent: str,
        model: str,
        timeout_seconds: int | None = None,
        idle_seconds: int | None = None,
    ) -> UpstreamResult:
        context = info.context
        settings = upstreams.UpstreamSettings(timeout_seconds=timeout_seconds, idle_seconds=idle_seconds)
        return Upstream.of(
            await context.call(
                served_candidates.set_served_candidate,
                context.runtime.sealer,
                agent,
                model,
                settings,
                context.now,
            )
        )

    @strawberry.mutation(
        description="For owners and admins. The rollout stays in its stage. A new price starts its window afresh."
    )
    @refusable
    async def update_upstream(
        self,
        info: Info,
        agent: str,
        arm: Arm,
        price: PriceInput | None = None,
        settings: UpstreamSettingsInput | None = None,
    ) -> UpstreamResult:
        context, changes = info.context, _settings(settings, price)
        return Upstream.of(
            await context.call(
                upstreams.update_upstream, context.runtime.sealer, agent, arm, changes, context.now
            )
        )

    @strawberry.mutation(
        description="For owners and admins. It sends one short request, which its provider may bill."
    )
    @refusable
    async def check_upstream(self, info: Info, agent: str, arm: Arm) -> UpstreamCheckResult:
        row, answered = await upstreams.check_upstream(info.context.runtime, info.context.caller, agent, arm)
        return UpstreamCheck(
            upstream=Upstream.of(row),
            seconds=answered.seconds,
            reports_usage=answered.value.usage is not None,
        )

    @strawberry.mutation(description="For owners and admins. The rollout returns to passthrough.")
    @refusable
    async def remove_candidate(self, info: Info, agent: str) -> RolloutResult:
        return Rollout.of(await info.context.call(upstreams.remove_candidate, agent, info.context.now))

    @strawberry.mutation(description="For owners and admins. One limit covers all of the workspace's agents.")
    @refusable
    async def set_gateway_rate_limit(self, info: Info, requests_per_minute: int) -> GatewaySettingsResult:
        limit = await info.context.call(access.set_rate_limit, requests_per_minute, info.context.now)
        return GatewaySettings.of(limit, info)

    @strawberry.mutation(description="For owners and admins.")
    @refusable
    async def create_gateway_key(self, info: Info, agent: str, name: str) -> NewGatewayKeyResult:
        return NewGatewayKey.of(
            await info.context.call(access.create_key, agent, name, info.context.now), info
        )

    @strawberry.mutation(description="For owners and admins. Gateways refuse it within a second.")
    @refusable
    async def revoke_gateway_key(self, info: Info, uid: ID) -> GatewayKeyResult:
        return GatewayKey.of(await info.context.call(access.revoke_key, uid, info.context.now))
