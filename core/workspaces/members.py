"""Members and their roles. A workspace always keeps an owner."""

import re
from datetime import datetime

from sqlalchemy import exists, select

from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, invalid, not_found
from . import audit
from .callers import Caller, owned
from .credentials import revoke_all
from .tables import Member, Role

EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,255}")


def new_member(workspace_uid: str, email: str, role: Role, now: datetime) -> Member:
    email = email.strip().lower()
    if not (EMAIL.fullmatch(email) and email.isprintable()):
        raise invalid(f"{email[:100]!r} is not an email address.", "Write it as name@example.com.")
    return Member(
        uid=new_uid("mem"),
        created_at=now,
        workspace_uid=workspace_uid,
        email=email,
        role=role,
        is_operator=False,
        removed_at=None,
    )


async def members(session: Session, caller: Caller, window: Window) -> Page[Member]:
    mine = Member.workspace_uid == caller.workspace_uid
    return await page(session, Member, mine, Member.removed_at.is_(None), window=window)


async def add_member(session: Session, caller: Caller, email: str, role: Role, now: datetime) -> Member:
    await _begin_change(session, caller)
    caller.require(role, f"give someone the role {role}")
    member = new_member(caller.workspace_uid, email, role, now)
    present = exists().where(
        Member.workspace_uid == caller.workspace_uid,
        Member.email == member.email,
        Member.removed_at.is_(None),
    )
    if await session.scalar(select(present)):
        raise Refusal(
            RefusalCode.CONFLICT, f"{member.email} is already a member.", "Change their role instead."
        )
    session.add(member)
    audit.record(session, caller, "member.added", member.uid, {"email": member.email, "role": role}, now)
    return member


async def set_role(session: Session, caller: Caller, uid: str, role: Role, now: datetime) -> Member:
    member = await _member_to_change(session, caller, uid)
    caller.require(role, f"give someone the role {role}")
    if member.role is not role:
        await _keep_an_owner(session, member)
        details = {"email": member.email, "from": member.role, "to": role}
        audit.record(session, caller, "member.role_changed", member.uid, details, now)
        member.role = role
    return member


async def remove_member(session: Session, caller: Caller, uid: str, now: datetime) -> Member:
    member = await _member_to_change(session, caller, uid)
    await _keep_an_owner(session, member)
    member.removed_at = now
    await revoke_all(session, member, now)
    audit.record(session, caller, "member.removed", member.uid, {"email": member.email}, now)
    return member


async def _begin_change(session: Session, caller: Caller) -> None:
    caller.require(Role.ADMIN, "manage members")
    # Without it, two owners could each remove the other.
    await lock(session, f"members:{caller.workspace_uid}")


async def _member_to_change(session: Session, caller: Caller, uid: str) -> Member:
    await _begin_change(session, caller)
    member = await owned(session, caller, Member, uid, "member")
    if member.removed_at:
        raise not_found("member", uid)
    caller.require(member.role, f"change {member.email}")
    if member.is_operator:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"{member.email} is the operator, who stays an owner of this workspace.",
            "Revoke their keys if they must not be used.",
        )
    return member


async def _keep_an_owner(session: Session, leaving: Member) -> None:
    another = exists().where(
        Member.workspace_uid == leaving.workspace_uid,
        Member.uid != leaving.uid,
        Member.role == Role.OWNER,
        Member.removed_at.is_(None),
    )
    if not await session.scalar(select(another)):
        raise Refusal(
            RefusalCode.CONFLICT, f"{leaving.email} is the only owner.", "Make someone else an owner first."
        )
