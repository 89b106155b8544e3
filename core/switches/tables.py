from datetime import datetime
from enum import StrEnum

from sqlalchemy import BigInteger, Index, UniqueConstraint, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentRow
from ..conversations.tables import OfAgent


class SwitchOrigin(StrEnum):
    SWITCH_LIVE = "switch_live"
    DETECTED = "detected"
    ROLLOUT = "rollout"
    BY_HAND = "by_hand"


class Span(StrEnum):
    HOUR = "hour"
    DAY = "day"


class Switch(AgentRow):
    __tablename__ = "switches"
    __table_args__ = (
        UniqueConstraint("agent_uid", "key"),
        Index(None, "agent_uid", postgresql_where=text("NOT guard_is_over")),
    )

    key: Mapped[str]
    """What it was made from, so that the same thing makes no second one."""
    origin: Mapped[SwitchOrigin]
    from_model: Mapped[str]
    to_model: Mapped[str]
    switched_at: Mapped[datetime]
    took_over_at: Mapped[datetime | None]
    """For a detected one, when its model began to serve most of the traffic. That may be long after a first trial."""
    is_redated: Mapped[bool] = mapped_column(default=False)
    is_provisional: Mapped[bool] = mapped_column(default=False)
    ended_at: Mapped[datetime | None]
    """When it was undone. The next switch ends it too, and that is not stored."""
    dismissed_at: Mapped[datetime | None]
    check_uid: Mapped[str | None]
    """The check that Switch live was pressed on."""
    to_configuration_uid: Mapped[str | None]
    from_configuration_uid: Mapped[str | None]
    daily_look: Mapped[int] = mapped_column(default=0)
    """How many whole days old it was at the guard's latest look."""
    early_looks: Mapped[int] = mapped_column(default=0)
    looked_at_size: Mapped[int] = mapped_column(default=0)
    alerted_at: Mapped[datetime | None]
    guard_is_over: Mapped[bool] = mapped_column(default=False)
    """The guard has nothing left to look at or to deliver, until something about the switch is changed."""

    @property
    def guarded_from(self) -> datetime:
        return max(self.switched_at, self.took_over_at or self.switched_at)

    def date(self, switched_at: datetime, took_over_at: datetime | None = None) -> None:
        """Looks are counted from the window's start, so a later start has to begin them again."""
        was = self.guarded_from
        self.switched_at, self.took_over_at = switched_at, took_over_at
        if self.guarded_from > was:
            self.daily_look, self.early_looks, self.looked_at_size, self.guard_is_over = 0, 0, 0, False


class GuardSetting(OfAgent):
    __tablename__ = "guard_settings"

    days: Mapped[int]


class Summing(OfAgent):
    """How far an agent's conversations and its rollout's history have been followed."""

    __tablename__ = "summings"

    change_seen: Mapped[int] = mapped_column(BigInteger)
    move_seen: Mapped[int] = mapped_column(BigInteger)
    settings_seen: Mapped[str]
    step: Mapped[str | None]
    """The step that its switches follow. A cheaper model may well stop it from being the costliest."""


class Summary(OfAgent):
    """What one conversation has added to the tallies. It outlives the conversation until that is taken out again."""

    __tablename__ = "summaries"
    __table_args__ = (Index(None, "agent_uid", "started_at"),)

    conversation_uid: Mapped[str] = mapped_column(primary_key=True)
    started_at: Mapped[datetime]
    named: Mapped[dict[str, list[str]] | None] = mapped_column(JSONB(none_as_null=True))
    """The models that its snapshots name, by step. Null under a rollout, where they show no switch."""
    shape: Mapped[str]
    counts: Mapped[str]
    """JSON of `sums.Shape` and `Counts`."""


class SummaryTally(OfAgent):
    __tablename__ = "summary_tallies"

    span: Mapped[Span] = mapped_column(primary_key=True)
    start: Mapped[datetime] = mapped_column(primary_key=True)
    digest: Mapped[str] = mapped_column(primary_key=True)
    shape: Mapped[str]
    sums: Mapped[str]
    """JSON of `sums.Shape` and `Sums`."""


class FirstNaming(OfAgent):
    """The earliest conversation whose snapshots name a model."""

    __tablename__ = "first_namings"

    step: Mapped[str] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    started_at: Mapped[datetime]
    conversation_uid: Mapped[str]
