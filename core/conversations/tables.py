from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ForeignKey,
    Identity,
    Index,
    LargeBinary,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentRow
from ..kit.database import Base, Json

UNGRADED = "revision > graded_revision AND NOT text_dropped"
UNJUDGED = "revision > judged_revision AND NOT text_dropped"


class Conversation(AgentRow):
    __tablename__ = "conversations"
    __table_args__ = (
        UniqueConstraint("agent_uid", "id"),
        Index(None, "agent_uid", "started_at", "seq"),
        Index(None, "agent_uid", "last_at", postgresql_where=text("NOT text_dropped")),
        Index(None, "agent_uid", "change"),
        # Each is a queue, which a conversation joins by changing.
        Index(
            "conversations_ungraded_idx",
            "agent_uid",
            "told_ended",
            "last_at",
            postgresql_where=text(UNGRADED),
        ),
        Index(
            "conversations_unjudged_idx",
            "agent_uid",
            "is_history",
            "told_ended",
            "last_at",
            postgresql_where=text(UNJUDGED),
        ),
    )

    id: Mapped[str]
    """What its sources call it."""
    started_at: Mapped[datetime]
    last_at: Mapped[datetime]
    told_ended: Mapped[bool]
    revision: Mapped[int]
    """Raised whenever its turns change."""
    change: Mapped[int] = mapped_column(BigInteger, Identity())
    """Numbered afresh whenever it is saved, under the traffic lock, so that others can follow an agent's changes."""
    graded_revision: Mapped[int] = mapped_column(server_default="0")
    """The last that graders and signals in code were run on."""
    judged_revision: Mapped[int] = mapped_column(server_default="0")
    is_history: Mapped[bool]
    """It is not judged until someone asks for that, having seen the cost."""
    text_dropped: Mapped[bool]
    turn_count: Mapped[int]
    sources: Mapped[list[str]]
    models: Mapped[list[str]]
    steps: Mapped[list[str]]
    tools: Mapped[list[str]]
    """Those that its turns call."""
    outcomes: Mapped[dict[str, Any]] = mapped_column(JSONB)
    facts: Mapped[str]
    """JSON of `state.Facts`. The columns above it are derived from it, for filtering."""
    turns: Mapped[str] = mapped_column(deferred=True, deferred_raiseload=True)
    """JSON of a list of `Turn`, as text so that a search can scan it without parsing."""


class OfAgent(Base):
    __abstract__ = True

    agent_uid: Mapped[str] = mapped_column(
        ForeignKey("agents.uid", ondelete="CASCADE"), primary_key=True, sort_order=-1
    )


class Trace(OfAgent):
    """A trace's masked fragments, kept so that it can be worked out again when more of them arrive."""

    __tablename__ = "traces"
    __table_args__ = (
        # Without the pending list, which every lookup would have to scan.
        Index(None, "conversation_keys", postgresql_using="gin", postgresql_with={"fastupdate": "off"}),
        Index(None, "received_at", postgresql_where=text("conversation_keys = '{}'")),
    )

    source: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    conversation_keys: Mapped[list[str]]
    """The agent's uid and a conversation's id, for each conversation that it has a share in."""
    alone: Mapped[bool]
    """The conversation that it names was full, so it is one by itself."""
    fragments: Mapped[bytes] = mapped_column(LargeBinary)
    received_at: Mapped[datetime]


class SnapshotPart(OfAgent):
    """A prompt or a list of tools, stored once for as long as any conversation uses it."""

    __tablename__ = "snapshot_parts"

    digest: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[str]
    uses: Mapped[int] = mapped_column(BigInteger)


class Tombstone(OfAgent):
    """A deleted conversation, which neither a connection nor a request that was on its way may bring back."""

    __tablename__ = "tombstones"

    digest: Mapped[str] = mapped_column(primary_key=True)
    deleted_at: Mapped[datetime]


class Departure(OfAgent):
    """A conversation that is gone, and so has no change to follow. Whoever follows changes takes this row away."""

    __tablename__ = "departures"

    conversation_uid: Mapped[str] = mapped_column(primary_key=True)


class TokenTally(OfAgent):
    """An hour's tokens. Prices are applied on reading, so a model that is priced later is priced for the past too."""

    __tablename__ = "token_tallies"

    hour: Mapped[datetime] = mapped_column(primary_key=True)
    step: Mapped[str] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    """Empty when no source named it."""
    band: Mapped[int] = mapped_column(primary_key=True)
    """The highest of `tallies.BANDS` that each of these calls' input is above."""
    calls: Mapped[int] = mapped_column(BigInteger)
    calls_without_usage: Mapped[int] = mapped_column(BigInteger)
    calls_without_caching: Mapped[int] = mapped_column(BigInteger)
    input: Mapped[int] = mapped_column(BigInteger)
    output: Mapped[int] = mapped_column(BigInteger)
    cached: Mapped[int] = mapped_column(BigInteger)
    cache_write: Mapped[int] = mapped_column(BigInteger)
    cache_write_1h: Mapped[int] = mapped_column(BigInteger)


class ConversationTally(OfAgent):
    """The conversations that began in an hour, by the models that need a price for their cost to be known."""

    __tablename__ = "conversation_tallies"

    hour: Mapped[datetime] = mapped_column(primary_key=True)
    models_digest: Mapped[str] = mapped_column(primary_key=True)
    models: Mapped[list[str]] = mapped_column(ARRAY(Text))
    """Empty when usage is missing, so that no price would help."""
    conversations: Mapped[int] = mapped_column(BigInteger)
    reporting: Mapped[int] = mapped_column(BigInteger)
    """Those that reported a cost."""
    reported_cost: Mapped[Decimal]


class Privacy(Base):
    __tablename__ = "privacy_settings"

    workspace_uid: Mapped[str] = mapped_column(ForeignKey("workspaces.uid"), primary_key=True)
    retention_days: Mapped[int | None]
    patterns: Mapped[list[str]]
    keys: Mapped[list[str]]
    rules_set_at: Mapped[datetime | None]
    """When a pattern or a key was last added. What arrived before then was redacted without it."""


class OutcomeMapping(OfAgent):
    __tablename__ = "outcome_mappings"

    outcome: Mapped[str] = mapped_column(primary_key=True)
    field: Mapped[str]
    equals: Mapped[list[str]]
    at_least: Mapped[Decimal | None]
    at_most: Mapped[Decimal | None]
    as_amount: Mapped[bool]


class Connection(AgentRow):
    __tablename__ = "connections"
    __table_args__ = (Index(None, "agent_uid", "seq"),)

    connector: Mapped[str]
    url: Mapped[str]
    sealed_key: Mapped[str]
    settings: Mapped[Json]
    since: Mapped[datetime]
    interval_seconds: Mapped[int]
    cursor: Mapped[Json]
    round: Mapped[int]
    """Names the one sync that may write. Raising it stops any other."""
    next_sync_at: Mapped[datetime]
    last_success_at: Mapped[datetime | None]
    last_error: Mapped[str | None]
    last_error_at: Mapped[datetime | None]
    failures: Mapped[int]
    """In a row."""
    stored: Mapped[int] = mapped_column(BigInteger)
    rejected: Mapped[int] = mapped_column(BigInteger)
    last_rejection: Mapped[str | None]


class RedactionKey(Base):
    """One row, for the whole server."""

    __tablename__ = "redaction_key"

    sealed_key: Mapped[str] = mapped_column(primary_key=True)
