"""API keys, sign-in links and browser sessions. Only a hash of each is stored."""

import hashlib
import secrets
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, or_, select, update

from ..kit.database import Session, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, not_found
from ..kit.text import checked_name
from . import audit
from .callers import Caller, owned
from .tables import Credential, CredentialKind, Member, Role

PREFIXES = {
    CredentialKind.API_KEY: "duet_key_",
    CredentialKind.SIGN_IN_LINK: "duet_link_",
    CredentialKind.SESSION: "duet_session_",
}
LIFETIMES = {CredentialKind.SIGN_IN_LINK: timedelta(days=7), CredentialKind.SESSION: timedelta(days=30)}


@dataclass(frozen=True)
class Issued:
    credential: Credential
    secret: str = field(repr=False)


def unauthenticated(cause: str) -> Refusal:
    return Refusal(
        RefusalCode.UNAUTHENTICATED,
        cause,
        "Send a current API key as `Authorization: Bearer KEY`. The commands read it from DUET_API_KEY.",
    )


def issue(session: Session, kind: CredentialKind, rights: Caller, name: str, now: datetime) -> Issued:
    secret = PREFIXES[kind] + secrets.token_hex(24)
    credential = Credential(
        uid=new_uid("key"),
        created_at=now,
        workspace_uid=rights.workspace_uid,
        kind=kind,
        member_uid=rights.member_uid,
        parent_uid=None if kind is CredentialKind.API_KEY else rights.credential_uid,
        name=name,
        role=rights.role,
        is_operator=rights.is_operator,
        digest=digest_of(secret),
        hint=secret[-4:],
        expires_at=now + LIFETIMES[kind] if kind in LIFETIMES else None,
        revoked_at=None,
    )
    session.add(credential)
    return Issued(credential, secret)


async def authenticate(session: Session, kind: CredentialKind, secret: str, now: datetime) -> Caller:
    """The caller has the lesser of the credential's rights and its member's, so a demotion acts at once."""
    found = await session.execute(
        select(Credential, Member)
        .join(Member, Member.uid == Credential.member_uid)
        .where(
            Credential.digest == digest_of(secret),
            Credential.kind == kind,
            Credential.revoked_at.is_(None),
            or_(Credential.expires_at.is_(None), Credential.expires_at > now),
            Member.removed_at.is_(None),
        )
    )
    if (row := found.first()) is None:
        what = "API key" if kind is CredentialKind.API_KEY else "sign-in"
        raise unauthenticated(f"The {what} is not known to this server, or is no longer valid.")
    credential, member = row
    return Caller(
        workspace_uid=member.workspace_uid,
        member_uid=member.uid,
        email=member.email,
        role=min(credential.role, member.role, key=lambda role: role.rank),
        is_operator=credential.is_operator and member.is_operator,
        credential_uid=credential.uid,
    )


async def create_api_key(
    session: Session, caller: Caller, name: str, role: Role, operator: bool, now: datetime
) -> Issued:
    caller.require(Role.ADMIN, "create API keys")
    caller.require(role, f"create a key with the role {role}")
    if operator:
        caller.require_operator("create a key with the operator's rights")
    rights = replace(caller, role=role, is_operator=operator)
    issued = issue(session, CredentialKind.API_KEY, rights, checked_name(name, "a key"), now)
    details = {"name": issued.credential.name, "role": role, "operator": operator}
    audit.record(session, caller, "api_key.created", issued.credential.uid, details, now)
    return issued


async def revoke_api_key(session: Session, caller: Caller, uid: str, now: datetime) -> Credential:
    caller.require(Role.ADMIN, "revoke API keys")
    key = await owned(session, caller, Credential, uid, "API key", for_update=True)
    if key.kind is not CredentialKind.API_KEY:
        raise not_found("API key", uid)
    caller.require(key.role, f"revoke a key with the role {key.role}")
    if key.revoked_at is None:
        key.revoked_at = now
        line = select(Credential.uid).where(Credential.parent_uid == key.uid).cte(recursive=True)
        line = line.union(select(Credential.uid).join(line, Credential.parent_uid == line.c.uid))
        await revoke_where(session, Credential.uid.in_(select(line.c.uid)), now)
        audit.record(session, caller, "api_key.revoked", key.uid, {"name": key.name}, now)
    return key


async def revoke_all(session: Session, member: Member, now: datetime) -> None:
    await revoke_where(session, Credential.member_uid == member.uid, now)


async def revoke_where(session: Session, which: ColumnElement[bool], now: datetime) -> None:
    revoking = update(Credential).where(which, Credential.revoked_at.is_(None)).values(revoked_at=now)
    await session.execute(revoking, execution_options={"synchronize_session": False})


async def api_keys(session: Session, caller: Caller, window: Window) -> Page[Credential]:
    caller.require(Role.ADMIN, "list API keys")
    mine = Credential.workspace_uid == caller.workspace_uid
    return await page(session, Credential, mine, Credential.kind == CredentialKind.API_KEY, window=window)


async def create_sign_in_link(session: Session, caller: Caller, member_uid: str, now: datetime) -> Issued:
    """Whoever makes a link can also follow it, so it never carries more rights than its maker has."""
    if member_uid != caller.member_uid:
        caller.require(Role.ADMIN, "make a sign-in link for someone else")
    member = await owned(session, caller, Member, member_uid, "member")
    if member.removed_at:
        raise not_found("member", member_uid)
    if member.uid != caller.member_uid:
        caller.require(member.role, f"make a sign-in link for {member.email}")
    audit.record(session, caller, "sign_in_link.created", member.uid, {"email": member.email}, now)
    return issue(
        session, CredentialKind.SIGN_IN_LINK, replace(caller, member_uid=member.uid), "Sign-in link", now
    )


def sign_in_url(public_url: str, link: Issued) -> str:
    return f"{public_url}/sign-in?token={link.secret}"


def invitation_url(public_url: str, link: Issued) -> str:
    """A chat's preview of this one spends nothing: a fragment is never sent, and the page waits for a click."""
    return f"{public_url}/invitation#{link.secret}"


async def sign_in(session: Session, link_secret: str, now: datetime) -> Issued:
    """Spend a sign-in link on a browser session."""
    # Locked first, so that of two browsers following one link the second finds it spent.
    link = await session.scalar(
        select(Credential).where(Credential.digest == digest_of(link_secret)).with_for_update()
    )
    caller = await authenticate(session, CredentialKind.SIGN_IN_LINK, link_secret, now)
    assert link is not None
    link.revoked_at = now
    audit.record(session, caller, "member.signed_in", caller.member_uid, {}, now)
    return issue(session, CredentialKind.SESSION, caller, "Browser session", now)


def digest_of(secret: str) -> str:
    # A fast hash is enough: these are 192 random bits, not passwords.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
