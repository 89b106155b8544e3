"""Rollout settings, history and tallies, and checks of own models."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "rollout_changes",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("from_stage", sa.String(32), nullable=False),
        sa.Column("from_share", sa.Numeric(), nullable=False),
        sa.Column("stage", sa.String(32), nullable=False),
        sa.Column("share", sa.Numeric(), nullable=False),
        sa.Column("gates", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="rollout_changes_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="rollout_changes_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="rollout_changes_pkey"),
    )
    op.create_index(
        "rollout_changes_agent_uid_seq_idx", "rollout_changes", ["agent_uid", "seq"], unique=False
    )
    op.create_table(
        "window_tallies",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("requests", sa.Text(), nullable=False),
        sa.Column("conversations", sa.Text(), nullable=False),
        sa.Column("counted_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="window_tallies_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name="window_tallies_pkey"),
    )
    op.create_index("window_tallies_agent_uid_idx", "window_tallies", ["agent_uid"], unique=False)
    op.create_table(
        "window_conversations",
        sa.Column("tally_key", sa.Text(), nullable=False),
        sa.Column("conversation_id", sa.Text(), nullable=False),
        sa.Column("arm", sa.String(32), nullable=False),
        sa.Column("began_earlier", sa.Boolean(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=True),
        sa.Column("last_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("parts", sa.Text(), nullable=False),
        sa.Column("counted", sa.Text(), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("unruled_since", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["tally_key"],
            ["window_tallies.key"],
            name="window_conversations_tally_key_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("tally_key", "conversation_id", name="window_conversations_pkey"),
    )
    op.create_index(
        "window_conversations_tally_key_due_at_idx",
        "window_conversations",
        ["tally_key", "due_at"],
        unique=False,
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index(
        "window_conversations_tally_key_number_idx",
        "window_conversations",
        ["tally_key", "number"],
        unique=False,
        postgresql_where=sa.text("number IS NOT NULL"),
    )
    op.create_index(
        "window_conversations_tally_key_unruled_since_idx",
        "window_conversations",
        ["tally_key", "unruled_since"],
        unique=False,
        postgresql_where=sa.text("unruled_since IS NOT NULL"),
    )
    op.add_column(
        "conversations", sa.Column("change", sa.BigInteger(), sa.Identity(always=False), nullable=False)
    )
    op.create_index(
        "conversations_agent_uid_change_idx", "conversations", ["agent_uid", "change"], unique=False
    )
    op.add_column("rollouts", sa.Column("min_sample", sa.Integer(), server_default="100", nullable=False))
    op.add_column(
        "rollouts", sa.Column("latency_margin_ms", sa.Integer(), server_default="250", nullable=False)
    )
    op.add_column("rollouts", sa.Column("outcome", sa.Text(), nullable=True))
    op.add_column("rollouts", sa.Column("error_margin", sa.Numeric(), nullable=True))
    op.add_column("rollouts", sa.Column("compliance_margin", sa.Numeric(), nullable=True))
    op.add_column("rollouts", sa.Column("business_margin", sa.Numeric(), nullable=True))
    op.add_column("rollouts", sa.Column("max_error_rate", sa.Numeric(), nullable=True))
    op.add_column("rollouts", sa.Column("max_p95_ms", sa.Integer(), nullable=True))
    op.add_column("rulings", sa.Column("change", sa.BigInteger(), sa.Identity(always=False), nullable=False))
    op.create_index("rulings_agent_uid_change_idx", "rulings", ["agent_uid", "change"], unique=False)
    op.add_column("upstreams", sa.Column("address", sa.Text()))
    op.execute("UPDATE upstreams SET address = encode(sha256(convert_to(base_url, 'UTF8')), 'hex')")
    op.alter_column("upstreams", "address", nullable=False)
    op.add_column("sides", sa.Column("own_model", sa.JSON(none_as_null=True), nullable=True))


def downgrade() -> None:
    op.drop_column("sides", "own_model")
    op.drop_column("upstreams", "address")
    op.drop_index("rulings_agent_uid_change_idx", table_name="rulings")
    op.drop_column("rulings", "change")
    op.drop_column("rollouts", "max_p95_ms")
    op.drop_column("rollouts", "max_error_rate")
    op.drop_column("rollouts", "business_margin")
    op.drop_column("rollouts", "compliance_margin")
    op.drop_column("rollouts", "error_margin")
    op.drop_column("rollouts", "outcome")
    op.drop_column("rollouts", "latency_margin_ms")
    op.drop_column("rollouts", "min_sample")
    op.drop_index("conversations_agent_uid_change_idx", table_name="conversations")
    op.drop_column("conversations", "change")
    op.drop_index(
        "window_conversations_tally_key_unruled_since_idx",
        table_name="window_conversations",
        postgresql_where=sa.text("unruled_since IS NOT NULL"),
    )
    op.drop_index(
        "window_conversations_tally_key_number_idx",
        table_name="window_conversations",
        postgresql_where=sa.text("number IS NOT NULL"),
    )
    op.drop_index(
        "window_conversations_tally_key_due_at_idx",
        table_name="window_conversations",
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.drop_table("window_conversations")
    op.drop_index("window_tallies_agent_uid_idx", table_name="window_tallies")
    op.drop_table("window_tallies")
    op.drop_index("rollout_changes_agent_uid_seq_idx", table_name="rollout_changes")
    op.drop_table("rollout_changes")
