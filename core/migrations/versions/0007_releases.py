"""Providers' lists of models, and watches on new releases."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "listed_models",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("provider_uid", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("is_offered", sa.Boolean(), nullable=False),
        sa.Column("last_seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("shutdown_date", sa.Date(), nullable=True),
        sa.Column("input_rate", sa.Numeric(), nullable=True),
        sa.Column("cached_input_rate", sa.Numeric(), nullable=True),
        sa.Column("output_rate", sa.Numeric(), nullable=True),
        sa.ForeignKeyConstraint(["provider_uid"], ["providers.uid"], name="listed_models_provider_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="listed_models_pkey"),
        sa.UniqueConstraint("provider_uid", "name", name="listed_models_provider_uid_name_key"),
    )
    op.create_index("listed_models_name_idx", "listed_models", ["name"], unique=False)
    op.create_table(
        "release_checks",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model_uid", sa.Text(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("check_uid", sa.Text(), nullable=True),
        sa.Column("month", sa.Date(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="release_checks_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["model_uid"], ["models.uid"], name="release_checks_model_uid_fkey"),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="release_checks_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="release_checks_pkey"),
        sa.UniqueConstraint("agent_uid", "model_uid", name="release_checks_agent_uid_model_uid_key"),
    )
    op.create_index(
        "release_checks_workspace_uid_seq_idx", "release_checks", ["workspace_uid", "seq"], unique=False
    )
    op.create_table(
        "release_watches",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("monthly_checks", sa.Integer(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("after_model_seq", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="release_watches_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="release_watches_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="release_watches_pkey"),
        sa.UniqueConstraint("agent_uid", name="release_watches_agent_uid_key"),
    )
    op.add_column("providers", sa.Column("list_format", sa.String(32), nullable=True))
    op.add_column("providers", sa.Column("list_due_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("providers", sa.Column("list_read_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("providers", sa.Column("list_failed_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("providers", sa.Column("list_error", sa.Text(), nullable=True))


def downgrade() -> None:
    op.drop_column("providers", "list_error")
    op.drop_column("providers", "list_failed_at")
    op.drop_column("providers", "list_read_at")
    op.drop_column("providers", "list_due_at")
    op.drop_column("providers", "list_format")
    op.drop_table("release_watches")
    op.drop_index("release_checks_workspace_uid_seq_idx", table_name="release_checks")
    op.drop_table("release_checks")
    op.drop_index("listed_models_name_idx", table_name="listed_models")
    op.drop_table("listed_models")
