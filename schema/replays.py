"""Tests, their replays and the transcripts of those."""

from datetime import datetime
from decimal import Decimal
from typing import Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.chat.answers import text_of, tool_calls_of
from ..core.chat.usage import Usage
from ..core.replays import runs, tables, transcripts
from ..core.replays.tables import Basis, ReplayStatus, TestOrigin
from ..core.replays.transcripts import Source
from ..core.workspaces.callers import owned, owned_by_uid
from .context import Info
from .limits import HEAVY

strawberry.enum(TestOrigin)
strawberry.enum(Basis)
strawberry.enum(ReplayStatus)
strawberry.enum(Source, name="TurnSource")


@strawberry.type(description="Never changes. Editing a test retires it and adds another of the same name.")
class Test:
    uid: ID
    agent_uid: ID
    name: str
    origin: TestOrigin
    definition: JSON = strawberry.field(description="In the shape of one of an agent file's `tests`.")
    basis: Basis | None = strawberry.field(
        description="Why a coverage test's conversation was taken to be good."
    )
    conversation_uid: ID | None
    finding_uid: ID | None
    set_aside: bool = strawberry.field(description="Its finding is dismissed, so no run takes it.")
    created_at: datetime
    retired_at: datetime | None = strawberry.field(
        description="Also set for a scenario, and a draft that was not kept."
    )

    @classmethod
    def of(cls, row: tables.Test) -> Self:
        return cls(
            uid=ID(row.uid),
            agent_uid=ID(row.agent_uid),
            name=row.name,
            origin=row.origin,
            definition=JSON(row.definition),
            basis=row.basis,
            conversation_uid=ID(row.conversation_uid) if row.conversation_uid else None,
            finding_uid=ID(row.finding_uid) if row.finding_uid else None,
            set_aside=row.set_aside,
            created_at=row.created_at,
            retired_at=row.retired_at,
        )


async def load_test(info: Info, uid: str) -> Test:
    return Test.of(await info.context.load(owned_by_uid, uid, tables.Test))


@strawberry.type
class ToolCall:
    id: str
    name: str
    arguments: str = strawberry.field(description="As the model wrote them, which may not be JSON.")


@strawberry.type(description="Input includes cached tokens, and output includes reasoning.")
class Tokens:
    input: int
    cached: int
    cache_write: int
    output: int

    @classmethod
    def of(cls, usage: Usage | None) -> Self | None:
        if usage is None:
            return None
        return cls(input=usage.input, cached=usage.cached, cache_write=usage.cache_write, output=usage.output)


@strawberry.type
class Turn:
    role: str
    source: Source
    text: str
    tool_calls: list[ToolCall]
    tool_call_id: str | None
    tokens: Tokens | None
    cost: Decimal | None
    message: JSON = strawberry.field(description="The whole Chat Completions message.")

    @classmethod
    def of(cls, turn: transcripts.Turn) -> Self:
        message = turn.message
        return cls(
            role=message["role"],
            source=turn.source,
            text=text_of(message),
            tool_calls=[
                ToolCall(id=c.id, name=c.name, arguments=c.raw_arguments) for c in tool_calls_of(message)
            ],
            tool_call_id=str(message["tool_call_id"]) if message["role"] == "tool" else None,
            tokens=Tokens.of(turn.usage),
            cost=turn.cost,
            message=JSON(message),
        )


@strawberry.type
class Replay:
    uid: ID
    run_uid: ID
    side_uid: ID
    repeat: int = strawberry.field(description="Counts from 1 within a test and a side.")
    status: ReplayStatus
    reason: str | None
    point: int | None = strawberry.field(
        description="The index in `transcript` at which the point was reached."
    )
    cost: Decimal | None = strawberry.field(
        description="The agent's own calls at list price. Null is unknown."
    )
    first_reply_ms: list[int] = strawberry.field(description="For each customer message that got a reply.")
    ended_at: datetime | None
    test_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Replay) -> Self:
        return cls(
            uid=ID(row.uid),
            run_uid=ID(row.run_uid),
            side_uid=ID(row.side_uid),
            repeat=row.repeat + 1,
            status=row.status,
            reason=row.reason,
            point=row.point,
            cost=row.cost,
            first_reply_ms=row.first_reply_ms or [],
            ended_at=row.ended_at,
            test_uid=row.test_uid,
        )

    @strawberry.field
    async def test(self, info: Info) -> Test:
        return await load_test(info, self.test_uid)

    @strawberry.field(metadata=HEAVY)
    async def transcript(self, info: Info) -> list[Turn]:
        return [Turn.of(turn) for turn in await info.context.load(runs.transcripts_of, self.uid)]


@strawberry.type
class Query:
    @strawberry.field
    async def test(self, info: Info, uid: ID) -> Test:
        return Test.of(await info.context.call(owned, tables.Test, uid, "test"))

    @strawberry.field
    async def replay(self, info: Info, uid: ID) -> Replay:
        return Replay.of(await info.context.call(owned, tables.Replay, uid, "replay"))
