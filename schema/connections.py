"""Connections, through which an agent's conversations are fetched from an outside service."""

from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.conversations import connections, tables
from .context import Info
from .conversations import Deleted, DeletedResult
from .refusals import Refusal, refusable
from .scalars import Count


@strawberry.type
class ConnectorSetting:
    name: str
    description: str
    required: bool


@strawberry.type(description="An outside service that an installed plugin can connect to.")
class Connector:
    name: str
    default_url: str
    settings: list[ConnectorSetting]


@strawberry.type(description="Its key is write-only.")
class SourceConnection:
    uid: ID
    connector: str
    url: str
    settings: JSON
    since: datetime
    interval_seconds: int
    next_sync_at: datetime = strawberry.field(description="In the past while a sync is under way.")
    last_success_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None
    is_failing: bool = strawberry.field(description="Its latest sync ended in `lastError`.")
    stored: Count = strawberry.field(description="Records and spans so far, repeats included.")
    rejected: Count
    last_rejection: str | None

    @classmethod
    def of(cls, row: tables.Connection) -> Self:
        return cls(
            uid=ID(row.uid),
            connector=row.connector,
            url=row.url,
            settings=JSON(row.settings),
            since=row.since,
            interval_seconds=row.interval_seconds,
            next_sync_at=row.next_sync_at,
            last_success_at=row.last_success_at,
            last_error=row.last_error,
            last_error_at=row.last_error_at,
            is_failing=row.failures > 0,
            stored=Count(row.stored),
            rejected=Count(row.rejected),
            last_rejection=row.last_rejection,
        )


@strawberry.input
class NamedValue:
    name: str
    value: str


@strawberry.input
class ConnectionInput:
    connector: str
    api_key: str
    settings: list[NamedValue] | None = None
    url: str | None = None
    since: datetime | None = strawberry.field(
        default=None, description="Where the backfill starts. By default, 30 days ago."
    )
    interval_seconds: int | None = None

    def value(self) -> connections.ConnectionRequest:
        settings = {each.name: each.value for each in self.settings or ()}
        return connections.ConnectionRequest(
            self.connector, self.api_key, settings, self.url, self.since, self.interval_seconds
        )


SourceConnectionResult = Annotated[SourceConnection | Refusal, strawberry.union("SourceConnectionResult")]


@strawberry.type
class Query:
    @strawberry.field
    def connectors(self, info: Info) -> list[Connector]:
        _ = info.context.caller
        return [
            Connector(
                name=each.name,
                default_url=each.default_url,
                settings=[ConnectorSetting(**vars(s)) for s in each.settings],
            )
            for each in info.context.connectors
        ]


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For owners and admins. It checks the connection, stores it and starts the backfill."
    )
    @refusable
    async def create_connection(
        self, info: Info, agent: str, connection: ConnectionInput
    ) -> SourceConnectionResult:
        context = info.context
        row = await connections.create_connection(
            context.runtime, context.caller, context.connectors, agent, connection.value(), context.now
        )
        return SourceConnection.of(row)

    @strawberry.mutation(description="For owners and admins. A new key is checked first.")
    @refusable
    async def update_connection(
        self, info: Info, uid: ID, api_key: str | None = None, interval_seconds: int | None = None
    ) -> SourceConnectionResult:
        context = info.context
        row = await connections.update_connection(
            context.runtime, context.caller, context.connectors, uid, api_key, interval_seconds, context.now
        )
        return SourceConnection.of(row)

    @strawberry.mutation(
        description="Asks the service whether the key and the settings work. It changes nothing."
    )
    @refusable
    async def check_connection(self, info: Info, uid: ID) -> SourceConnectionResult:
        context = info.context
        return SourceConnection.of(
            await connections.check_connection(context.runtime, context.caller, context.connectors, uid)
        )

    @strawberry.mutation(description="Brings the next sync forward to now, unless one is under way.")
    @refusable
    async def sync_connection(self, info: Info, uid: ID) -> SourceConnectionResult:
        return SourceConnection.of(await info.context.call(connections.sync_now, uid, info.context.now))

    @strawberry.mutation(description="For owners and admins. What it imported stays.")
    @refusable
    async def remove_connection(self, info: Info, uid: ID) -> DeletedResult:
        return Deleted(uid=ID(await info.context.call(connections.remove_connection, uid, info.context.now)))
