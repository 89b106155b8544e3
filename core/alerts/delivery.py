"""One attempt at one delivery. It ends the delivery or schedules the next attempt, so no job ever waits."""

import asyncio
import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from time import monotonic

import msgspec
import structlog

from ..kit.database import Session
from ..kit.runtime import Runtime
from ..kit.text import clip
from ..workspaces.tables import Member, Workspace
from .channels import find_type
from .courier import GuardedCourier, mail_server_of
from .dispatch import DeliveryDue, schedule_attempt
from .history import Attempt
from .protocols import ChannelType, DeliveryFailed, Notice
from .tables import Alert, AlertKind, Channel, Delivery, DeliveryStatus, OptIn

ATTEMPT_SECONDS = 30
PAUSES_SECONDS = (2, 10, 30, 120, 600, 1800, 7200, 21_600)
LONGEST_RETRY_AFTER_SECONDS = 86_400
FAULT = "The channel's plugin went wrong. The operator will find the cause in the workers' log."

log = structlog.get_logger()


async def deliver(runtime: Runtime, types: Sequence[ChannelType], due: DeliveryDue) -> None:
    async with runtime.database.transaction() as session:
        delivery = await _held(session, due)
        if delivery is None:
            return
        alert = await session.get_one(Alert, delivery.alert_uid)
        channel = await session.get_one(Channel, delivery.channel_uid)
        member = await session.get_one(Member, delivery.member_uid) if delivery.member_uid else None
        if obstacle := await _obstacle(session, alert, channel, member):
            _end(delivery, obstacle)
            return
        notice = _notice(
            alert, await session.get_one(Workspace, alert.workspace_uid), runtime.settings.public_url
        )

    courier, started = _courier(runtime, delivery, channel, member), monotonic()
    failure = await _attempt(find_type(types, channel.type), notice, courier)
    error = clip(failure.reason, 500) if failure else None
    attempt = Attempt(courier.now, round((monotonic() - started) * 1000), error)

    async with runtime.database.transaction() as session:
        delivery = await _held(session, due)
        if delivery is None:
            return
        delivery.attempts = [*delivery.attempts, msgspec.to_builtins(attempt)]
        if failure and failure.gone:
            await _disable(session, channel, error)
        # Someone is waiting for a test's answer.
        is_test = alert.kind is AlertKind.TEST
        if (
            failure
            and not is_test
            and (run_at := _retry_at(failure, len(delivery.attempts), runtime.clock()))
        ):
            delivery.error = error
            await schedule_attempt(session, delivery, run_at)
        else:
            _end(delivery, error)


async def give_up_delivery(runtime: Runtime, due: DeliveryDue, cause: str) -> None:
    async with runtime.database.transaction() as session:
        if delivery := await _held(session, due):
            _end(delivery, cause)


async def _held(session: Session, due: DeliveryDue) -> Delivery | None:
    """None if this attempt has been made already."""
    delivery = await session.get_one(Delivery, due.delivery_uid, with_for_update=True)
    is_due = delivery.status is DeliveryStatus.SENDING and len(delivery.attempts) == due.attempts_made
    return delivery if is_due else None


async def _obstacle(session: Session, alert: Alert, channel: Channel, member: Member | None) -> str | None:
    """Hours may have passed since the destination was chosen."""
    if channel.removed_at:
        return "The channel was removed."
    if channel.disabled_reason:
        return "The channel was disabled."
    if member and member.removed_at:
        return "The member was removed."
    if member and alert.kind is not AlertKind.TEST and not await session.get(OptIn, (member.uid, alert.kind)):
        return "The member opted out."
    return None


def _notice(alert: Alert, workspace: Workspace, public_url: str) -> Notice:
    return Notice(
        uid=alert.uid,
        kind=alert.kind.value,
        title=alert.title,
        text=alert.text,
        facts=alert.facts,
        workspace_uid=workspace.uid,
        workspace_name=workspace.name,
        agent_uid=alert.agent_uid,
        subject_uid=alert.subject_uid,
        raised_at=alert.created_at,
        url=f"{public_url}/alerts/{alert.uid}",
    )


def _courier(runtime: Runtime, delivery: Delivery, channel: Channel, member: Member | None) -> GuardedCourier:
    return GuardedCourier(
        outbound=runtime.outbound,
        delivery_uid=delivery.uid,
        now=runtime.clock(),
        url=channel.sealed_url and runtime.sealer.unseal(channel.sealed_url),
        secret=channel.sealed_secret and runtime.sealer.unseal(channel.sealed_secret),
        recipient=member.email if member else None,
        mail_server=mail_server_of(runtime.settings) if member else None,
    )


async def _attempt(
    channel_type: ChannelType, notice: Notice, courier: GuardedCourier
) -> DeliveryFailed | None:
    try:
        async with asyncio.timeout(ATTEMPT_SECONDS):
            await channel_type.send(notice, courier)
    except DeliveryFailed as failure:
        return failure
    except TimeoutError:
        return DeliveryFailed("The receiver did not answer in time.", transient=True)
    except Exception:
        log.exception("channel failed", type=channel_type.name, delivery=courier.delivery_uid)
        return DeliveryFailed(FAULT, transient=True)
    return None


def _retry_at(failure: DeliveryFailed, attempts_made: int, now: datetime) -> datetime | None:
    asked = failure.retry_after or 0
    if not failure.transient or attempts_made > len(PAUSES_SECONDS) or asked > LONGEST_RETRY_AFTER_SECONDS:
        return None
    # Spread out, or alerts that were throttled together would come back together.
    pause = PAUSES_SECONDS[attempts_made - 1] * random.uniform(1, 1.25)
    return now + timedelta(seconds=max(asked, pause))


async def _disable(session: Session, tried: Channel, reason: str | None) -> None:
    channel = await session.get_one(Channel, tried.uid, with_for_update={"key_share": True})
    # The answer says nothing about a URL that was set meanwhile.
    if channel.sealed_url == tried.sealed_url:
        channel.disabled_reason = reason or "The receiver is gone."


def _end(delivery: Delivery, error: str | None) -> None:
    delivery.status = DeliveryStatus.DELIVERED if error is None else DeliveryStatus.NOT_DELIVERED
    delivery.error, delivery.next_attempt_at = error, None
