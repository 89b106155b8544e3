from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import BigInteger, ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from ..agents.tables import AgentRow
from ..conversations.tables import OfAgent
from ..kit.database import Base, Json


class Arm(StrEnum):
    INCUMBENT = "incumbent"
    CANDIDATE = "candidate"


class Stage(StrEnum):
    PASSTHROUGH = "passthrough"
    SHADOW = "shadow"
    SPLIT = "split"
    FULL = "full"


class ChangeKind(StrEnum):
    ADVANCED = "advanced"
    ADVANCED_WITHOUT_PROOF = "advanced_without_proof"
    ROLLED_BACK = "rolled_back"
    BROKE_A_LIMIT = "broke_a_limit"
    UPSTREAM_CHANGED = "upstream_changed"
    PROMOTED = "promoted"
    MAY_NOT_SERVE = "may_not_serve"


class RequestOutcome(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    CANCELLED = "cancelled"
    """The client left. That is no fault of the model's."""
    INTERRUPTED = "interrupted"
    """The gateway was stopped first, or went wrong. Nor is that."""
    THROTTLED = "throttled"
    SKIPPED = "skipped"
    """A shadow call that was not made, since too many were open."""
    LOST = "lost"
    """All that is left of records that there was no room for: their number."""


class Upstream(AgentRow):
    """An edit retires the row and adds one, so a request's row always leads to the prices that it paid."""

    __tablename__ = "upstreams"
    __table_args__ = (
        Index(None, "agent_uid", "arm", unique=True, postgresql_where=text("retired_at IS NULL")),
        Index(None, "agent_uid", "seq"),
    )

    arm: Mapped[Arm]
    base_url: Mapped[str]
    """For showing: a secret in its query is blanked."""
    address: Mapped[str]
    """A digest of the URL but for what is named as a secret. A value that only looks like one may pick the model."""
    model: Mapped[str]
    model_uid: Mapped[str | None] = mapped_column(ForeignKey("models.uid"))
    """Set for a model that the operator serves. Its URL and key are then the catalog's, and its rates the plan's."""
    sealed_url: Mapped[str | None]
    sealed_key: Mapped[str | None]
    """Both are erased on retiring."""
    key_header: Mapped[str]
    input_rate: Mapped[Decimal]
    cached_input_rate: Mapped[Decimal | None]
    output_rate: Mapped[Decimal]
    timeout_seconds: Mapped[int]
    idle_seconds: Mapped[int]
    asks_for_usage: Mapped[bool]
    retired_at: Mapped[datetime | None]


class Rollout(OfAgent):
    __tablename__ = "rollouts"

    stage: Mapped[Stage]
    share: Mapped[Decimal]
    """The percentage of conversations that the candidate serves."""
    salt: Mapped[str]
    window: Mapped[int]
    """Raised by each change of stage or share. Requests carry it, since gateways learn of a change a little late."""
    window_started_at: Mapped[datetime]
    revision: Mapped[int]
    """Raised by anything that changes how the agent's requests are routed."""
    min_sample: Mapped[int] = mapped_column(server_default="100", default=100)
    latency_margin_ms: Mapped[int] = mapped_column(server_default="250", default=250)
    outcome: Mapped[str | None]
    error_margin: Mapped[Decimal | None]
    compliance_margin: Mapped[Decimal | None]
    business_margin: Mapped[Decimal | None]
    max_error_rate: Mapped[Decimal | None]
    max_p95_ms: Mapped[int | None]


class RolloutChange(AgentRow):
    __tablename__ = "rollout_changes"
    __table_args__ = (Index(None, "agent_uid", "seq"),)

    kind: Mapped[ChangeKind]
    actor: Mapped[str]
    reason: Mapped[str]
    from_stage: Mapped[Stage]
    from_share: Mapped[Decimal]
    stage: Mapped[Stage]
    share: Mapped[Decimal]
    gates: Mapped[list[Json]]
    """For an advance, what the gates showed."""


class WindowTally(Base):
    """Only the holder of the agent's traffic lock writes this, or its conversations."""

    __tablename__ = "window_tallies"

    key: Mapped[str] = mapped_column(primary_key=True)
    agent_uid: Mapped[str] = mapped_column(ForeignKey("agents.uid", ondelete="CASCADE"), index=True)
    requests: Mapped[str]
    conversations: Mapped[str]
    """JSON of `tallies.RequestSums` and `ConversationSums`."""
    counted_at: Mapped[datetime]
    """When the second was last up to date."""


class WindowConversation(Base):
    __tablename__ = "window_conversations"
    __table_args__ = tuple(
        Index(None, "tally_key", name, postgresql_where=text(f"{name} IS NOT NULL"))
        for name in ("number", "due_at", "unruled_since")
    )

    tally_key: Mapped[str] = mapped_column(
        ForeignKey("window_tallies.key", ondelete="CASCADE"), primary_key=True
    )
    conversation_id: Mapped[str] = mapped_column(primary_key=True)
    arm: Mapped[Arm]
    began_earlier: Mapped[bool]
    number: Mapped[int | None]
    """Its place among the candidate's conversations."""
    last_at: Mapped[datetime]
    parts: Mapped[str]
    counted: Mapped[str | None]
    """JSON of `tallies.Parts` and `Counted`."""
    due_at: Mapped[datetime | None]
    """When to count it next, if nothing changes before."""
    unruled_since: Mapped[datetime | None]


class GatewayKey(AgentRow):
    """It belongs to the agent and to no member, so that production does not stop when someone leaves."""

    __tablename__ = "gateway_keys"
    __table_args__ = (Index(None, "agent_uid", "seq"),)

    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    hint: Mapped[str]
    revoked_at: Mapped[datetime | None]


class RateLimit(Base):
    __tablename__ = "rate_limits"

    workspace_uid: Mapped[str] = mapped_column(ForeignKey("workspaces.uid"), primary_key=True)
    requests_per_minute: Mapped[int]


class Logged(OfAgent):
    __abstract__ = True

    uid: Mapped[str] = mapped_column(primary_key=True)
    """It starts with the time, so the primary key is also the order of the list."""
    started_at: Mapped[datetime]
    conversation_id: Mapped[str | None]
    window: Mapped[int | None]
    upstream_uid: Mapped[str | None]
    outcome: Mapped[RequestOutcome]
    status: Mapped[int | None]
    input_tokens: Mapped[int | None]
    cached_tokens: Mapped[int | None]
    output_tokens: Mapped[int | None]
    cost: Mapped[Decimal | None]
    latency_ms: Mapped[float | None]
    error: Mapped[str | None]


class Request(Logged):
    __tablename__ = "gateway_requests"
    __table_args__ = (
        Index(None, "conversation_id"),
        Index(None, "agent_uid", "started_at", postgresql_where=text("error > '' OR failover_cause > ''")),
    )

    count: Mapped[int] = mapped_column(BigInteger)
    """More than 1 for a flood of throttled requests, and for lost records."""
    stage: Mapped[Stage | None]
    arm: Mapped[Arm | None]
    """The one that answered. After a failover the request still counts for the candidate."""
    streamed: Mapped[bool]
    first_token_ms: Mapped[float | None]
    failover_cause: Mapped[str | None]
    """Null if it did not fail over. Like `error`, it is emptied when text is dropped, since it may quote some."""
    failover_cost: Mapped[Decimal | None]
    """What the candidate's failed call cost, if it reported usage."""
    not_logged: Mapped[str | None]
    """Why its turns are in no conversation."""


class ShadowCall(Logged):
    """Its uid is that of the request that it repeats."""

    __tablename__ = "shadow_calls"
    __table_args__ = (
        Index(None, "conversation_id"),
        Index(None, "agent_uid", "started_at", postgresql_where=text("error > '' OR answers IS NOT NULL")),
    )

    answers: Mapped[str | None]
    """JSON of `records.Answers`."""
