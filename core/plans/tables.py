from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import CheckConstraint, ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from ..kit.database import Json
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
    percentage: Mapped[Decimal | None]
    """Of the billing price, for each answer of the operator's models. Null is no inference billing."""
    monthly_minimum: Mapped[Decimal] = mapped_column(server_default="0")
    invoice_prices: Mapped[Json] = mapped_column(server_default="{}")
    """`plans.InvoicePrice` by model."""

    @property
    def limits(self) -> dict[Allowance, int | None]:
        return {Allowance.SIMULATED: self.simulated_limit, Allowance.JUDGED: self.judged_limit}


class PlanRequest(WorkspaceRow):
    __tablename__ = "plan_requests"
    __table_args__ = (
        Index(None, "workspace_uid", unique=True, postgresql_where=text("ended_at IS NULL")),
        Index(None, "workspace_uid", "seq"),
    )

    requested_by: Mapped[str]
    limits: Mapped[Json]
    """Only the allowances that it asks to change."""
    inference_billing: Mapped[bool]
    invoice_price_for: Mapped[str | None]
    note: Mapped[str | None]
    ended_at: Mapped[datetime | None]
    plan_uid: Mapped[str | None] = mapped_column(ForeignKey("plans.uid"))
    """The plan that answered it. One that ended without a plan was withdrawn."""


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
