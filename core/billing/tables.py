"""These rows name agents without a foreign key, so that deleting one changes no bill."""

from datetime import date, datetime

from sqlalchemy import BigInteger, CheckConstraint, ForeignKey, Identity, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from ..kit.database import Base, Json
from ..workspaces.tables import WorkspaceRow


class MeterLine(Base):
    """The sums of a statement's line. They rise in the transaction that stores its answers."""

    __tablename__ = "meter_lines"
    __table_args__ = (UniqueConstraint("workspace_uid", "month", "key"),)

    id: Mapped[int] = mapped_column(BigInteger, Identity(), primary_key=True)
    workspace_uid: Mapped[str] = mapped_column(ForeignKey("workspaces.uid"))
    month: Mapped[date]
    key: Mapped[str]
    agent_uid: Mapped[str]
    tariff: Mapped[Json]
    late_from: Mapped[date | None]
    """The month that its answers were given in, if that had closed before they arrived."""
    answers: Mapped[int] = mapped_column(BigInteger)
    uncached_input_tokens: Mapped[int] = mapped_column(BigInteger)
    cached_input_tokens: Mapped[int] = mapped_column(BigInteger)
    output_tokens: Mapped[int] = mapped_column(BigInteger)


class MeteredAnswer(Base):
    __tablename__ = "metered_answers"

    uid: Mapped[str] = mapped_column(primary_key=True)
    """Its request's, which is what keeps it from being billed twice."""
    line_id: Mapped[int] = mapped_column(BigInteger, ForeignKey("meter_lines.id"))
    answered_at: Mapped[datetime]
    uncached_input_tokens: Mapped[int]
    cached_input_tokens: Mapped[int]
    output_tokens: Mapped[int]


class Statement(WorkspaceRow):
    """A trigger refuses to change or delete one."""

    __tablename__ = "statements"
    __table_args__ = (
        UniqueConstraint("workspace_uid", "month"),
        CheckConstraint("sha256 = encode(sha256(content), 'hex')", name="hash"),
    )

    month: Mapped[date]
    content: Mapped[bytes]
    """The JSON file, byte for byte."""
    sha256: Mapped[str]
