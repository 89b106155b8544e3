"""Alerts, the channels that carry them, and the caller's opt-ins."""

from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.agents.agents import get_agent
from ..core.alerts import alerts, channels, history, opt_ins, tables
from ..core.alerts.tables import AlertKind, DeliveryStatus
from ..core.kit.paging import Window
from ..core.workspaces.callers import owned_by_uid
from ..core.workspaces.tables import Member
from .context import Info, Unscoped
from .conversations import Deleted, DeletedResult
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable

strawberry.enum(AlertKind, description="New kinds may be added.")
strawberry.enum(DeliveryStatus)


@strawberry.type(description="A way of sending alerts that an installed plugin offers.")
class AlertChannelType:
    name: str
    description: str
    signs: bool
    to_members: bool = strawberry.field(description="It has no URL, and goes to each member who opted in.")


@strawberry.type
class DeliveryAttempt:
    at: datetime
    duration_ms: int
    error: str | None = strawberry.field(description="Null if the receiver accepted the alert.")


@strawberry.type(description="One alert through one channel, and to one member if it goes by email.")
class AlertDelivery:
    uid: ID
    created_at: datetime
    alert_uid: ID
    status: DeliveryStatus
    error: str | None
    next_attempt_at: datetime | None
    attempts: list[DeliveryAttempt]
    channel_uid: strawberry.Private[str]
    member_uid: strawberry.Private[str | None]

    @classmethod
    def of(cls, row: tables.Delivery) -> Self:
        return cls(
            uid=ID(row.uid),
            created_at=row.created_at,
            alert_uid=ID(row.alert_uid),
            status=row.status,
            error=row.error,
            next_attempt_at=row.next_attempt_at,
            attempts=[
                DeliveryAttempt(at=each.at, duration_ms=each.duration_ms, error=each.error)
                for each in history.attempts_of(row)
            ],
            channel_uid=row.channel_uid,
            member_uid=row.member_uid,
        )

    @strawberry.field
    async def alert(self, info: Info) -> "Alert":
        return Alert.of(await info.context.load(owned_by_uid, self.alert_uid, tables.Alert))

    @strawberry.field
    async def channel(self, info: Info) -> "AlertChannel":
        return AlertChannel.of(await info.context.load(owned_by_uid, self.channel_uid, tables.Channel))

    @strawberry.field(description="The member's email address.")
    async def recipient(self, info: Info) -> str | None:
        if self.member_uid is None:
            return None
        member: Member = await info.context.load(owned_by_uid, self.member_uid, Member)
        return member.email


@strawberry.type(description="Its URL and its secret are write-only.")
class AlertChannel:
    uid: ID
    created_at: datetime
    name: str
    type: str
    kinds: list[AlertKind] | None = strawberry.field(description="Null takes every kind.")
    is_enabled: bool
    disabled_reason: str | None
    removed_at: datetime | None

    @classmethod
    def of(cls, row: tables.Channel) -> Self:
        return cls(
            uid=ID(row.uid),
            created_at=row.created_at,
            name=row.name,
            type=row.type,
            kinds=None if row.kinds is None else [AlertKind(kind) for kind in row.kinds],
            is_enabled=not (row.disabled_reason or row.removed_at),
            disabled_reason=row.disabled_reason,
            removed_at=row.removed_at,
        )

    @strawberry.field(description="Newest first.")
    async def deliveries(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[AlertDelivery]:
        found = await info.context.load(history.deliveries_by_channel, self.uid, Window(first, after))
        return connection(found, AlertDelivery.of)


@strawberry.type
class NewAlertChannel:
    channel: AlertChannel
    secret: str | None = strawberry.field(description="For a type that signs. Shown this once.")


@strawberry.type
class AlertFact:
    name: str
    value: str


@strawberry.type(description="Its words are plain text, and may be a customer's.")
class Alert:
    uid: ID
    created_at: datetime
    kind: AlertKind
    title: str
    text: str
    facts: list[AlertFact]
    agent_uid: ID | None = strawberry.field(description="The agent may since have been deleted.")
    subject_uid: ID | None = strawberry.field(description="What it is about, such as a check.")

    @classmethod
    def of(cls, row: tables.Alert) -> Self:
        return cls(
            uid=ID(row.uid),
            created_at=row.created_at,
            kind=row.kind,
            title=row.title,
            text=row.text,
            facts=[AlertFact(name=name, value=value) for name, value in row.facts.items()],
            agent_uid=ID(row.agent_uid) if row.agent_uid else None,
            subject_uid=ID(row.subject_uid) if row.subject_uid else None,
        )

    @strawberry.field(description="`DELIVERED` once any one destination has accepted it.")
    async def status(self, info: Info) -> DeliveryStatus:
        return (await info.context.load(Unscoped(history.standings), self.uid)).status

    @strawberry.field
    async def not_delivered_reason(self, info: Info) -> str | None:
        return (await info.context.load(Unscoped(history.standings), self.uid)).reason

    @strawberry.field
    async def deliveries(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[AlertDelivery]:
        found = await info.context.load(history.deliveries_by_alert, self.uid, Window(first, after))
        return connection(found, AlertDelivery.of)


@strawberry.type(description="The kinds of alert that the caller gets by email.")
class AlertOptIns:
    kinds: list[AlertKind]

    @strawberry.field(description="Whether the workspace has an enabled email channel to send them.")
    async def has_channel(self, info: Info) -> bool:
        present = await info.context.call(channels.channels)
        return any(channel.to_members and not channel.disabled_reason for channel in present)


@strawberry.input
class AlertChannelInput:
    type: str
    name: str | None = strawberry.field(default=None, description="By default, its type.")
    url: str | None = None
    kinds: list[AlertKind] | None = strawberry.field(default=None, description="By default, every kind.")


AlertResult = Annotated[Alert | Refusal, strawberry.union("AlertResult")]
AlertChannelResult = Annotated[AlertChannel | Refusal, strawberry.union("AlertChannelResult")]
NewAlertChannelResult = Annotated[NewAlertChannel | Refusal, strawberry.union("NewAlertChannelResult")]
AlertOptInsResult = Annotated[AlertOptIns | Refusal, strawberry.union("AlertOptInsResult")]


@strawberry.type
class Query:
    @strawberry.field(description="Newest first.")
    async def alerts(
        self,
        info: Info,
        agent: str | None = None,
        kind: AlertKind | None = None,
        undelivered: bool = False,
        first: int = FIRST,
        after: str | None = None,
    ) -> Connection[Alert]:
        agent_uid = None if agent is None else (await info.context.call(get_agent, agent)).uid
        found = await info.context.call(
            history.alerts, Window(first, after), kind=kind, agent_uid=agent_uid, undelivered=undelivered
        )
        return connection(found, Alert.of)

    @strawberry.field
    async def alert(self, info: Info, uid: ID) -> Alert:
        return Alert.of(await info.context.call(history.get_alert, uid))

    @strawberry.field(description="A removed one too, for the log of its deliveries.")
    async def alert_channel(self, info: Info, uid: ID) -> AlertChannel:
        return AlertChannel.of(await info.context.call(channels.get_channel, uid))

    @strawberry.field
    async def alert_channels(self, info: Info) -> list[AlertChannel]:
        return [AlertChannel.of(row) for row in await info.context.call(channels.channels)]

    @strawberry.field
    def alert_channel_types(self, info: Info) -> list[AlertChannelType]:
        _ = info.context.caller
        return [
            AlertChannelType(
                name=each.name, description=each.description, signs=each.signs, to_members=each.to_members
            )
            for each in info.context.channel_types
        ]

    @strawberry.field
    async def alert_opt_ins(self, info: Info) -> AlertOptIns:
        return AlertOptIns(kinds=await info.context.call(opt_ins.opt_ins))


@strawberry.type
class Mutation:
    @strawberry.mutation(description="For owners and admins. It sends nothing.")
    @refusable
    async def add_alert_channel(self, info: Info, channel: AlertChannelInput) -> NewAlertChannelResult:
        context = info.context
        request = channels.ChannelRequest(channel.type, channel.name, channel.url, channel.kinds)
        new = await context.call(
            channels.add_channel, context.runtime, context.channel_types, request, context.now
        )
        return NewAlertChannel(channel=AlertChannel.of(new.channel), secret=new.secret)

    @strawberry.mutation(
        description="For owners and admins. `channel` is a uid or a name. A new URL also enables it."
    )
    @refusable
    async def update_alert_channel(
        self,
        info: Info,
        channel: str,
        url: str | None = None,
        kinds: list[AlertKind] | None = None,
        every_kind: bool = False,
        enabled: bool | None = None,
    ) -> AlertChannelResult:
        context, change = info.context, channels.ChannelChange(url, kinds, every_kind, enabled)
        row = await context.call(
            channels.update_channel, context.runtime, context.channel_types, channel, change, context.now
        )
        return AlertChannel.of(row)

    @strawberry.mutation(description="For owners and admins. The log of its deliveries stays.")
    @refusable
    async def remove_alert_channel(self, info: Info, channel: str) -> DeletedResult:
        return Deleted(uid=ID(await info.context.call(channels.remove_channel, channel, info.context.now)))

    @strawberry.mutation(
        description="For owners and admins. It is tried once: read the alert until it is no longer `SENDING`."
    )
    @refusable
    async def test_alert_channel(self, info: Info, channel: str) -> AlertResult:
        return Alert.of(await info.context.call(channels.send_test, channel, info.context.now))

    @strawberry.mutation(
        description="For owners and admins. It goes to every destination that has not got it."
    )
    @refusable
    async def send_alert(self, info: Info, uid: ID) -> AlertResult:
        return Alert.of(await info.context.call(alerts.send_alert, uid, info.context.now))

    @strawberry.mutation(description="Replaces the caller's own opt-ins.")
    @refusable
    async def set_alert_opt_ins(self, info: Info, kinds: list[AlertKind]) -> AlertOptInsResult:
        return AlertOptIns(kinds=await info.context.call(opt_ins.set_opt_ins, kinds, info.context.now))
