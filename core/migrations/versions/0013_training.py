"""Datasets, trainers, trainings, where trained models are served, and verifications."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("privacy_settings", sa.Column("rules_set_at", sa.DateTime(timezone=True), nullable=True))
    # When the present rules were set is not known, so any stored conversation may be older than they are.
    op.execute("UPDATE privacy_settings SET rules_set_at = now() WHERE cardinality(patterns || keys) > 0")
    op.create_table(
        "enabled_trainers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("base_models", sa.ARRAY(sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("enabled_trainers_pkey")),
    )
    op.create_table(
        "datasets",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("selection", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("planned", sa.Integer(), nullable=False),
        sa.Column("cursor", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("counts", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("erased", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("longest_tokens", sa.Integer(), nullable=False),
        sa.Column("seen", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name=op.f("datasets_agent_uid_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name=op.f("datasets_workspace_uid_fkey")
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("datasets_pkey")),
        sa.UniqueConstraint("agent_uid", "number", name=op.f("datasets_agent_uid_number_key")),
    )
    op.create_table(
        "servings",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("owner_uid", sa.Text(), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("own_model", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("base_name", sa.Text(), nullable=True),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name=op.f("servings_agent_uid_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name=op.f("servings_workspace_uid_fkey")
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("servings_pkey")),
    )
    op.create_index(op.f("servings_agent_uid_idx"), "servings", ["agent_uid"], unique=False)
    op.create_table(
        "dataset_entries",
        sa.Column("dataset_uid", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("conversation_uid", sa.Text(), nullable=False),
        sa.Column("split", sa.String(32), nullable=True),
        sa.Column("omission", sa.String(32), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("tokens", sa.Integer(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("questions", sa.ARRAY(sa.BigInteger()), nullable=True),
        sa.Column("messages", sa.LargeBinary(), nullable=True),
        sa.Column("prompt", sa.Text(), nullable=True),
        sa.Column("tools", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["dataset_uid"],
            ["datasets.uid"],
            name=op.f("dataset_entries_dataset_uid_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("dataset_uid", "position", name=op.f("dataset_entries_pkey")),
    )
    op.create_index(
        op.f("dataset_entries_conversation_uid_dataset_uid_idx"),
        "dataset_entries",
        ["conversation_uid", "dataset_uid"],
        unique=True,
    )
    op.create_index(
        op.f("dataset_entries_digest_idx"),
        "dataset_entries",
        ["digest"],
        unique=False,
        postgresql_where=sa.text("split IS NOT NULL"),
    )
    op.create_table(
        "dataset_parts",
        sa.Column("dataset_uid", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_uid"], ["datasets.uid"], name=op.f("dataset_parts_dataset_uid_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset_uid", "digest", name=op.f("dataset_parts_pkey")),
    )
    op.create_table(
        "trainings",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("dataset_uid", sa.Text(), nullable=False),
        sa.Column("trainer", sa.Text(), nullable=False),
        sa.Column("base_model", sa.Text(), nullable=False),
        sa.Column("options", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("handed_over_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("reference", sa.Text(), nullable=True),
        sa.Column("report", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("serving_uid", sa.Text(), nullable=True),
        sa.Column("deleted_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name=op.f("trainings_agent_uid_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["dataset_uid"], ["datasets.uid"], name=op.f("trainings_dataset_uid_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name=op.f("trainings_workspace_uid_fkey")
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("trainings_pkey")),
    )
    op.create_index(op.f("trainings_agent_uid_seq_idx"), "trainings", ["agent_uid", "seq"], unique=False)
    op.create_index(op.f("trainings_dataset_uid_idx"), "trainings", ["dataset_uid"], unique=False)
    op.create_table(
        "verifications",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("training_uid", sa.Text(), nullable=False),
        sa.Column("improvement", sa.String(32), nullable=True),
        sa.Column("seen_test_uids", sa.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(
            ["uid"], ["runs.uid"], name=op.f("verifications_uid_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("uid", name=op.f("verifications_pkey")),
    )
    op.create_index(op.f("verifications_training_uid_idx"), "verifications", ["training_uid"], unique=False)


def downgrade() -> None:
    op.drop_index(op.f("verifications_training_uid_idx"), table_name="verifications")
    op.drop_table("verifications")
    op.drop_index(op.f("trainings_dataset_uid_idx"), table_name="trainings")
    op.drop_index(op.f("trainings_agent_uid_seq_idx"), table_name="trainings")
    op.drop_table("trainings")
    op.drop_table("dataset_parts")
    op.drop_index(
        op.f("dataset_entries_digest_idx"),
        table_name="dataset_entries",
        postgresql_where=sa.text("split IS NOT NULL"),
    )
    op.drop_index(op.f("dataset_entries_conversation_uid_dataset_uid_idx"), table_name="dataset_entries")
    op.drop_table("dataset_entries")
    op.drop_index(op.f("servings_agent_uid_idx"), table_name="servings")
    op.drop_table("servings")
    op.drop_table("datasets")
    op.drop_table("enabled_trainers")
    op.drop_column("privacy_settings", "rules_set_at")
