from enum import StrEnum

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped

from ..agents.tables import AgentJob


class TestSource(StrEnum):
    FINDINGS = "findings"
    COVERAGE = "coverage"


class CandidateCheckStage(StrEnum):
    JUDGING = "judging"
    REPRODUCING = "reproducing"
    BUILDING = "building"
    CHECKING = "checking"
    FINISHED = "finished"
    STOPPED = "stopped"
    CANCELLED = "cancelled"


class CandidateCheck(AgentJob):
    """A check, and all that an agent without tests needs before it."""

    __tablename__ = "candidate_checks"
    __table_args__ = (
        Index(None, "agent_uid", "seq"),
        Index(None, "agent_uid", unique=True, postgresql_where=text("ended_at IS NULL")),
    )

    model: Mapped[str]
    member_uid: Mapped[str]
    source: Mapped[TestSource]
    most_tests: Mapped[int]
    code_only: Mapped[bool]
    stage: Mapped[CandidateCheckStage]
    message: Mapped[str]
    offers_coverage: Mapped[bool]
    build_uids: Mapped[list[str]]
    check_uid: Mapped[str | None]
