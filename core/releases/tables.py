from datetime import date, datetime
from enum import StrEnum

from sqlalchemy import BigInteger, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentRow


class ReleaseCheckStatus(StrEnum):
    WAITING = "waiting"
    STARTED = "started"
    NOT_CHECKED = "not_checked"


class ReleaseWatch(AgentRow):
    __tablename__ = "release_watches"
    __table_args__ = (UniqueConstraint("agent_uid"),)

    monthly_checks: Mapped[int]
    started_at: Mapped[datetime | None]
    """None while it is off."""
    after_model_seq: Mapped[int] = mapped_column(BigInteger)
    """The newest model when it started. Times would not do: a model is dated from before its tool probe."""


class ReleaseCheck(AgentRow):
    """What a watch did about one release. It leaves `WAITING` once, and never changes again."""

    __tablename__ = "release_checks"
    __table_args__ = (UniqueConstraint("agent_uid", "model_uid"), Index(None, "workspace_uid", "seq"))

    model_uid: Mapped[str] = mapped_column(ForeignKey("models.uid"))
    status: Mapped[ReleaseCheckStatus]
    reason: Mapped[str | None]
    check_uid: Mapped[str | None]
    month: Mapped[date | None]
    """Whose budget paid for the check."""
