"""Alerts, their channels and deliveries, and members' opt-ins."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "alert_channels",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("to_members", sa.Boolean(), nullable=False),
        sa.Column("sealed_url", sa.Text(), nullable=True),
        sa.Column("sealed_secret", sa.Text(), nullable=True),
        sa.Column("kinds", sa.ARRAY(sa.Text()), nullable=True),
        sa.Column("disabled_reason", sa.Text(), nullable=True),
        sa.Column("removed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="alert_channels_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="alert_channels_pkey"),
    )
    op.create_index(
        "alert_channels_workspace_uid_name_idx",
        "alert_channels",
        ["workspace_uid", "name"],
        unique=True,
        postgresql_where=sa.text("removed_at IS NULL"),
    )
    op.create_table(
        "alerts",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("facts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=True),
        sa.Column("subject_uid", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="alerts_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="alerts_pkey"),
        sa.UniqueConstraint("workspace_uid", "kind", "key", name="alerts_workspace_uid_kind_key_key"),
    )
    op.create_index("alerts_workspace_uid_seq_idx", "alerts", ["workspace_uid", "seq"], unique=False)
    op.create_table(
        "alert_deliveries",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("alert_uid", sa.Text(), nullable=False),
        sa.Column("channel_uid", sa.Text(), nullable=False),
        sa.Column("member_uid", sa.Text(), nullable=True),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("next_attempt_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("attempts", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(["alert_uid"], ["alerts.uid"], name="alert_deliveries_alert_uid_fkey"),
        sa.ForeignKeyConstraint(
            ["channel_uid"], ["alert_channels.uid"], name="alert_deliveries_channel_uid_fkey"
        ),
        sa.ForeignKeyConstraint(["member_uid"], ["members.uid"], name="alert_deliveries_member_uid_fkey"),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="alert_deliveries_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="alert_deliveries_pkey"),
    )
    op.create_index("alert_deliveries_alert_uid_idx", "alert_deliveries", ["alert_uid"], unique=False)
    op.create_index("alert_deliveries_channel_uid_idx", "alert_deliveries", ["channel_uid"], unique=False)
    op.create_table(
        "alert_opt_ins",
        sa.Column("member_uid", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.ForeignKeyConstraint(["member_uid"], ["members.uid"], name="alert_opt_ins_member_uid_fkey"),
        sa.PrimaryKeyConstraint("member_uid", "kind", name="alert_opt_ins_pkey"),
    )


def downgrade() -> None:
    op.drop_table("alert_opt_ins")
    op.drop_table("alert_deliveries")
    op.drop_table("alerts")
    op.drop_table("alert_channels")
