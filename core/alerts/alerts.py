"""Raising an alert, and sending one later. Both only write rows: workers do the calling."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from ..kit.database import Session, new_uid
from ..kit.refusals import Refusal, RefusalCode
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .dispatch import Destination, destinations, dispatch
from .tables import Alert, AlertKind, Delivery, DeliveryStatus
from .wording import plain_facts, plain_text, plain_title


async def raise_alert(
    session: Session,
    workspace_uid: str,
    kind: AlertKind,
    *,
    key: str,
    title: str,
    text: str,
    facts: Mapping[str, str],
    agent_uid: str | None,
    subject_uid: str | None = None,
    now: datetime,
) -> None:
    """It does nothing if the workspace already has an alert of this kind and key."""
    row = insert(Alert).values(
        uid=new_uid("alr"),
        created_at=now,
        workspace_uid=workspace_uid,
        kind=kind,
        key=key,
        title=plain_title(title),
        text=plain_text(text),
        facts=plain_facts(facts),
        agent_uid=agent_uid,
        subject_uid=subject_uid,
    )
    if alert := await session.scalar(row.on_conflict_do_nothing().returning(Alert)):
        await dispatch(session, alert, await destinations(session, workspace_uid, kind), now)


async def send_undelivered(
    session: Session, workspace_uid: str, kind: AlertKind, key: str, now: datetime
) -> bool:
    """Send an alert that reached nobody to the destinations set since, and say whether there were any.

    It never tries a destination a second time, so it may be called on a schedule.
    """
    named = select(Alert).where(Alert.workspace_uid == workspace_uid, Alert.kind == kind, Alert.key == key)
    alert = await session.scalar(named.with_for_update(key_share=True))
    if alert is None:
        return False
    made = await _deliveries(session, alert)
    if any(delivery.status is not DeliveryStatus.NOT_DELIVERED for delivery in made):
        return False
    untried = _without(await destinations(session, workspace_uid, kind), made)
    await dispatch(session, alert, untried, now)
    return bool(untried)


async def send_alert(session: Session, caller: Caller, uid: str, now: datetime) -> Alert:
    """Send it to every destination that has not got it, those that failed included."""
    caller.require(Role.ADMIN, "send alerts")
    alert = await owned(session, caller, Alert, uid, "alert", for_update=True)
    if alert.kind is AlertKind.TEST:
        raise Refusal(RefusalCode.CONFLICT, "A test is sent only once.", "Test the channel again.")
    possible = await destinations(session, alert.workspace_uid, alert.kind)
    if not possible:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"No enabled channel, and no member by email, takes {alert.kind} alerts.",
            "Add one with `duetmachines channels add`, or opt in with `duetmachines alerts opt-in`.",
        )
    made = await _deliveries(session, alert)
    lacking = _without(possible, [each for each in made if each.status is not DeliveryStatus.NOT_DELIVERED])
    if not lacking:
        raise Refusal(
            RefusalCode.CONFLICT,
            "Every channel that takes this alert has it, or is still being tried.",
            f"See `duetmachines alerts show {alert.uid}`.",
        )
    await dispatch(session, alert, lacking, now)
    audit.record(session, caller, "alert.sent", alert.uid, {"deliveries": len(lacking)}, now)
    return alert


async def _deliveries(session: Session, alert: Alert) -> Sequence[Delivery]:
    return (await session.scalars(select(Delivery).where(Delivery.alert_uid == alert.uid))).all()


def _without(possible: list[Destination], deliveries: Sequence[Delivery]) -> list[Destination]:
    taken = {Destination(delivery.channel_uid, delivery.member_uid) for delivery in deliveries}
    return [destination for destination in possible if destination not in taken]
