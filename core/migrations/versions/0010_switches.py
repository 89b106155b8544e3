"""Switches, and the tallies that savings are read from. Workers fill those from the stored conversations."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0010"
down_revision = "0009"

TABLES = (
    "departures",
    "first_namings",
    "guard_settings",
    "summaries",
    "summary_tallies",
    "summings",
    "switches",
)


def _of_agent(table: str, *items: sa.schema.SchemaItem, key: tuple[str, ...] = ()) -> None:
    op.create_table(
        table,
        sa.Column("agent_uid", sa.Text(), nullable=False),
        *items,
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name=f"{table}_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", *key, name=f"{table}_pkey"),
    )


def upgrade() -> None:
    _of_agent(
        "departures", sa.Column("conversation_uid", sa.Text(), nullable=False), key=("conversation_uid",)
    )
    _of_agent(
        "first_namings",
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("conversation_uid", sa.Text(), nullable=False),
        key=("step", "model"),
    )
    _of_agent("guard_settings", sa.Column("days", sa.Integer(), nullable=False))
    _of_agent(
        "summaries",
        sa.Column("conversation_uid", sa.Text(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("named", postgresql.JSONB(none_as_null=True), nullable=True),
        sa.Column("shape", sa.Text(), nullable=False),
        sa.Column("counts", sa.Text(), nullable=False),
        key=("conversation_uid",),
    )
    op.create_index(
        "summaries_agent_uid_started_at_idx", "summaries", ["agent_uid", "started_at"], unique=False
    )
    _of_agent(
        "summary_tallies",
        sa.Column("span", sa.String(32), nullable=False),
        sa.Column("start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("shape", sa.Text(), nullable=False),
        sa.Column("sums", sa.Text(), nullable=False),
        key=("span", "start", "digest"),
    )
    _of_agent(
        "summings",
        sa.Column("change_seen", sa.BigInteger(), nullable=False),
        sa.Column("move_seen", sa.BigInteger(), nullable=False),
        sa.Column("settings_seen", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=True),
    )
    op.create_table(
        "switches",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("origin", sa.String(32), nullable=False),
        sa.Column("from_model", sa.Text(), nullable=False),
        sa.Column("to_model", sa.Text(), nullable=False),
        sa.Column("switched_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("took_over_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("is_redated", sa.Boolean(), nullable=False),
        sa.Column("is_provisional", sa.Boolean(), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("dismissed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("check_uid", sa.Text(), nullable=True),
        sa.Column("to_configuration_uid", sa.Text(), nullable=True),
        sa.Column("from_configuration_uid", sa.Text(), nullable=True),
        sa.Column("daily_look", sa.Integer(), nullable=False),
        sa.Column("early_looks", sa.Integer(), nullable=False),
        sa.Column("looked_at_size", sa.Integer(), nullable=False),
        sa.Column("alerted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("guard_is_over", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="switches_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="switches_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="switches_pkey"),
        sa.UniqueConstraint("agent_uid", "key", name="switches_agent_uid_key_key"),
    )
    op.create_index(
        "switches_agent_uid_idx", "switches", ["agent_uid"], postgresql_where=sa.text("NOT guard_is_over")
    )


def downgrade() -> None:
    for table in TABLES:
        op.drop_table(table)
