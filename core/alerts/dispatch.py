"""Deciding where an alert goes, and writing one job for each destination."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from ..kit import outbox
from ..kit.database import Session, new_uid
from ..workspaces.tables import Member
from .tables import Alert, AlertKind, Channel, Delivery, DeliveryStatus, OptIn


class DeliveryDue(outbox.Event, frozen=True):
    delivery_uid: str
    attempts_made: int


@dataclass(frozen=True)
class Destination:
    channel_uid: str
    member_uid: str | None


def takes(channel: Channel, kind: AlertKind) -> bool:
    return channel.kinds is None or kind in channel.kinds


async def destinations(session: Session, workspace_uid: str, kind: AlertKind) -> list[Destination]:
    working = select(Channel).where(
        Channel.workspace_uid == workspace_uid,
        Channel.removed_at.is_(None),
        Channel.disabled_reason.is_(None),
    )
    opted_in = (
        select(Member.uid)
        .join(OptIn, OptIn.member_uid == Member.uid)
        .where(Member.workspace_uid == workspace_uid, Member.removed_at.is_(None), OptIn.kind == kind)
        .order_by(Member.seq)
    )
    found: list[Destination] = []
    for channel in await session.scalars(working.order_by(Channel.seq)):
        if takes(channel, kind):
            members = await session.scalars(opted_in) if channel.to_members else [None]
            found += (Destination(channel.uid, member_uid) for member_uid in members)
    return found


async def dispatch(session: Session, alert: Alert, to: list[Destination], now: datetime) -> None:
    for destination in to:
        delivery = Delivery(
            uid=new_uid("dlv"),
            created_at=now,
            workspace_uid=alert.workspace_uid,
            alert_uid=alert.uid,
            channel_uid=destination.channel_uid,
            member_uid=destination.member_uid,
            status=DeliveryStatus.SENDING,
            error=None,
            attempts=[],
        )
        await schedule_attempt(session, delivery, now)
        session.add(delivery)


async def schedule_attempt(session: Session, delivery: Delivery, run_at: datetime) -> None:
    delivery.next_attempt_at = run_at
    due = DeliveryDue(delivery.uid, len(delivery.attempts))
    key = f"{delivery.uid}:{due.attempts_made}"
    await outbox.emit(session, due, key=key, queue=outbox.Queue.INTERACTIVE, run_at=run_at)
