from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from ..kit.database import Json, Row


class Role(StrEnum):
    MEMBER = "member"
    ADMIN = "admin"
    OWNER = "owner"

    @property
    def rank(self) -> int:
        return list(Role).index(self)


class CredentialKind(StrEnum):
    API_KEY = "api_key"
    SIGN_IN_LINK = "sign_in_link"
    SESSION = "session"


class Workspace(Row):
    __tablename__ = "workspaces"

    name: Mapped[str]


class WorkspaceRow(Row):
    __abstract__ = True

    workspace_uid: Mapped[str] = mapped_column(ForeignKey("workspaces.uid"), sort_order=-1)


class Account(Row):
    """One password, for the members of several workspaces who have shown that they know it."""

    __tablename__ = "accounts"

    password_hash: Mapped[str]


class Member(WorkspaceRow):
    __tablename__ = "members"
    __table_args__ = (
        Index(None, "workspace_uid", "email", unique=True, postgresql_where=text("removed_at IS NULL")),
    )

    email: Mapped[str]
    role: Mapped[Role]
    is_operator: Mapped[bool]
    removed_at: Mapped[datetime | None]
    account_uid: Mapped[str | None] = mapped_column(ForeignKey("accounts.uid"), index=True)


class Credential(WorkspaceRow):
    """A secret that acts for a member, with at most the rights it was issued with."""

    __tablename__ = "credentials"
    __table_args__ = (Index(None, "workspace_uid", "seq"),)

    kind: Mapped[CredentialKind]
    member_uid: Mapped[str] = mapped_column(ForeignKey("members.uid"), index=True)
    parent_uid: Mapped[str | None] = mapped_column(ForeignKey("credentials.uid"), index=True)
    """For a link or a session, the credential that it came from. Revoking a key revokes what came from it."""
    name: Mapped[str]
    role: Mapped[Role]
    is_operator: Mapped[bool]
    digest: Mapped[str] = mapped_column(unique=True)
    hint: Mapped[str]
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
    account_uid: Mapped[str | None] = mapped_column(ForeignKey("accounts.uid"), index=True)
    """For a session, the account whose password it was given. A link proves nothing about other workspaces."""


class AuditEntry(WorkspaceRow):
    __tablename__ = "audit_entries"
    __table_args__ = (Index(None, "workspace_uid", "seq"),)

    actor: Mapped[str]
    credential_uid: Mapped[str | None]
    action: Mapped[str]
    subject_uid: Mapped[str]
    details: Mapped[Json]
