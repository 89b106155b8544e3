"""A workspace's channels: adding, changing, testing and removing them."""

import base64
import re
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import select

from ..kit.addresses import check_workspace_url
from ..kit.database import Session, lock, new_uid
from ..kit.refusals import Refusal, RefusalCode, invalid, not_found, suggestion
from ..kit.runtime import Runtime
from ..kit.text import checked_name, tidy
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .courier import mail_server_of
from .dispatch import Destination, dispatch
from .protocols import ChannelType
from .tables import Alert, AlertKind, Channel

MAX_CHANNELS = 20
SECRET_BYTES = 32


@dataclass(frozen=True)
class ChannelRequest:
    type: str
    name: str | None = None
    url: str | None = field(default=None, repr=False)
    kinds: Collection[AlertKind] | None = None


@dataclass(frozen=True)
class ChannelChange:
    """What is None stays as it was."""

    url: str | None = field(default=None, repr=False)
    kinds: Collection[AlertKind] | None = None
    every_kind: bool = False
    enabled: bool | None = None


@dataclass(frozen=True)
class NewChannel:
    channel: Channel
    secret: str | None = field(repr=False)


def find_type(types: Sequence[ChannelType], name: str) -> ChannelType:
    for channel_type in types:
        if channel_type.name == name:
            return channel_type
    names = [channel_type.name for channel_type in types]
    raise invalid(
        f"No plugin sends alerts to {name[:80]!r}.{suggestion(name, names)}",
        f"Choose from {', '.join(names)}.",
    )


async def channels(session: Session, caller: Caller) -> Sequence[Channel]:
    mine = select(Channel).where(Channel.workspace_uid == caller.workspace_uid, Channel.removed_at.is_(None))
    return (await session.scalars(mine.order_by(Channel.seq))).all()


async def get_channel(session: Session, caller: Caller, uid: str) -> Channel:
    return await owned(session, caller, Channel, uid, "channel")


async def add_channel(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    types: Sequence[ChannelType],
    request: ChannelRequest,
    now: datetime,
) -> NewChannel:
    present = await _begin_change(session, caller)
    channel_type = find_type(types, request.type)
    name = checked_name(channel_type.name if request.name is None else request.name, "a channel")
    if channel_type.to_members:
        _require_mail(runtime, channel_type, present)
    _require_room(name, present)
    secret = _new_secret() if channel_type.signs else None
    channel = Channel(
        uid=new_uid("chn"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        name=name,
        type=channel_type.name,
        to_members=channel_type.to_members,
        sealed_url=_sealed_url(runtime, channel_type, request.url),
        sealed_secret=secret and runtime.sealer.seal(secret),
        kinds=None if request.kinds is None else _limited_to(request.kinds),
        disabled_reason=None,
        removed_at=None,
    )
    session.add(channel)
    details = {"name": name, "type": channel.type, "kinds": channel.kinds}
    audit.record(session, caller, "channel.added", channel.uid, details, now)
    return NewChannel(channel, secret)


async def update_channel(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    types: Sequence[ChannelType],
    reference: str,
    change: ChannelChange,
    now: datetime,
) -> Channel:
    """A new URL enables the channel, unless told otherwise."""
    channel = await _channel_to_change(session, caller, reference)
    if change.every_kind and change.kinds is not None:
        raise invalid("A channel cannot take both every kind and only some.", "Give one or the other.")
    if change.url is not None:
        channel.sealed_url = _sealed_url(runtime, find_type(types, channel.type), change.url)
        channel.disabled_reason = None
    if change.every_kind:
        channel.kinds = None
    elif change.kinds is not None:
        channel.kinds = _limited_to(change.kinds)
    if change.enabled is not None:
        channel.disabled_reason = None if change.enabled else f"{caller.email} disabled it."
    details = {
        "name": channel.name,
        "url_replaced": change.url is not None,
        "kinds": channel.kinds,
        "enabled": channel.disabled_reason is None,
    }
    audit.record(session, caller, "channel.updated", channel.uid, details, now)
    return channel


async def remove_channel(session: Session, caller: Caller, reference: str, now: datetime) -> str:
    channel = await _channel_to_change(session, caller, reference)
    channel.removed_at, channel.sealed_url, channel.sealed_secret = now, None, None
    audit.record(session, caller, "channel.removed", channel.uid, {"name": channel.name}, now)
    return channel.uid


async def send_test(session: Session, caller: Caller, reference: str, now: datetime) -> Alert:
    """It takes the path of any alert, to this channel alone. An email goes to the caller alone."""
    channel = await _channel_to_change(session, caller, reference)
    if channel.disabled_reason:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The channel {channel.name} is disabled. {channel.disabled_reason}",
            f"Enable it with `duetmachines channels set {channel.uid} --enable`, or give it a new URL.",
        )
    uid = new_uid("alr")
    alert = Alert(
        uid=uid,
        created_at=now,
        workspace_uid=caller.workspace_uid,
        kind=AlertKind.TEST,
        key=uid,
        title="A test from Duet",
        text="This channel works. Nothing needs doing.",
        facts={"Channel": channel.name, "Sent by": caller.email},
        agent_uid=None,
        subject_uid=channel.uid,
    )
    session.add(alert)
    await session.flush()
    destination = Destination(channel.uid, caller.member_uid if channel.to_members else None)
    await dispatch(session, alert, [destination], now)
    return alert


def checked_kinds(kinds: Collection[AlertKind]) -> list[AlertKind]:
    if AlertKind.TEST in kinds:
        raise invalid("Tests cannot be chosen: one goes only where it is sent.", "Leave that kind out.")
    return [kind for kind in AlertKind if kind in kinds]


def _limited_to(kinds: Collection[AlertKind]) -> list[str]:
    if not kinds:
        raise invalid(
            "A channel must take at least one kind of alert.", "Name a kind, or disable the channel."
        )
    return [kind.value for kind in checked_kinds(kinds)]


async def _begin_change(session: Session, caller: Caller) -> Sequence[Channel]:
    caller.require(Role.ADMIN, "manage alert channels")
    await lock(session, f"channels:{caller.workspace_uid}")
    return await channels(session, caller)


async def _channel_to_change(session: Session, caller: Caller, reference: str) -> Channel:
    """By uid or by name."""
    for channel in await _begin_change(session, caller):
        if tidy(reference) in {channel.uid, channel.name}:
            await session.refresh(channel, with_for_update={"key_share": True})
            return channel
    if "://" in reference:
        raise invalid("A channel is not found by its URL.", "Give its name or uid.")
    raise not_found("channel", reference)


def _require_room(name: str, present: Sequence[Channel]) -> None:
    if "://" in name:
        raise invalid("A channel's name is shown to every member, so it cannot be a URL.", "Choose another.")
    if any(channel.name == name for channel in present):
        raise Refusal(RefusalCode.CONFLICT, f"There is already a channel {name!r}.", "Choose another name.")
    if len(present) >= MAX_CHANNELS:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED, f"A workspace can have {MAX_CHANNELS} channels.", "Remove one first."
        )


def _require_mail(runtime: Runtime, channel_type: ChannelType, present: Sequence[Channel]) -> None:
    if mail_server_of(runtime.settings) is None:
        raise Refusal(
            RefusalCode.CONFLICT,
            "This Duet server has no mail server to send through.",
            "Ask the operator to set DUET_SMTP_HOST and DUET_SMTP_FROM.",
        )
    if any(channel.type == channel_type.name for channel in present):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The workspace already has its {channel_type.name} channel, and a second would send everything twice.",
            "Members choose what they get with `duetmachines alerts opt-in`.",
        )


def _sealed_url(runtime: Runtime, channel_type: ChannelType, written: str | None) -> str | None:
    if channel_type.to_members:
        if written is not None:
            raise invalid(f"The {channel_type.name} channel has no URL.", "Leave it out.")
        return None
    if written is None:
        raise invalid(
            f"A {channel_type.name} channel needs a URL.",
            "Add --url-env, with the name of the variable that holds it.",
        )
    written = written.strip()
    # It is sent exactly as written.
    if not written.isascii() or re.match(r"[^/]*//[^/?#]*@", written):
        raise invalid(
            "A channel's URL is written in ASCII, with no user name or password.",
            "Copy it again, and put any token in its path or query.",
        )
    url = check_workspace_url(written, runtime.settings.allow_hosts)
    if channel_type.host_problem and (problem := channel_type.host_problem(url.raw_host or "")):
        raise invalid(problem, channel_type.description)
    return runtime.sealer.seal(written)


def _new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(SECRET_BYTES)).decode()
