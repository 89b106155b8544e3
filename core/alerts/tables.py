from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from ..kit.database import Base, Json
from ..workspaces.tables import WorkspaceRow


class AlertKind(StrEnum):
    VERDICT = "verdict"
    ROLLBACK = "rollback"
    STALE_DATA = "stale_data"
    REQUEST_LOG = "request_log"
    SHUTDOWN = "shutdown"
    OUTCOME_GUARD = "outcome_guard"
    TEST = "test"


class DeliveryStatus(StrEnum):
    SENDING = "sending"
    DELIVERED = "delivered"
    NOT_DELIVERED = "not_delivered"


class Alert(WorkspaceRow):
    __tablename__ = "alerts"
    __table_args__ = (UniqueConstraint("workspace_uid", "kind", "key"), Index(None, "workspace_uid", "seq"))

    kind: Mapped[AlertKind]
    key: Mapped[str]
    title: Mapped[str]
    text: Mapped[str]
    facts: Mapped[Json]
    agent_uid: Mapped[str | None]
    """Not a foreign key, since an alert outlives its agent."""
    subject_uid: Mapped[str | None]


class Channel(WorkspaceRow):
    """A removed one loses its secrets and stays, for the log of its deliveries."""

    __tablename__ = "alert_channels"
    __table_args__ = (
        Index(None, "workspace_uid", "name", unique=True, postgresql_where=text("removed_at IS NULL")),
    )

    name: Mapped[str]
    type: Mapped[str]
    to_members: Mapped[bool]
    """Copied from its type, so that raising an alert needs no plugin."""
    sealed_url: Mapped[str | None]
    sealed_secret: Mapped[str | None]
    kinds: Mapped[list[str] | None]
    """None takes every kind, those of later releases too."""
    disabled_reason: Mapped[str | None]
    removed_at: Mapped[datetime | None]


class Delivery(WorkspaceRow):
    """One alert on its way through one channel, and to one member if the channel goes to members."""

    __tablename__ = "alert_deliveries"

    alert_uid: Mapped[str] = mapped_column(ForeignKey("alerts.uid"), index=True)
    channel_uid: Mapped[str] = mapped_column(ForeignKey("alert_channels.uid"), index=True)
    member_uid: Mapped[str | None] = mapped_column(ForeignKey("members.uid"))
    status: Mapped[DeliveryStatus]
    error: Mapped[str | None]
    next_attempt_at: Mapped[datetime | None]
    attempts: Mapped[list[Json]]


class OptIn(Base):
    __tablename__ = "alert_opt_ins"

    member_uid: Mapped[str] = mapped_column(ForeignKey("members.uid"), primary_key=True)
    kind: Mapped[AlertKind] = mapped_column(primary_key=True)
