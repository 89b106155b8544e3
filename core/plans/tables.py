from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import CheckConstraint, Index
from sqlalchemy.orm import Mapped, mapped_column

from ..workspaces.tables import WorkspaceRow


class Allowance(StrEnum):
    SIMULATED = "simulated"
    JUDGED = "judged"


class Plan(WorkspaceRow):
    """In force from its creation until the workspace's next plan. A null limit is unlimited."""

    __tablename__ = "plans"
    __table_args__ = (Index(None, "workspace_uid", "created_at"),)

    simulated_limit: Mapped[int | None]
    judged_limit: Mapped[int | None]


class Reservation(WorkspaceRow):
    """One job's line in the ledger. It names its job without a foreign key, so that it outlives it."""

    __tablename__ = "ledger"
    __table_args__ = (
        Index(None, "workspace_uid", "month"),
        CheckConstraint("0 <= used AND used <= reserved AND 0 <= interrupted", name="within_reservation"),
    )

    job_uid: Mapped[str] = mapped_column(unique=True)
    description: Mapped[str]
    allowance: Mapped[Allowance]
    month: Mapped[date]
    reserved: Mapped[int]
    used: Mapped[int]
    interrupted: Mapped[int]
    """Conversations cut short and played again. They count on top of the reservation."""
    closed_at: Mapped[datetime | None]
