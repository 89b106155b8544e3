from datetime import datetime
from enum import StrEnum

from sqlalchemy import ARRAY, BigInteger, ForeignKey, Index, LargeBinary, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentJob
from ..kit.database import Base, Json
from ..replays.tables import Run, RunStatus
from .improvement import Improvement


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"


class Omission(StrEnum):
    """Why a conversation gave no example. It is given the first that applies."""

    NOT_ENDED = "not_ended"
    NO_TEXT = "no_text"
    IN_A_TEST = "in_a_test"
    LABEL = "label"
    GRADER = "grader"
    OUTCOME = "outcome"
    WENT_BADLY = "went_badly"
    OTHER_MODEL = "other_model"
    NO_ANSWER = "no_answer"
    BROKEN_TOOL_CALLS = "broken_tool_calls"
    NOT_TEXT = "not_text"
    LIKE_A_TEST = "like_a_test"
    TOO_LONG = "too_long"
    DUPLICATE = "duplicate"


class Dataset(AgentJob):
    """One version. Once it is built, only the deletion or expiry of a conversation changes it."""

    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("agent_uid", "number"),)

    number: Mapped[int]
    selection: Mapped[Json]
    step: Mapped[str]
    status: Mapped[RunStatus]
    error: Mapped[str | None]
    planned: Mapped[int]
    cursor: Mapped[Json | None]
    counts: Mapped[Json]
    """Conversations by split or omission, as it was built."""
    erased: Mapped[Json]
    """By split, the examples that have since gone with their conversations' text."""
    longest_tokens: Mapped[int]
    seen: Mapped[Json]
    deleted_at: Mapped[datetime | None]
    """The row stays, so that no later version takes its number."""

    @property
    def read(self) -> int:
        return sum(self.counts.values())

    def examples(self, *splits: Split) -> int:
        return sum(self.counts.get(each, 0) - self.erased.get(each, 0) for each in splits or Split)


class Entry(Base):
    """What became of one conversation: an example, or an omission."""

    __tablename__ = "dataset_entries"
    __table_args__ = (
        Index(None, "conversation_uid", "dataset_uid", unique=True),
        Index(None, "digest", postgresql_where=text("split IS NOT NULL")),
    )

    dataset_uid: Mapped[str] = mapped_column(ForeignKey("datasets.uid", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    conversation_uid: Mapped[str]
    split: Mapped[Split | None]
    omission: Mapped[Omission | None]
    detail: Mapped[str | None]
    """It never quotes the conversation."""
    tokens: Mapped[int | None]
    digest: Mapped[str | None]
    questions: Mapped[list[int] | None] = mapped_column(ARRAY(BigInteger))
    """See `likeness.fingerprints_of`. They outlast an erasure, since a model may have been trained before it."""
    messages: Mapped[bytes | None] = mapped_column(LargeBinary)
    """Compressed JSON, without the prompt."""
    prompt: Mapped[str | None]
    tools: Mapped[str | None]
    """These two are digests of parts."""


class Part(Base):
    """A system message or a list of tools as JSON, stored once for all of a dataset's examples that have it."""

    __tablename__ = "dataset_parts"

    dataset_uid: Mapped[str] = mapped_column(ForeignKey("datasets.uid", ondelete="CASCADE"), primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes] = mapped_column(LargeBinary)


class EnabledTrainer(Base):
    __tablename__ = "enabled_trainers"

    name: Mapped[str] = mapped_column(primary_key=True)
    base_models: Mapped[list[str]]


class Training(AgentJob):
    __tablename__ = "trainings"
    __table_args__ = (Index(None, "agent_uid", "seq"),)

    dataset_uid: Mapped[str] = mapped_column(ForeignKey("datasets.uid", ondelete="CASCADE"), index=True)
    trainer: Mapped[str]
    base_model: Mapped[str]
    options: Mapped[Json]
    status: Mapped[RunStatus]
    error: Mapped[str | None]
    handed_over_at: Mapped[datetime | None]
    """Committed before the trainer is told to start, and only the worker that set it may do that."""
    reference: Mapped[str | None]
    report: Mapped[Json]
    """The trainer's latest."""
    serving_uid: Mapped[str | None]
    deleted_at: Mapped[datetime | None]


class Verification(Run):
    """Its first side is the base model and its second the trained one."""

    __tablename__ = "verifications"
    __mapper_args__ = {"polymorphic_identity": "verification"}

    uid: Mapped[str] = mapped_column(ForeignKey("runs.uid", ondelete="CASCADE"), primary_key=True)
    training_uid: Mapped[str] = mapped_column(index=True)
    improvement: Mapped[Improvement | None]
    seen_test_uids: Mapped[list[str]]
    """Left out, since the model was trained on their conversations."""
