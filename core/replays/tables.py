from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentJob, AgentRow, Declared, one_current_per_name
from ..kit.database import Json
from ..workspaces.tables import WorkspaceRow


class TestOrigin(StrEnum):
    FILE = "file"
    API = "api"
    COVERAGE = "coverage"
    FINDING = "finding"
    SCENARIO = "scenario"


class Basis(StrEnum):
    """Why the conversation behind a coverage test was taken to be good, the strongest first."""

    LABEL = "label"
    OUTCOME = "outcome"
    JUDGMENT = "judgment"
    IMITATION = "imitation"


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"


class ReplayStatus(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    PASSED = "passed"
    FAILED = "failed"
    NOT_REACHED = "not_reached"
    BROKE = "broke"
    CANCELLED = "cancelled"


UNPLAYED = (ReplayStatus.PENDING, ReplayStatus.RUNNING)
REACHED = (ReplayStatus.PASSED, ReplayStatus.FAILED)
PLAYED = (*REACHED, ReplayStatus.NOT_REACHED, ReplayStatus.BROKE)


class Test(Declared):
    """A draft, or a stress test's scenario, is retired from the start. A build brings in those that it keeps."""

    __tablename__ = "tests"
    __table_args__ = (one_current_per_name(), Index(None, "conversation_uid"), Index(None, "finding_uid"))

    origin: Mapped[TestOrigin]
    definition: Mapped[Json]
    in_file: Mapped[bool] = mapped_column(default=False)
    """The last agent file listed it, so one that does not will remove it."""
    basis: Mapped[Basis | None]
    conversation_uid: Mapped[str | None]
    """The production conversation whose text it holds."""
    finding_uid: Mapped[str | None]
    set_aside: Mapped[bool] = mapped_column(default=False)
    """Its finding is dismissed, so no run takes it."""


class Run(AgentJob):
    """A job made of replays. Each kind extends it with a table of their own."""

    __tablename__ = "runs"
    __table_args__ = (Index(None, "agent_uid", "seq"),)
    __mapper_args__ = {"polymorphic_on": "kind"}

    kind: Mapped[str]
    status: Mapped[RunStatus]
    simulator_model_uid: Mapped[str | None] = mapped_column(ForeignKey("models.uid"))
    verifier_model_uid: Mapped[str | None] = mapped_column(ForeignKey("models.uid"))
    epoch: Mapped[int]
    """Raised by each worker that takes the run up. A worker that finds it raised again has been replaced."""
    error: Mapped[str | None]


class Serving(AgentRow):
    """Where a workspace serves a model that it trained. A change retires the row, which erases its secrets."""

    __tablename__ = "servings"
    __table_args__ = (Index(None, "agent_uid"),)

    owner_uid: Mapped[str]
    """The training's."""
    base_url: Mapped[str]
    """With any secret in its query hidden."""
    own_model: Mapped[Json]
    base_name: Mapped[str | None]
    """What the same server calls the model that it was trained from."""
    retired_at: Mapped[datetime | None]


class Side(WorkspaceRow):
    """What a run's tests are replayed on: a configuration and, if it is hosted, the model that runs it."""

    __tablename__ = "sides"
    __table_args__ = (UniqueConstraint("run_uid", "position"),)

    run_uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"))
    position: Mapped[int]
    configuration_uid: Mapped[str] = mapped_column(ForeignKey("configurations.uid", ondelete="CASCADE"))
    model_uid: Mapped[str | None] = mapped_column(ForeignKey("models.uid"))
    own_model: Mapped[Json | None]
    """An `OwnModel`, in place of one from the catalog."""


class Replay(WorkspaceRow):
    __tablename__ = "replays"
    __table_args__ = (
        UniqueConstraint("side_uid", "test_uid", "repeat"),
        Index(None, "run_uid", "seq"),
        Index(None, "test_uid", "seq"),
    )

    run_uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"))
    side_uid: Mapped[str] = mapped_column(ForeignKey("sides.uid", ondelete="CASCADE"))
    test_uid: Mapped[str] = mapped_column(ForeignKey("tests.uid", ondelete="CASCADE"))
    repeat: Mapped[int]
    status: Mapped[ReplayStatus]
    reason: Mapped[str | None]
    point: Mapped[int | None]
    cost: Mapped[Decimal | None]
    first_reply_ms: Mapped[list[int] | None]
    transcript: Mapped[list[Json] | None] = mapped_column(deferred=True, deferred_raiseload=True)
    ended_at: Mapped[datetime | None]
