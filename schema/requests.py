"""The gateway's request log."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import partial
from typing import Any, Self

import strawberry
from strawberry import ID

from ..core.rollouts import requests, tables
from ..core.rollouts.tables import Arm, RequestOutcome, Stage
from ..core.workspaces.callers import owned_by_uid
from .context import Info
from .conversations import ConversationTurn
from .paging import FIRST, Connection, connection
from .rollouts import Upstream
from .scalars import Count, zoned

strawberry.enum(RequestOutcome)


@strawberry.interface(description="Tokens and cost are null where the upstream reported no usage.")
class GatewayCall:
    outcome: RequestOutcome
    status: int | None = strawberry.field(
        description="The HTTP status. Null if the call ended before there was one."
    )
    input_tokens: int | None = strawberry.field(description="Cached ones included.")
    cached_tokens: int | None
    output_tokens: int | None
    cost: Decimal | None = strawberry.field(description="At the upstream's own prices of that moment.")
    latency_ms: float | None
    error: str | None = strawberry.field(description="Redacted, and empty once text has been dropped.")
    upstream_uid: strawberry.Private[str | None]

    @strawberry.field(description="As it was then.")
    async def upstream(self, info: Info) -> Upstream | None:
        uid = self.upstream_uid
        return Upstream.of(await info.context.load(owned_by_uid, uid, tables.Upstream)) if uid else None


def _figures(row: tables.Logged) -> dict[str, Any]:
    return {name: getattr(row, name) for name in GatewayCall.__annotations__}


@strawberry.type(description="The candidate's answer to a request in shadow. No customer saw it.")
class ShadowCall(GatewayCall):
    answer: ConversationTurn | None
    served_answer: ConversationTurn | None = strawberry.field(
        description="The current model's, to the same request."
    )

    @classmethod
    def of(cls, row: tables.ShadowCall) -> Self:
        answers = requests.answers_of(row)
        answer, served = (
            ConversationTurn.of(turn) if turn else None for turn in (answers.candidate, answers.incumbent)
        )
        return cls(answer=answer, served_answer=served, **_figures(row))


@strawberry.type
class GatewayRequest(GatewayCall):
    uid: ID = strawberry.field(description="The answer's `Duet-Request-Id`.")
    started_at: datetime
    conversation_id: str | None
    count: Count = strawberry.field(
        description="1, but for a flood of throttled requests and for lost records."
    )
    stage: Stage | None
    arm: Arm | None = strawberry.field(description="The one that answered.")
    streamed: bool
    first_token_ms: float | None
    failed_over: bool = strawberry.field(description="It went to the candidate first, and counts for that.")
    failover_cause: str | None
    failover_cost: Decimal | None = strawberry.field(description="Of the failed call, if it reported usage.")
    not_logged: str | None = strawberry.field(description="Why its turns are in no conversation.")
    agent_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Request) -> Self:
        return cls(
            uid=ID(row.uid),
            started_at=row.started_at,
            conversation_id=row.conversation_id,
            count=Count(row.count),
            stage=row.stage,
            arm=row.arm,
            streamed=row.streamed,
            first_token_ms=row.first_token_ms,
            failed_over=row.failover_cause is not None,
            failover_cause=row.failover_cause,
            failover_cost=row.failover_cost,
            not_logged=row.not_logged,
            agent_uid=row.agent_uid,
            **_figures(row),
        )

    @strawberry.field(description="Of the stored conversation that has `conversationId`, if there is one.")
    async def conversation_uid(self, info: Info) -> ID | None:
        named = self.conversation_id
        uid = named and await info.context.load(requests.conversation_uids, named, self.agent_uid)
        return ID(uid) if uid else None

    @strawberry.field
    async def shadow(self, info: Info) -> ShadowCall | None:
        row = await info.context.load(requests.shadows_by_request, self.uid, self.agent_uid)
        return ShadowCall.of(row) if row else None


@strawberry.input(description="A request has to meet all that is given.")
class GatewayRequestFilter:
    conversation_id: str | None = None
    arm: Arm | None = None
    outcome: RequestOutcome | None = None
    failed_over: bool | None = None
    shadowed: bool | None = None
    since: datetime | None = None
    until: datetime | None = None

    def value(self) -> requests.Filter:
        return replace(requests.Filter(**vars(self)), since=zoned(self.since), until=zoned(self.until))


@strawberry.type
class Query:
    @strawberry.field(description="Newest first. `totalCount` adds up the rows' counts.")
    async def gateway_requests(
        self,
        info: Info,
        agent: str,
        where: GatewayRequestFilter | None = None,
        first: int = FIRST,
        after: str | None = None,
    ) -> Connection[GatewayRequest]:
        context, wanted = info.context, (where or GatewayRequestFilter()).value()
        page = await context.call(requests.requests, context.runtime, agent, wanted, first, after)
        return connection(
            page,
            GatewayRequest.of,
            partial(context.call, requests.count_requests, context.runtime, agent, wanted),
        )
