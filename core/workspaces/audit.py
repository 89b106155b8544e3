"""The audit log. An entry is written by the transaction that makes the change."""

from datetime import datetime

from ..kit.database import Json, Session, new_uid
from ..kit.paging import Page, Window, page
from .callers import Caller
from .tables import AuditEntry, Role


def record(
    session: Session,
    caller: Caller,
    action: str,
    subject_uid: str,
    details: Json,
    now: datetime,
    *,
    workspace_uid: str | None = None,
) -> None:
    """`workspace_uid` is for what the operator does to a workspace other than their own."""
    session.add(
        AuditEntry(
            uid=new_uid("aud"),
            created_at=now,
            workspace_uid=workspace_uid or caller.workspace_uid,
            actor=caller.email,
            credential_uid=caller.credential_uid,
            action=action,
            subject_uid=subject_uid,
            details=details,
        )
    )


async def audit_log(session: Session, caller: Caller, window: Window) -> Page[AuditEntry]:
    caller.require(Role.ADMIN, "read the audit log")
    mine = AuditEntry.workspace_uid == caller.workspace_uid
    return await page(session, AuditEntry, mine, window=window, newest_first=True)
