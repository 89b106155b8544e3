from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from ..kit.database import Json
from ..workspaces.tables import WorkspaceRow

DEFAULT_IDLE_MINUTES = 30


class AgentKind(StrEnum):
    HOSTED = "hosted"
    ENDPOINT = "endpoint"
    EXTERNAL = "external"
    """It runs in its own code, and is known from its traffic."""


class Polarity(StrEnum):
    GOOD = "good"
    BAD = "bad"


class Agent(WorkspaceRow):
    __tablename__ = "agents"
    __table_args__ = (UniqueConstraint("workspace_uid", "name"),)

    name: Mapped[str]
    kind: Mapped[AgentKind]
    live_configuration_uid: Mapped[str | None] = mapped_column(
        # An agent and its first configuration name each other, so this is checked at commit.
        ForeignKey("configurations.uid", use_alter=True, deferrable=True, initially="DEFERRED")
    )
    step: Mapped[str | None]
    """The step of its traffic that its configurations stand for. Without one, the costliest."""
    idle_minutes: Mapped[int] = mapped_column(server_default=str(DEFAULT_IDLE_MINUTES))
    declared_read_only: Mapped[list[str] | None]
    """The tools that a user says change nothing. With a list here, all others do, whatever the judge thinks."""
    judged_read_only: Mapped[Json] = mapped_column(default=dict, server_default="{}")
    """The judge's answer for each tool that it was asked about."""

    @property
    def read_only_tools(self) -> frozenset[str]:
        if self.declared_read_only is not None:
            return frozenset(self.declared_read_only)
        return frozenset(name for name, reads in self.judged_read_only.items() if reads)


class AgentRow(WorkspaceRow):
    __abstract__ = True

    agent_uid: Mapped[str] = mapped_column(ForeignKey("agents.uid", ondelete="CASCADE"), sort_order=-1)


class AgentJob(AgentRow):
    __abstract__ = True

    started_by: Mapped[str]
    ended_at: Mapped[datetime | None]

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None


class Configuration(AgentRow):
    """Its definition never changes. The same definition is the same configuration."""

    __tablename__ = "configurations"
    __table_args__ = (UniqueConstraint("agent_uid", "digest"), UniqueConstraint("agent_uid", "number"))

    number: Mapped[int]
    digest: Mapped[str]
    definition: Mapped[Json]
    sealed_key: Mapped[str | None]
    """An endpoint's key. Replacing it makes no new configuration."""
    is_draft: Mapped[bool] = mapped_column(default=False, server_default="false")
    """A patch that a fix proof has tried. It is not listed until someone adds it or makes it live."""


class Declared(AgentRow):
    """Something an agent has by name. An edit retires the row and adds one, so history keeps what it used."""

    __abstract__ = True

    name: Mapped[str]
    retired_at: Mapped[datetime | None]


def one_current_per_name() -> Index:
    return Index(None, "agent_uid", "name", unique=True, postgresql_where=text("retired_at IS NULL"))


class Outcome(Declared):
    __tablename__ = "outcomes"
    __table_args__ = (one_current_per_name(),)

    polarity: Mapped[Polarity]
    is_primary: Mapped[bool]
    value: Mapped[Decimal | None]
