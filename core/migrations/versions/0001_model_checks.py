"""Workspaces, the catalog, plans, agents, replays and checks."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "model_roles",
        sa.Column("role", sa.String(32), nullable=False),
        sa.Column("model_name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("role", name="model_roles_pkey"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("payload", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("queue", sa.String(32), nullable=False),
        sa.Column("run_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("lease_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="outbox_pkey"),
        sa.UniqueConstraint("key", name="outbox_key_key"),
    )
    op.create_index("outbox_run_at_idx", "outbox", ["run_at"], unique=False)
    op.create_table(
        "providers",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("base_url", sa.Text(), nullable=False),
        sa.Column("sealed_key", sa.Text(), nullable=True),
        sa.Column("concurrency", sa.Integer(), nullable=False),
        sa.Column("timeout_seconds", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("uid", name="providers_pkey"),
        sa.UniqueConstraint("base_url", name="providers_base_url_key"),
        sa.UniqueConstraint("name", name="providers_name_key"),
    )
    op.create_table(
        "workspaces",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("uid", name="workspaces_pkey"),
    )
    op.create_table(
        "agents",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("live_configuration_uid", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="agents_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="agents_pkey"),
        sa.UniqueConstraint("workspace_uid", "name", name="agents_workspace_uid_name_key"),
    )
    op.create_table(
        "audit_entries",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("credential_uid", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject_uid", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="audit_entries_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="audit_entries_pkey"),
    )
    op.create_index(
        "audit_entries_workspace_uid_seq_idx", "audit_entries", ["workspace_uid", "seq"], unique=False
    )
    op.create_table(
        "ledger",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("job_uid", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("allowance", sa.String(32), nullable=False),
        sa.Column("month", sa.Date(), nullable=False),
        sa.Column("reserved", sa.Integer(), nullable=False),
        sa.Column("used", sa.Integer(), nullable=False),
        sa.Column("interrupted", sa.Integer(), nullable=False),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "0 <= used AND used <= reserved AND 0 <= interrupted", name="ledger_within_reservation_check"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="ledger_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="ledger_pkey"),
        sa.UniqueConstraint("job_uid", name="ledger_job_uid_key"),
    )
    op.create_index("ledger_workspace_uid_month_idx", "ledger", ["workspace_uid", "month"], unique=False)
    op.create_table(
        "members",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("role", sa.String(32), nullable=False),
        sa.Column("is_operator", sa.Boolean(), nullable=False),
        sa.Column("removed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="members_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="members_pkey"),
    )
    op.create_index(
        "members_workspace_uid_email_idx",
        "members",
        ["workspace_uid", "email"],
        unique=True,
        postgresql_where=sa.text("removed_at IS NULL"),
    )
    op.create_table(
        "models",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("provider_uid", sa.Text(), nullable=False),
        sa.Column("served_as", sa.Text(), nullable=False),
        sa.Column("sealed_key", sa.Text(), nullable=True),
        sa.Column("probed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("removed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["provider_uid"], ["providers.uid"], name="models_provider_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="models_pkey"),
    )
    op.create_index(
        "models_name_idx", "models", ["name"], unique=True, postgresql_where=sa.text("removed_at IS NULL")
    )
    op.create_table(
        "plans",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("simulated_limit", sa.Integer(), nullable=True),
        sa.Column("judged_limit", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="plans_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="plans_pkey"),
    )
    op.create_index(
        "plans_workspace_uid_created_at_idx", "plans", ["workspace_uid", "created_at"], unique=False
    )
    op.create_table(
        "configurations",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("definition", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("sealed_key", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="configurations_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="configurations_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="configurations_pkey"),
        sa.UniqueConstraint("agent_uid", "digest", name="configurations_agent_uid_digest_key"),
        sa.UniqueConstraint("agent_uid", "number", name="configurations_agent_uid_number_key"),
    )
    op.create_table(
        "credentials",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("member_uid", sa.Text(), nullable=False),
        sa.Column(
            "parent_uid", sa.Text(), sa.ForeignKey("credentials.uid", name="credentials_parent_uid_fkey")
        ),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.String(32), nullable=False),
        sa.Column("is_operator", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["member_uid"], ["members.uid"], name="credentials_member_uid_fkey"),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="credentials_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="credentials_pkey"),
        sa.UniqueConstraint("digest", name="credentials_digest_key"),
    )
    op.create_index("credentials_parent_uid_idx", "credentials", ["parent_uid"], unique=False)
    op.create_index("credentials_member_uid_idx", "credentials", ["member_uid"], unique=False)
    op.create_index(
        "credentials_workspace_uid_seq_idx", "credentials", ["workspace_uid", "seq"], unique=False
    )
    op.create_table(
        "graders",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("critical", sa.Boolean(), nullable=False),
        sa.Column("expectations", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("published_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="graders_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="graders_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="graders_pkey"),
    )
    op.create_index(
        "graders_agent_uid_name_idx",
        "graders",
        ["agent_uid", "name"],
        unique=True,
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.create_table(
        "outcomes",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("polarity", sa.String(32), nullable=False),
        sa.Column("is_primary", sa.Boolean(), nullable=False),
        sa.Column("value", sa.Numeric(), nullable=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="outcomes_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="outcomes_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="outcomes_pkey"),
    )
    op.create_index(
        "outcomes_agent_uid_name_idx",
        "outcomes",
        ["agent_uid", "name"],
        unique=True,
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.create_table(
        "price_tiers",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("model_uid", sa.Text(), nullable=False),
        sa.Column("origin", sa.String(32), nullable=False),
        sa.Column("effective_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("above_input_tokens", sa.Integer(), nullable=False),
        sa.Column("input", sa.Numeric(), nullable=False),
        sa.Column("cached_input", sa.Numeric(), nullable=True),
        sa.Column("cache_write", sa.Numeric(), nullable=True),
        sa.Column("cache_write_1h", sa.Numeric(), nullable=True),
        sa.Column("output", sa.Numeric(), nullable=False),
        sa.ForeignKeyConstraint(["model_uid"], ["models.uid"], name="price_tiers_model_uid_fkey"),
        sa.PrimaryKeyConstraint("id", name="price_tiers_pkey"),
    )
    op.create_index(
        "price_tiers_tier_idx",
        "price_tiers",
        ["model_uid", "origin", "effective_at", "above_input_tokens"],
        unique=True,
    )
    op.create_table(
        "runs",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("simulator_model_uid", sa.Text(), nullable=True),
        sa.Column("verifier_model_uid", sa.Text(), nullable=True),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="runs_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["simulator_model_uid"], ["models.uid"], name="runs_simulator_model_uid_fkey"
        ),
        sa.ForeignKeyConstraint(["verifier_model_uid"], ["models.uid"], name="runs_verifier_model_uid_fkey"),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="runs_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="runs_pkey"),
    )
    op.create_index("runs_agent_uid_seq_idx", "runs", ["agent_uid", "seq"], unique=False)
    op.create_table(
        "tests",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("origin", sa.String(32), nullable=False),
        sa.Column("definition", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="tests_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="tests_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="tests_pkey"),
    )
    op.create_index(
        "tests_agent_uid_name_idx",
        "tests",
        ["agent_uid", "name"],
        unique=True,
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.create_table(
        "checks",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=True),
        sa.Column("left_out_test_uids", sa.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(["uid"], ["runs.uid"], name="checks_uid_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("uid", name="checks_pkey"),
    )
    op.create_table(
        "comparisons",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("repeats", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["uid"], ["runs.uid"], name="comparisons_uid_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("uid", name="comparisons_pkey"),
    )
    op.create_table(
        "sides",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("run_uid", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("configuration_uid", sa.Text(), nullable=False),
        sa.Column("model_uid", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["configuration_uid"],
            ["configurations.uid"],
            name="sides_configuration_uid_fkey",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["model_uid"], ["models.uid"], name="sides_model_uid_fkey"),
        sa.ForeignKeyConstraint(["run_uid"], ["runs.uid"], name="sides_run_uid_fkey", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="sides_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="sides_pkey"),
        sa.UniqueConstraint("run_uid", "position", name="sides_run_uid_position_key"),
    )
    op.create_table(
        "replays",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("run_uid", sa.Text(), nullable=False),
        sa.Column("side_uid", sa.Text(), nullable=False),
        sa.Column("test_uid", sa.Text(), nullable=False),
        sa.Column("repeat", sa.Integer(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("point", sa.Integer(), nullable=True),
        sa.Column("cost", sa.Numeric(), nullable=True),
        sa.Column("first_reply_ms", sa.ARRAY(sa.Integer()), nullable=True),
        sa.Column("transcript", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["run_uid"], ["runs.uid"], name="replays_run_uid_fkey", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["side_uid"], ["sides.uid"], name="replays_side_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["test_uid"], ["tests.uid"], name="replays_test_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="replays_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="replays_pkey"),
        sa.UniqueConstraint("side_uid", "test_uid", "repeat", name="replays_side_uid_test_uid_repeat_key"),
    )
    op.create_index("replays_run_uid_seq_idx", "replays", ["run_uid", "seq"], unique=False)
    op.create_index("replays_test_uid_seq_idx", "replays", ["test_uid", "seq"], unique=False)
    op.create_foreign_key(
        "agents_live_configuration_uid_fkey",
        "agents",
        "configurations",
        ["live_configuration_uid"],
        ["uid"],
        deferrable=True,
        initially="DEFERRED",
    )


def downgrade() -> None:
    op.drop_constraint("agents_live_configuration_uid_fkey", "agents")
    op.drop_table("replays")
    op.drop_table("sides")
    op.drop_table("comparisons")
    op.drop_table("checks")
    op.drop_table("tests")
    op.drop_table("runs")
    op.drop_table("price_tiers")
    op.drop_table("outcomes")
    op.drop_table("graders")
    op.drop_table("credentials")
    op.drop_table("configurations")
    op.drop_table("plans")
    op.drop_table("models")
    op.drop_table("members")
    op.drop_table("ledger")
    op.drop_table("audit_entries")
    op.drop_table("agents")
    op.drop_table("workspaces")
    op.drop_table("providers")
    op.drop_table("outbox")
    op.drop_table("model_roles")
