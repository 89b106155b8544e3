"""Reading alerts, and the log of what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy import exists, select

from ..kit.database import Session
from ..kit.paging import Page, Window, page, pages_by_parent
from ..workspaces.callers import Caller, owned
from .tables import Alert, AlertKind, Delivery, DeliveryStatus

NO_DESTINATION = "No channel took alerts of this kind when it was raised."


class Attempt(msgspec.Struct, frozen=True):
    """Stored in a delivery's JSON."""

    at: datetime
    duration_ms: int
    error: str | None


@dataclass(frozen=True)
class Standing:
    status: DeliveryStatus
    reason: str | None = None
    """Why it was not delivered."""


def attempts_of(delivery: Delivery) -> list[Attempt]:
    return msgspec.convert(delivery.attempts, list[Attempt])


async def get_alert(session: Session, caller: Caller, uid: str) -> Alert:
    return await owned(session, caller, Alert, uid, "alert")


async def alerts(
    session: Session,
    caller: Caller,
    window: Window,
    *,
    kind: AlertKind | None = None,
    agent_uid: str | None = None,
    undelivered: bool = False,
) -> Page[Alert]:
    where = [Alert.workspace_uid == caller.workspace_uid]
    if kind:
        where.append(Alert.kind == kind)
    if agent_uid:
        where.append(Alert.agent_uid == agent_uid)
    if undelivered:
        hopeful = Delivery.status != DeliveryStatus.NOT_DELIVERED
        where.append(~exists().where(Delivery.alert_uid == Alert.uid, hopeful))
    return await page(session, Alert, *where, window=window, newest_first=True)


async def standings(session: Session, alert_uids: Sequence[str]) -> dict[str, Standing]:
    """An alert is delivered once any one destination has it."""
    rows = await session.execute(
        select(Delivery.alert_uid, Delivery.status, Delivery.error)
        .where(Delivery.alert_uid.in_(alert_uids))
        .order_by(Delivery.seq)
    )
    latest_errors = {(uid, status): error for uid, status, error in rows}

    def standing(uid: str) -> Standing:
        for status in (DeliveryStatus.DELIVERED, DeliveryStatus.SENDING):
            if (uid, status) in latest_errors:
                return Standing(status)
        failed = DeliveryStatus.NOT_DELIVERED
        return Standing(failed, latest_errors.get((uid, failed), NO_DESTINATION))

    return {uid: standing(uid) for uid in alert_uids}


async def deliveries_by_alert(
    session: Session, caller: Caller, uids: Sequence[str], window: Window
) -> dict[str, Page[Delivery]]:
    mine = Delivery.workspace_uid == caller.workspace_uid
    return await pages_by_parent(session, Delivery, Delivery.alert_uid, uids, mine, window=window)


async def deliveries_by_channel(
    session: Session, caller: Caller, uids: Sequence[str], window: Window
) -> dict[str, Page[Delivery]]:
    mine = Delivery.workspace_uid == caller.workspace_uid
    return await pages_by_parent(
        session, Delivery, Delivery.channel_uid, uids, mine, window=window, newest_first=True
    )
