"""Choosing a password, and signing in with it.

Nobody verifies a member's email, and any admin can add any address. So an address alone joins nothing: a member is put
on an account only by someone who is signed in as that member and gives the account's password.
"""

import asyncio
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from argon2.profiles import RFC_9106_LOW_MEMORY
from sqlalchemy import select

from ..kit.database import Session, new_uid
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.runtime import Runtime
from . import audit
from .attempts import Attempt
from .callers import Caller
from .credentials import Issued, revoke_where
from .members import EMAIL
from .sessions import browser_session, memberships, open_session
from .tables import Account, Credential, CredentialKind, Member

SHORTEST, LONGEST = 12, 1000
HASHER = PasswordHasher.from_parameters(RFC_9106_LOW_MEMORY)


def _normal(password: str) -> bytes:
    """One keyboard types é as one character, and another as two."""
    return unicodedata.normalize("NFKC", password[: LONGEST + 1]).encode(errors="replace")


def _matching(accounts: Sequence[Account], password: str) -> Account | None:
    if not accounts:
        # So that an unknown email takes as long to refuse as a wrong password.
        HASHER.hash(_normal(password))
    for account in accounts:
        with suppress(VerificationError):
            HASHER.verify(account.password_hash, _normal(password))
            return account
    return None


async def _accounts_of(session: Session, email: str) -> Sequence[Account]:
    held = select(Member.account_uid).where(Member.email == email, Member.removed_at.is_(None))
    return (await session.scalars(select(Account).where(Account.uid.in_(held)).order_by(Account.seq))).all()


async def _prove(runtime: Runtime, email: str, password: str, address: str) -> Account | None:
    attempt = Attempt(runtime.redis, email, address)
    await attempt.begin()
    async with runtime.database.transaction() as session:
        accounts = (
            await _accounts_of(session, email) if EMAIL.fullmatch(email) and email.isprintable() else []
        )
    account = await asyncio.to_thread(_matching, accounts, password)
    # A match with a later account was also a wrong guess at the earlier ones, which may be someone else's.
    if account and account is accounts[0]:
        await attempt.succeed()
    return account


async def _is_unchanged(session: Session, account: Account) -> bool:
    """Held until the transaction ends, so that no session is opened on a password that has just been replaced."""
    held = select(Account.password_hash).where(Account.uid == account.uid).with_for_update()
    return await session.scalar(held) == account.password_hash


async def sign_in(runtime: Runtime, email: str, password: str, address: str) -> Issued:
    account = await _prove(runtime, email.strip().lower(), password, address)
    async with runtime.database.transaction() as session:
        if (
            account
            and await _is_unchanged(session, account)
            and (members := await memberships(session, account.uid))
        ):
            return open_session(session, members[0], runtime.clock())
    raise Refusal(
        RefusalCode.UNAUTHENTICATED,
        "That email and password do not match.",
        "Try again. If you have no password, or have forgotten it, ask an admin for a sign-in link.",
    )


async def set_password(
    runtime: Runtime, caller: Caller, password: str, current: str | None, address: str
) -> None:
    """A session that came from a link needs no current password, which is how a forgotten one is replaced."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise invalid(
            f"A password has {SHORTEST} to {LONGEST:,} characters.", "A few unrelated words make a good one."
        )
    async with runtime.database.transaction() as session:
        held_uid = (await _session_with_all_rights(session, caller))[0].account_uid
    proved = await _prove(runtime, caller.email, (current or "") if held_uid else password, address)
    password_hash = await asyncio.to_thread(HASHER.hash, _normal(password))
    async with runtime.database.transaction() as session:
        now, (own, member) = runtime.clock(), await _session_with_all_rights(session, caller)
        account = proved if proved and await _is_unchanged(session, proved) else None
        if held_uid is None:
            member.account_uid = own.account_uid = (
                account or await _new_account(session, password_hash, now)
            ).uid
        elif account and account.uid == held_uid:
            (await session.get_one(Account, held_uid)).password_hash = password_hash
        else:
            raise invalid(
                "That is not your current password.", "If you have forgotten it, ask for a sign-in link."
            )
        theirs = Credential.account_uid == held_uid if held_uid else Credential.member_uid == member.uid
        await revoke_where(
            session, theirs & (Credential.kind == CredentialKind.SESSION) & (Credential.uid != own.uid), now
        )
        audit.record(session, caller, "member.password_set", member.uid, {"email": member.email}, now)


async def _new_account(session: Session, password_hash: str, now: datetime) -> Account:
    session.add(account := Account(uid=new_uid("acc"), created_at=now, password_hash=password_hash))
    await session.flush()
    return account


def has_all_rights(caller: Caller, member: Member) -> bool:
    return (caller.role, caller.is_operator) == (member.role, member.is_operator)


async def _session_with_all_rights(session: Session, caller: Caller) -> tuple[Credential, Member]:
    """A password signs in with all of the member's rights, so a link that had fewer must not lead to one."""
    own, member = await browser_session(session, caller), await session.get_one(Member, caller.member_uid)
    if not has_all_rights(caller, member):
        raise Refusal(
            RefusalCode.FORBIDDEN,
            f"This browser was signed in with fewer rights than {member.email} has, so it cannot set their password.",
            "Use a sign-in link that was made with all of those rights.",
        )
    return own, member
