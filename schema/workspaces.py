"""The caller, workspaces, members, API keys and the audit log."""

from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from ..core.kit.paging import Window
from ..core.workspaces import audit, credentials, members, tables, workspaces
from ..core.workspaces.callers import owned_by_uid
from ..core.workspaces.tables import Role
from .context import Info
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable

strawberry.enum(Role)


@strawberry.type
class Workspace:
    uid: ID
    name: str
    created_at: datetime

    @classmethod
    def of(cls, row: tables.Workspace) -> Self:
        return cls(uid=ID(row.uid), name=row.name, created_at=row.created_at)


@strawberry.type
class Member:
    uid: ID
    email: str
    role: Role
    is_operator: bool
    created_at: datetime

    @classmethod
    def of(cls, row: tables.Member) -> Self:
        return cls(
            uid=ID(row.uid),
            email=row.email,
            role=row.role,
            is_operator=row.is_operator,
            created_at=row.created_at,
        )


@strawberry.type(description="The caller, with the rights of the key or session in use.")
class Viewer:
    member_uid: ID
    email: str
    role: Role
    is_operator: bool
    workspace: Workspace


@strawberry.type
class ApiKey:
    uid: ID
    name: str
    role: Role
    is_operator: bool
    hint: str = strawberry.field(description="The key's last four characters.")
    created_at: datetime
    revoked_at: datetime | None
    member_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Credential) -> Self:
        return cls(
            uid=ID(row.uid),
            name=row.name,
            role=row.role,
            is_operator=row.is_operator,
            hint=row.hint,
            created_at=row.created_at,
            revoked_at=row.revoked_at,
            member_uid=row.member_uid,
        )

    @strawberry.field(description="Who made the key. It is revoked when they are removed.")
    async def member(self, info: Info) -> Member:
        return Member.of(await info.context.load(owned_by_uid, self.member_uid, tables.Member))


@strawberry.type
class NewApiKey:
    api_key: ApiKey
    secret: str = strawberry.field(description="Shown this once.")

    @classmethod
    def of(cls, issued: credentials.Issued) -> Self:
        return cls(api_key=ApiKey.of(issued.credential), secret=issued.secret)


@strawberry.type(description="It signs one browser in, once.")
class SignInLink:
    url: str = strawberry.field(description="Fetching it spends it.")
    invitation_url: str = strawberry.field(
        description="The same link, for sending to someone. Only a click spends it."
    )
    expires_at: datetime | None

    @classmethod
    def of(cls, info: Info, issued: credentials.Issued) -> Self:
        root = info.context.runtime.settings.public_url
        return cls(
            url=credentials.sign_in_url(root, issued),
            invitation_url=credentials.invitation_url(root, issued),
            expires_at=issued.credential.expires_at,
        )


@strawberry.type
class NewWorkspace:
    workspace: Workspace
    owner_key: NewApiKey
    sign_in_link: SignInLink


@strawberry.type
class AuditEntry:
    uid: ID
    created_at: datetime
    actor: str
    credential_uid: ID | None
    action: str
    subject_uid: ID
    details: JSON

    @classmethod
    def of(cls, row: tables.AuditEntry) -> Self:
        return cls(
            uid=ID(row.uid),
            created_at=row.created_at,
            actor=row.actor,
            credential_uid=ID(row.credential_uid) if row.credential_uid else None,
            action=row.action,
            subject_uid=ID(row.subject_uid),
            details=JSON(row.details),
        )


MemberResult = Annotated[Member | Refusal, strawberry.union("MemberResult")]
ApiKeyResult = Annotated[ApiKey | Refusal, strawberry.union("ApiKeyResult")]
NewApiKeyResult = Annotated[NewApiKey | Refusal, strawberry.union("NewApiKeyResult")]
SignInLinkResult = Annotated[SignInLink | Refusal, strawberry.union("SignInLinkResult")]
NewWorkspaceResult = Annotated[NewWorkspace | Refusal, strawberry.union("NewWorkspaceResult")]


@strawberry.type
class Query:
    @strawberry.field
    async def viewer(self, info: Info) -> Viewer:
        caller = info.context.caller
        return Viewer(
            member_uid=ID(caller.member_uid),
            email=caller.email,
            role=caller.role,
            is_operator=caller.is_operator,
            workspace=Workspace.of(await info.context.call(workspaces.get_workspace)),
        )

    @strawberry.field
    async def members(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Member]:
        return connection(await info.context.call(members.members, Window(first, after)), Member.of)

    @strawberry.field(description="For owners and admins.")
    async def api_keys(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[ApiKey]:
        return connection(await info.context.call(credentials.api_keys, Window(first, after)), ApiKey.of)

    @strawberry.field(description="Newest first. For owners and admins.")
    async def audit_log(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[AuditEntry]:
        return connection(await info.context.call(audit.audit_log, Window(first, after)), AuditEntry.of)

    @strawberry.field(description="The caller's own. Only the operator may name another.")
    async def workspace(self, info: Info, uid: ID | None = None) -> Workspace:
        return Workspace.of(await info.context.call(workspaces.get_workspace, uid))

    @strawberry.field(description="Every workspace on the server. For the operator.")
    async def workspaces(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[Workspace]:
        return connection(await info.context.call(workspaces.workspaces, Window(first, after)), Workspace.of)


@strawberry.type
class Mutation:
    @strawberry.mutation(description="For the operator. The workspace starts on the starter plan.")
    @refusable
    async def create_workspace(self, info: Info, name: str, owner_email: str) -> NewWorkspaceResult:
        new = await info.context.call(workspaces.create_workspace, name, owner_email, info.context.now)
        return NewWorkspace(
            workspace=Workspace.of(new.workspace),
            owner_key=NewApiKey.of(new.api_key),
            sign_in_link=SignInLink.of(info, new.sign_in_link),
        )

    @strawberry.mutation(description="For owners and admins. Only an owner can make an owner.")
    @refusable
    async def add_member(self, info: Info, email: str, role: Role = Role.MEMBER) -> MemberResult:
        return Member.of(await info.context.call(members.add_member, email, role, info.context.now))

    @strawberry.mutation(description="For owners and admins. Only an owner can make or change an owner.")
    @refusable
    async def set_member_role(self, info: Info, uid: ID, role: Role) -> MemberResult:
        return Member.of(await info.context.call(members.set_role, uid, role, info.context.now))

    @strawberry.mutation(description="For owners and admins. The member's keys and sessions stop working.")
    @refusable
    async def remove_member(self, info: Info, uid: ID) -> MemberResult:
        return Member.of(await info.context.call(members.remove_member, uid, info.context.now))

    @strawberry.mutation(description="For the caller or, from owners and admins, for another member.")
    @refusable
    async def create_sign_in_link(self, info: Info, member: ID | None = None) -> SignInLinkResult:
        context = info.context
        uid = member or context.caller.member_uid
        return SignInLink.of(info, await context.call(credentials.create_sign_in_link, uid, context.now))

    @strawberry.mutation(description="For owners and admins. A key has no more rights than its maker.")
    @refusable
    async def create_api_key(
        self, info: Info, name: str, role: Role = Role.MEMBER, operator: bool = False
    ) -> NewApiKeyResult:
        context = info.context
        return NewApiKey.of(await context.call(credentials.create_api_key, name, role, operator, context.now))

    @strawberry.mutation(description="For owners and admins.")
    @refusable
    async def revoke_api_key(self, info: Info, uid: ID) -> ApiKeyResult:
        return ApiKey.of(await info.context.call(credentials.revoke_api_key, uid, info.context.now))
