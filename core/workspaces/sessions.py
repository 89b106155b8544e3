"""A browser's session: opening it for an account's member, moving it to another workspace, and ending it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import func, select

from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from . import audit
from .callers import Caller
from .credentials import Issued, issue
from .tables import Credential, CredentialKind, Member
from .workspaces import caller_for


async def credential_of(session: Session, caller: Caller) -> Credential:
    return await session.get_one(Credential, caller.credential_uid)


async def browser_session(session: Session, caller: Caller) -> Credential:
    if (own := await credential_of(session, caller)).kind is not CredentialKind.SESSION:
        raise Refusal(
            RefusalCode.FORBIDDEN, "That is for a signed-in browser, not an API key.", "Use the console."
        )
    return own


async def memberships(session: Session, account_uid: str | None) -> Sequence[Member]:
    """The one that was last signed in to comes first."""
    if account_uid is None:
        return []
    last_used = select(func.max(Credential.seq)).where(
        Credential.member_uid == Member.uid, Credential.kind == CredentialKind.SESSION
    )
    members = select(Member).where(Member.account_uid == account_uid, Member.removed_at.is_(None))
    return (await session.scalars(members.order_by(last_used.scalar_subquery().desc()))).all()


def open_session(session: Session, member: Member, now: datetime) -> Issued:
    """For someone who has proved that the member's account is theirs."""
    caller = caller_for(member)
    issued = issue(session, CredentialKind.SESSION, caller, "Browser session", now)
    issued.credential.account_uid = member.account_uid
    signed_in = replace(caller, credential_uid=issued.credential.uid)
    audit.record(session, signed_in, "member.signed_in", member.uid, {}, now)
    return issued


async def switch_workspace(session: Session, caller: Caller, workspace_uid: str, now: datetime) -> Issued:
    own = await browser_session(session, caller)
    for member in await memberships(session, own.account_uid):
        if member.workspace_uid == workspace_uid:
            issued = open_session(session, member, now)
            # Or switching to and fro would keep a session alive for ever.
            issued.credential.expires_at, own.revoked_at = own.expires_at, now
            return issued
    raise Refusal(
        RefusalCode.NOT_FOUND,
        "Your password opens no workspace with that uid.",
        "Follow a sign-in link for it, and give the same password there.",
    )


async def sign_out(session: Session, caller: Caller, now: datetime) -> Credential:
    own = await browser_session(session, caller)
    own.revoked_at = now
    return own
