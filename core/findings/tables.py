from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentRow
from ..conversations.tables import OfAgent
from ..graders.tables import OfConversation
from ..replays.tables import Run


class FindingStatus(StrEnum):
    OPEN = "open"
    FIXED = "fixed"
    DISMISSED = "dismissed"
    MERGED = "merged"


class BuildPurpose(StrEnum):
    COVERAGE = "coverage"
    REPRODUCTION = "reproduction"
    FINDING = "finding"
    REBUILD = "rebuild"


class Judging(OfAgent):
    """The state of an agent's production judge."""

    __tablename__ = "judgings"

    epoch: Mapped[int]
    ledger_line: Mapped[str | None]
    rests: Mapped[int]
    """How many times running the judge has answered nothing at all."""
    rests_until: Mapped[datetime | None]
    error: Mapped[str | None]


class Judgment(OfConversation):
    """A conversation's latest."""

    __tablename__ = "judgments"
    __table_args__ = (
        Index(None, "agent_uid", "judged_at"),
        Index(None, "agent_uid", postgresql_where=text("no_verdict IS NOT NULL")),
    )

    judged_at: Mapped[datetime]
    model_uid: Mapped[str] = mapped_column(ForeignKey("models.uid"))
    intent: Mapped[str | None]
    no_verdict: Mapped[str | None]
    """Why the judge gave none."""
    parts: Mapped[int]
    cost: Mapped[Decimal | None]


class Finding(AgentRow):
    __tablename__ = "findings"
    __table_args__ = (UniqueConstraint("agent_uid", "key"),)

    title: Mapped[str]
    key: Mapped[str]
    status: Mapped[FindingStatus]
    status_at: Mapped[datetime]
    reason: Mapped[str | None]
    head_uid: Mapped[str] = mapped_column(index=True)
    """Its own uid, or that of the finding that it is merged into. Its issues and tests count there."""


class Issue(AgentRow):
    """One thing that the agent did wrong, in a production conversation or in a stress test's replay."""

    __tablename__ = "issues"
    __table_args__ = (Index(None, "finding_uid", "seq"),)

    finding_uid: Mapped[str] = mapped_column(ForeignKey("findings.uid", ondelete="CASCADE"))
    conversation_uid: Mapped[str | None] = mapped_column(
        ForeignKey("conversations.uid", ondelete="CASCADE"), index=True
    )
    revision: Mapped[int | None]
    replay_uid: Mapped[str | None] = mapped_column(ForeignKey("replays.uid", ondelete="CASCADE"), index=True)
    turn: Mapped[int]
    """An index into the conversation's turns, or into the replay's without its prompt."""
    quote: Mapped[str | None]
    explanation: Mapped[str | None]
    expected: Mapped[str | None]
    """What the agent should have done. These three go with the conversation's text."""


class TestBuild(Run):
    """Its replays try drafts out on live. A reproduction first replays its draft to see whether it fails."""

    __tablename__ = "test_builds"
    __mapper_args__ = {"polymorphic_identity": "test_build"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    purpose: Mapped[BuildPurpose]
    finding_uid: Mapped[str | None]
    replaced_test_uids: Mapped[list[str]]
    """In a rebuild, the tests that the drafts of the same names are to replace."""
    kept_test_uids: Mapped[list[str]]
    notes: Mapped[list[str]]


class StressTest(Run):
    __tablename__ = "stress_tests"
    __mapper_args__ = {"polymorphic_identity": "stress_test"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    scenarios: Mapped[int]
    focus: Mapped[str | None]
    judge_model_uid: Mapped[str] = mapped_column(ForeignKey("models.uid"))
