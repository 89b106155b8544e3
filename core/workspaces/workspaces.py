"""Making and finding workspaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode
from ..kit.text import checked_name
from . import audit
from .callers import Caller
from .credentials import Issued, issue
from .members import new_member
from .tables import CredentialKind, Member, Role, Workspace


@dataclass(frozen=True)
class NewWorkspace:
    workspace: Workspace
    owner: Caller
    api_key: Issued
    sign_in_link: Issued


async def found_workspace(
    session: Session, name: str, owner_email: str, now: datetime, *, for_operator: bool = False
) -> NewWorkspace:
    workspace = Workspace(uid=new_uid("wsp"), created_at=now, name=checked_name(name, "a workspace"))
    member = new_member(workspace.uid, owner_email, Role.OWNER, now)
    member.is_operator = for_operator
    for row in (workspace, member):
        session.add(row)
        await session.flush()
    owner = caller_for(member)
    key = issue(session, CredentialKind.API_KEY, owner, "First key", now)
    link = issue(session, CredentialKind.SIGN_IN_LINK, owner, "Sign-in link", now)
    return NewWorkspace(workspace, owner, key, link)


async def create_workspace(
    session: Session, caller: Caller, name: str, owner_email: str, now: datetime
) -> NewWorkspace:
    caller.require_operator("create workspaces")
    new = await found_workspace(session, name, owner_email, now)
    uid = new.workspace.uid
    details = {"name": new.workspace.name, "owner": new.owner.email}
    for log in (caller.workspace_uid, uid):
        audit.record(session, caller, "workspace.created", uid, details, now, workspace_uid=log)
    return new


def caller_for(member: Member) -> Caller:
    return Caller(member.workspace_uid, member.uid, member.email, member.role, member.is_operator)


async def get_workspace(session: Session, caller: Caller, uid: str | None = None) -> Workspace:
    if uid not in {None, caller.workspace_uid}:
        caller.require_operator("act on another workspace")
    workspace = await session.get(Workspace, caller.workspace_uid if uid is None else uid)
    if workspace is None:
        raise Refusal(
            RefusalCode.NOT_FOUND, "No workspace has that uid.", "See `duetmachines workspaces list`."
        )
    return workspace


async def workspaces(session: Session, caller: Caller, window: Window) -> Page[Workspace]:
    caller.require_operator("list workspaces")
    return await page(session, Workspace, window=window)


async def workspaces_by_uid(session: Session, uids: Sequence[str]) -> dict[str, Workspace]:
    return {row.uid: row for row in await session.scalars(select(Workspace).where(Workspace.uid.in_(uids)))}


async def find_operator(session: Session) -> Caller | None:
    member = await session.scalar(select(Member).where(Member.is_operator).order_by(Member.seq).limit(1))
    return caller_for(member) if member else None
