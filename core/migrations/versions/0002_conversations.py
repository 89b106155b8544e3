"""Production conversations, their tallies, connections, and agents known from their traffic."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "privacy_settings",
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("retention_days", sa.Integer(), nullable=True),
        sa.Column("patterns", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("keys", sa.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="privacy_settings_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("workspace_uid", name="privacy_settings_pkey"),
    )
    op.create_table(
        "connections",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("connector", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("sealed_key", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("interval_seconds", sa.Integer(), nullable=False),
        sa.Column("cursor", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("next_sync_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_success_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.Column("last_error_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("rejected", sa.BigInteger(), nullable=False),
        sa.Column("last_rejection", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="connections_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="connections_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="connections_pkey"),
    )
    op.create_index("connections_agent_uid_seq_idx", "connections", ["agent_uid", "seq"], unique=False)
    op.create_table(
        "conversation_tallies",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("models_digest", sa.Text(), nullable=False),
        sa.Column("models", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("conversations", sa.BigInteger(), nullable=False),
        sa.Column("reporting", sa.BigInteger(), nullable=False),
        sa.Column("reported_cost", sa.Numeric(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="conversation_tallies_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "hour", "models_digest", name="conversation_tallies_pkey"),
    )
    op.create_table(
        "conversations",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("told_ended", sa.Boolean(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("text_dropped", sa.Boolean(), nullable=False),
        sa.Column("turn_count", sa.Integer(), nullable=False),
        sa.Column("sources", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("models", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("steps", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("outcomes", postgresql.JSONB(astext_type=sa.Text()), nullable=False),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.Column("turns", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="conversations_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="conversations_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="conversations_pkey"),
        sa.UniqueConstraint("agent_uid", "id", name="conversations_agent_uid_id_key"),
    )
    op.create_index(
        "conversations_agent_uid_last_at_idx",
        "conversations",
        ["agent_uid", "last_at"],
        unique=False,
        postgresql_where=sa.text("NOT text_dropped"),
    )
    op.create_index(
        "conversations_agent_uid_started_at_seq_idx",
        "conversations",
        ["agent_uid", "started_at", "seq"],
        unique=False,
    )
    op.create_table(
        "outcome_mappings",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("equals", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("at_least", sa.Numeric(), nullable=True),
        sa.Column("at_most", sa.Numeric(), nullable=True),
        sa.Column("as_amount", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="outcome_mappings_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "outcome", name="outcome_mappings_pkey"),
    )
    op.create_table(
        "snapshot_parts",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("uses", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="snapshot_parts_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "digest", name="snapshot_parts_pkey"),
    )
    op.create_table(
        "token_tallies",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("hour", sa.DateTime(timezone=True), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("band", sa.Integer(), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("calls_without_usage", sa.BigInteger(), nullable=False),
        sa.Column("calls_without_caching", sa.BigInteger(), nullable=False),
        sa.Column("input", sa.BigInteger(), nullable=False),
        sa.Column("output", sa.BigInteger(), nullable=False),
        sa.Column("cached", sa.BigInteger(), nullable=False),
        sa.Column("cache_write", sa.BigInteger(), nullable=False),
        sa.Column("cache_write_1h", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="token_tallies_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "hour", "step", "model", "band", name="token_tallies_pkey"),
    )
    op.create_table(
        "tombstones",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="tombstones_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "digest", name="tombstones_pkey"),
    )
    op.create_table(
        "traces",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("conversation_keys", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("alone", sa.Boolean(), nullable=False),
        sa.Column("fragments", sa.LargeBinary(), nullable=False),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="traces_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "source", "id", name="traces_pkey"),
    )
    op.create_index(
        "traces_conversation_keys_idx",
        "traces",
        ["conversation_keys"],
        unique=False,
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    )
    op.create_index(
        "traces_received_at_idx",
        "traces",
        ["received_at"],
        unique=False,
        postgresql_where=sa.text("conversation_keys = '{}'"),
    )
    op.add_column("agents", sa.Column("step", sa.Text(), nullable=True))
    op.add_column("agents", sa.Column("idle_minutes", sa.Integer(), server_default="30", nullable=False))
    op.alter_column("agents", "live_configuration_uid", existing_type=sa.TEXT(), nullable=True)


def downgrade() -> None:
    op.execute("DELETE FROM agents WHERE kind = 'external'")
    op.alter_column("agents", "live_configuration_uid", existing_type=sa.TEXT(), nullable=False)
    op.drop_column("agents", "idle_minutes")
    op.drop_column("agents", "step")
    op.drop_table("traces")
    op.drop_table("tombstones")
    op.drop_table("token_tallies")
    op.drop_table("snapshot_parts")
    op.drop_table("outcome_mappings")
    op.drop_table("conversations")
    op.drop_table("conversation_tallies")
    op.drop_table("connections")
    op.drop_table("privacy_settings")
