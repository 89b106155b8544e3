from datetime import datetime
from enum import StrEnum

from sqlalchemy import BigInteger, ForeignKey, Identity, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentJob, Declared, one_current_per_name
from ..kit.database import Base, Json
from ..replays.tables import RunStatus

OVERALL = ""
"""The category of a label on the whole conversation."""


class GradingPurpose(StrEnum):
    PREVIEW = "preview"
    BACKFILL = "backfill"
    ALIGNMENT = "alignment"


class Category(Declared):
    """One thing that conversations are held to. It can be labelled, and be critical, before it has a grader."""

    __tablename__ = "categories"
    __table_args__ = (one_current_per_name(),)

    critical: Mapped[bool]


class Grader(Declared):
    """One version of the grader for a category, which is its `name`. It is a draft until it is published."""

    __tablename__ = "graders"
    __table_args__ = (
        Index(
            "graders_current_idx",
            "agent_uid",
            "name",
            text("(published_at IS NULL)"),
            unique=True,
            postgresql_where=text("retired_at IS NULL"),
        ),
    )

    version: Mapped[int]
    point: Mapped[Json | None]
    expectations: Mapped[list[Json]]
    published_at: Mapped[datetime | None]


class Signal(Declared):
    __tablename__ = "signals"
    __table_args__ = (one_current_per_name(),)

    definition: Mapped[Json]


class OfConversation(Base):
    __abstract__ = True

    conversation_uid: Mapped[str] = mapped_column(
        ForeignKey("conversations.uid", ondelete="CASCADE"), primary_key=True, sort_order=-2
    )
    agent_uid: Mapped[str] = mapped_column(sort_order=-1)
    revision: Mapped[int] = mapped_column(sort_order=-1)
    """The conversation's, when this was said of it."""


class Ruling(OfConversation):
    """A grader's or a signal's answer. It goes by the rule's digest, so it outlives a rename or a preview."""

    __tablename__ = "rulings"
    __table_args__ = (Index(None, "agent_uid", "digest", "holds"), Index(None, "agent_uid", "change"))

    digest: Mapped[str] = mapped_column(primary_key=True)
    holds: Mapped[bool | None]
    """A pass or a yes. Null is no verdict."""
    reason: Mapped[str | None]
    parts: Mapped[int]
    """How many the judge read the conversation in. 0 when code decided."""
    change: Mapped[int] = mapped_column(BigInteger, Identity())
    """Numbered as a conversation's is."""


class Label(OfConversation):
    __tablename__ = "labels"
    __table_args__ = (Index(None, "agent_uid", "category"),)

    category: Mapped[str] = mapped_column(primary_key=True)
    passed: Mapped[bool]
    note: Mapped[str | None]
    labelled_by: Mapped[str]
    labelled_at: Mapped[datetime]


class Grading(AgentJob):
    """A job that runs one rule on conversations that have already ended."""

    __tablename__ = "gradings"
    __table_args__ = (Index(None, "agent_uid", "seq"),)

    purpose: Mapped[GradingPurpose]
    name: Mapped[str]
    """The category, or the signal."""
    is_signal: Mapped[bool]
    rule: Mapped[Json]
    status: Mapped[RunStatus]
    judge_model_uid: Mapped[str | None] = mapped_column(ForeignKey("models.uid"))
    planned: Mapped[int]
    done: Mapped[int]
    under_way: Mapped[int]
    epoch: Mapped[int]
    error: Mapped[str | None]


class GradingItem(Base):
    """One conversation of a grading. It keeps its result, except that a backfill's go once they have a verdict."""

    __tablename__ = "grading_items"
    __table_args__ = (
        Index(None, "grading_uid", "position", postgresql_where=text("parts IS NULL")),
        Index(None, "conversation_uid"),
    )

    grading_uid: Mapped[str] = mapped_column(ForeignKey("gradings.uid", ondelete="CASCADE"), primary_key=True)
    conversation_uid: Mapped[str] = mapped_column(
        ForeignKey("conversations.uid", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(BigInteger)
    label: Mapped[bool | None]
    """In an alignment, whether Review passed it."""
    holds: Mapped[bool | None]
    reason: Mapped[str | None]
    parts: Mapped[int | None]
    """Null until it is done."""
