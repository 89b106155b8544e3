"""Upstreams, gateway keys, rate limits, rollouts and the request log."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "rate_limits",
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("requests_per_minute", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="rate_limits_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("workspace_uid", name="rate_limits_pkey"),
    )
    op.create_table(
        "gateway_keys",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="gateway_keys_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="gateway_keys_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="gateway_keys_pkey"),
        sa.UniqueConstraint("digest", name="gateway_keys_digest_key"),
    )
    op.create_index("gateway_keys_agent_uid_seq_idx", "gateway_keys", ["agent_uid", "seq"], unique=False)
    op.create_table(
        "gateway_requests",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("stage", sa.String(32), nullable=True),
        sa.Column("arm", sa.String(32), nullable=True),
        sa.Column("streamed", sa.Boolean(), nullable=False),
        sa.Column("first_token_ms", sa.Double(), nullable=True),
        sa.Column("failover_cause", sa.Text(), nullable=True),
        sa.Column("failover_cost", sa.Numeric(), nullable=True),
        sa.Column("not_logged", sa.Text(), nullable=True),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("conversation_id", sa.Text(), nullable=True),
        sa.Column("window", sa.Integer(), nullable=True),
        sa.Column("upstream_uid", sa.Text(), nullable=True),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("status", sa.Integer(), nullable=True),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("cached_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Numeric(), nullable=True),
        sa.Column("latency_ms", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="gateway_requests_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "uid", name="gateway_requests_pkey"),
    )
    op.create_index(
        "gateway_requests_agent_uid_started_at_idx",
        "gateway_requests",
        ["agent_uid", "started_at"],
        unique=False,
        postgresql_where=sa.text("error > '' OR failover_cause > ''"),
    )
    op.create_index(
        "gateway_requests_conversation_id_idx", "gateway_requests", ["conversation_id"], unique=False
    )
    op.create_table(
        "rollouts",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("stage", sa.String(32), nullable=False),
        sa.Column("share", sa.Numeric(), nullable=False),
        sa.Column("salt", sa.Text(), nullable=False),
        sa.Column("window", sa.Integer(), nullable=False),
        sa.Column("window_started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="rollouts_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", name="rollouts_pkey"),
    )
    op.create_table(
        "shadow_calls",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("answers", sa.Text(), nullable=True),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("conversation_id", sa.Text(), nullable=True),
        sa.Column("window", sa.Integer(), nullable=True),
        sa.Column("upstream_uid", sa.Text(), nullable=True),
        sa.Column("outcome", sa.String(32), nullable=False),
        sa.Column("status", sa.Integer(), nullable=True),
        sa.Column("input_tokens", sa.Integer(), nullable=True),
        sa.Column("cached_tokens", sa.Integer(), nullable=True),
        sa.Column("output_tokens", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Numeric(), nullable=True),
        sa.Column("latency_ms", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="shadow_calls_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", "uid", name="shadow_calls_pkey"),
    )
    op.create_index(
        "shadow_calls_agent_uid_started_at_idx",
        "shadow_calls",
        ["agent_uid", "started_at"],
        unique=False,
        postgresql_where=sa.text("error > '' OR answers IS NOT NULL"),
    )
    op.create_index("shadow_calls_conversation_id_idx", "shadow_calls", ["conversation_id"], unique=False)
    op.create_table(
        "upstreams",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("arm", sa.String(32), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("sealed_url", sa.Text(), nullable=True),
        sa.Column("sealed_key", sa.Text(), nullable=True),
        sa.Column("key_header", sa.Text(), nullable=False),
        sa.Column("input_rate", sa.Numeric(), nullable=False),
        sa.Column("cached_input_rate", sa.Numeric(), nullable=True),
        sa.Column("output_rate", sa.Numeric(), nullable=False),
        sa.Column("timeout_seconds", sa.Integer(), nullable=False),
        sa.Column("idle_seconds", sa.Integer(), nullable=False),
        sa.Column("asks_for_usage", sa.Boolean(), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="upstreams_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="upstreams_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="upstreams_pkey"),
    )
    op.create_index(
        "upstreams_agent_uid_arm_idx",
        "upstreams",
        ["agent_uid", "arm"],
        unique=True,
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.create_index("upstreams_agent_uid_seq_idx", "upstreams", ["agent_uid", "seq"], unique=False)


def downgrade() -> None:
    op.drop_index("upstreams_agent_uid_seq_idx", table_name="upstreams")
    op.drop_index(
        "upstreams_agent_uid_arm_idx", table_name="upstreams", postgresql_where=sa.text("retired_at IS NULL")
    )
    op.drop_table("upstreams")
    op.drop_index("shadow_calls_conversation_id_idx", table_name="shadow_calls")
    op.drop_index(
        "shadow_calls_agent_uid_started_at_idx",
        table_name="shadow_calls",
        postgresql_where=sa.text("error > '' OR answers IS NOT NULL"),
    )
    op.drop_table("shadow_calls")
    op.drop_table("rollouts")
    op.drop_index("gateway_requests_conversation_id_idx", table_name="gateway_requests")
    op.drop_index(
        "gateway_requests_agent_uid_started_at_idx",
        table_name="gateway_requests",
        postgresql_where=sa.text("error > '' OR failover_cause > ''"),
    )
    op.drop_table("gateway_requests")
    op.drop_index("gateway_keys_agent_uid_seq_idx", table_name="gateway_keys")
    op.drop_table("gateway_keys")
    op.drop_table("rate_limits")
