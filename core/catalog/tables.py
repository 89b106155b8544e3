"""The catalog belongs to the operator and is shared by every workspace."""

from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum

from sqlalchemy import BigInteger, ForeignKey, Identity, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from ..kit.database import Base, Row


class PriceOrigin(StrEnum):
    PUBLISHED = "published"
    OPERATOR = "operator"


class ModelRole(StrEnum):
    JUDGE = "judge"
    SIMULATOR = "simulator"
    VERIFIER = "verifier"


class ListFormat(StrEnum):
    NONE = "none"
    OPENAI = "openai"
    GOOGLE = "google"
    TOGETHER = "together"
    TOGETHER_V1 = "together_v1"


class Provider(Row):
    __tablename__ = "providers"

    name: Mapped[str] = mapped_column(unique=True)
    base_url: Mapped[str] = mapped_column(unique=True)
    sealed_key: Mapped[str | None]
    concurrency: Mapped[int]
    timeout_seconds: Mapped[int]
    list_format: Mapped[ListFormat | None]
    """The operator's choice. Without one, a provider known by name has its own, and any other has none."""
    list_due_at: Mapped[datetime | None]
    """None is at once."""
    list_read_at: Mapped[datetime | None]
    list_failed_at: Mapped[datetime | None]
    list_error: Mapped[str | None]
    """With `list_failed_at`, it is cleared by the next whole reading."""


class ListedModel(Row):
    """It stays when its provider stops listing it, as happens on the very day that its shutdown matters most."""

    __tablename__ = "listed_models"
    __table_args__ = (UniqueConstraint("provider_uid", "name"),)

    provider_uid: Mapped[str] = mapped_column(ForeignKey("providers.uid"))
    name: Mapped[str] = mapped_column(index=True)
    is_offered: Mapped[bool]
    """Whether it is on the latest list as a model that an agent could be moved to."""
    last_seen_at: Mapped[datetime]
    shutdown_date: Mapped[date | None]
    input_rate: Mapped[Decimal | None]
    cached_input_rate: Mapped[Decimal | None]
    output_rate: Mapped[Decimal | None]


class Model(Row):
    """Never deleted or repointed, so that a verdict keeps naming the model that earned it."""

    __tablename__ = "models"
    __table_args__ = (Index(None, "name", unique=True, postgresql_where=text("removed_at IS NULL")),)

    name: Mapped[str]
    provider_uid: Mapped[str] = mapped_column(ForeignKey("providers.uid"))
    served_as: Mapped[str]
    sealed_key: Mapped[str | None]
    """Set only where it differs from the provider's."""
    probed_at: Mapped[datetime | None]
    operator_served: Mapped[bool] = mapped_column(server_default="false", default=False)
    """Whether workspaces may have it answer their traffic, on the operator's key and for a bill."""
    removed_at: Mapped[datetime | None]


class PriceTier(Base):
    """A list price is the tiers that share a model, an origin and a starting time."""

    __tablename__ = "price_tiers"
    __table_args__ = (
        Index(
            "price_tiers_tier_idx", "model_uid", "origin", "effective_at", "above_input_tokens", unique=True
        ),
    )

    id: Mapped[int] = mapped_column(BigInteger, Identity(), primary_key=True)
    model_uid: Mapped[str] = mapped_column(ForeignKey("models.uid"))
    origin: Mapped[PriceOrigin]
    effective_at: Mapped[datetime]
    above_input_tokens: Mapped[int]
    input: Mapped[Decimal]
    cached_input: Mapped[Decimal | None]
    cache_write: Mapped[Decimal | None]
    cache_write_1h: Mapped[Decimal | None]
    output: Mapped[Decimal]


class RoleAssignment(Base):
    __tablename__ = "model_roles"

    role: Mapped[ModelRole] = mapped_column(primary_key=True)
    model_name: Mapped[str]
