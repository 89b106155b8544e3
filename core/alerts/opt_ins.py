"""The kinds of alert that a member gets by email. Nobody sets them for anyone else."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import delete, select

from ..kit.database import Session, lock
from ..workspaces import audit
from ..workspaces.callers import Caller
from .channels import checked_kinds
from .tables import AlertKind, OptIn


async def opt_ins(session: Session, caller: Caller) -> list[AlertKind]:
    chosen = set(await session.scalars(select(OptIn.kind).where(OptIn.member_uid == caller.member_uid)))
    return [kind for kind in AlertKind if kind in chosen]


async def set_opt_ins(
    session: Session, caller: Caller, kinds: Collection[AlertKind], now: datetime
) -> list[AlertKind]:
    chosen = checked_kinds(kinds)
    await lock(session, f"opt-ins:{caller.member_uid}")
    await session.execute(delete(OptIn).where(OptIn.member_uid == caller.member_uid))
    session.add_all(OptIn(member_uid=caller.member_uid, kind=kind) for kind in chosen)
    audit.record(session, caller, "member.opt_ins_set", caller.member_uid, {"kinds": chosen}, now)
    return chosen
