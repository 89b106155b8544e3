"""Signing a browser in and out. These act through its cookie, so they work only in a POST from the console's origin."""

from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.workspaces import credentials, passwords, sessions
from ..core.workspaces.tables import Credential, Member
from ..core.workspaces.workspaces import workspaces_by_uid
from .context import Info
from .refusals import Refusal, refusable
from .workspaces import Workspace


@strawberry.type(description="A browser's. Its secret is in a cookie that scripts cannot read.")
class Session:
    workspace_uid: ID
    expires_at: datetime | None

    @classmethod
    def of(cls, row: Credential) -> Self:
        return cls(workspace_uid=ID(row.workspace_uid), expires_at=row.expires_at)


@strawberry.type(description="How the caller signs in.")
class Account:
    has_password: bool
    gave_password: bool = strawberry.field(
        description="In this session. To change it then takes the current one."
    )
    may_set_password: bool = strawberry.field(
        description="False if the session has fewer rights than its member."
    )
    workspaces: list[Workspace] = strawberry.field(description="Those that `switchWorkspace` takes, by name.")


SessionResult = Annotated[Session | Refusal, strawberry.union("SessionResult")]


def _kept(info: Info, issued: credentials.Issued) -> Session:
    info.context.browser.keep(issued.secret)
    return Session.of(issued.credential)


@strawberry.type
class Query:
    @strawberry.field
    async def account(self, info: Info) -> Account:
        async with info.context.transaction() as session:
            caller = info.context.caller
            own, member = (
                await sessions.credential_of(session, caller),
                await session.get_one(Member, caller.member_uid),
            )
            uids = [each.workspace_uid for each in await sessions.memberships(session, own.account_uid)]
            found = await workspaces_by_uid(session, uids)
        return Account(
            has_password=member.account_uid is not None,
            gave_password=own.account_uid is not None,
            may_set_password=passwords.has_all_rights(caller, member),
            workspaces=[
                Workspace.of(each) for each in sorted(found.values(), key=lambda each: each.name.casefold())
            ],
        )


@strawberry.type
class Mutation:
    @strawberry.mutation(description="It needs no key. Wrong attempts are limited by email and by address.")
    @refusable
    async def sign_in(self, info: Info, email: str, password: str) -> SessionResult:
        context = info.context
        return _kept(info, await passwords.sign_in(context.runtime, email, password, context.browser.address))

    @strawberry.mutation(description="It needs no key, and spends the token of a sign-in link.")
    @refusable
    async def accept_sign_in_link(self, info: Info, token: str) -> SessionResult:
        _ = info.context.browser
        async with info.context.runtime.database.transaction() as session:
            issued = await credentials.sign_in(session, token, info.context.now)
        return _kept(info, issued)

    @strawberry.mutation(
        description="It ends other sessions. One password for an email joins its workspaces."
    )
    @refusable
    async def set_password(self, info: Info, password: str, current: str | None = None) -> SessionResult:
        context = info.context
        await passwords.set_password(
            context.runtime, context.caller, password, current, context.browser.address
        )
        return Session.of(await context.call(sessions.browser_session))

    @strawberry.mutation
    @refusable
    async def switch_workspace(self, info: Info, uid: ID) -> SessionResult:
        _ = info.context.browser
        return _kept(info, await info.context.call(sessions.switch_workspace, uid, info.context.now))

    @strawberry.mutation
    @refusable
    async def sign_out(self, info: Info) -> SessionResult:
        browser = info.context.browser
        ended = await info.context.call(sessions.sign_out, info.context.now)
        browser.keep(None)
        return Session.of(ended)
