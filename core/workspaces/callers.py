"""Who is asking. Every operation starts from a caller and sees only that caller's workspace."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from sqlalchemy import select

from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode, not_found
from .tables import Role, WorkspaceRow

R = TypeVar("R", bound=WorkspaceRow)


@dataclass(frozen=True)
class Caller:
    workspace_uid: str
    member_uid: str
    email: str
    role: Role
    is_operator: bool
    credential_uid: str | None = None

    def require(self, role: Role, to: str) -> None:
        if self.role.rank < role.rank:
            who = "an owner" if role is Role.OWNER else "an owner or an admin"
            raise Refusal(
                RefusalCode.FORBIDDEN, f"Only {who} may {to}, and your role is {self.role}.", f"Ask {who}."
            )

    def require_operator(self, to: str) -> None:
        if not self.is_operator:
            raise Refusal(
                RefusalCode.FORBIDDEN, f"Only the operator may {to}.", "Ask whoever hosts this Duet server."
            )


async def owned(
    session: Session, caller: Caller, table: type[R], uid: str, noun: str, *, for_update: bool = False
) -> R:
    query = select(table).where(table.uid == uid, table.workspace_uid == caller.workspace_uid)
    if for_update:
        query = query.with_for_update(key_share=True).execution_options(populate_existing=True)
    row = await session.scalar(query)
    if row is None:
        raise not_found(noun, uid)
    return row


async def owned_by_uid(session: Session, caller: Caller, uids: Sequence[str], table: type[R]) -> dict[str, R]:
    rows = await session.scalars(
        select(table).where(table.uid.in_(uids), table.workspace_uid == caller.workspace_uid)
    )
    return {row.uid: row for row in rows}
