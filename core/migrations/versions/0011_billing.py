"""Plans' billing terms and requests, the operator's models as candidates, the meter, and statements."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("plans", sa.Column("percentage", sa.Numeric(), nullable=True))
    op.add_column("plans", sa.Column("monthly_minimum", sa.Numeric(), server_default="0", nullable=False))
    op.add_column(
        "plans", sa.Column("invoice_prices", sa.JSON(none_as_null=True), server_default="{}", nullable=False)
    )
    op.add_column(
        "models", sa.Column("operator_served", sa.Boolean(), server_default="false", nullable=False)
    )
    op.add_column("upstreams", sa.Column("model_uid", sa.Text(), nullable=True))
    op.create_foreign_key("upstreams_model_uid_fkey", "upstreams", "models", ["model_uid"], ["uid"])
    op.create_table(
        "plan_requests",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("requested_by", sa.Text(), nullable=False),
        sa.Column("limits", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("inference_billing", sa.Boolean(), nullable=False),
        sa.Column("invoice_price_for", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("plan_uid", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["plan_uid"], ["plans.uid"], name="plan_requests_plan_uid_fkey"),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="plan_requests_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="plan_requests_pkey"),
    )
    op.create_index(
        "plan_requests_workspace_uid_idx",
        "plan_requests",
        ["workspace_uid"],
        unique=True,
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_index("plan_requests_workspace_uid_seq_idx", "plan_requests", ["workspace_uid", "seq"])
    op.create_table(
        "meter_lines",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("month", sa.Date(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("tariff", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("late_from", sa.Date(), nullable=True),
        sa.Column("answers", sa.BigInteger(), nullable=False),
        sa.Column("uncached_input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("cached_input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="meter_lines_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("id", name="meter_lines_pkey"),
        sa.UniqueConstraint("workspace_uid", "month", "key", name="meter_lines_workspace_uid_month_key_key"),
    )
    op.create_table(
        "metered_answers",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("line_id", sa.BigInteger(), nullable=False),
        sa.Column("answered_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("uncached_input_tokens", sa.Integer(), nullable=False),
        sa.Column("cached_input_tokens", sa.Integer(), nullable=False),
        sa.Column("output_tokens", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["line_id"], ["meter_lines.id"], name="metered_answers_line_id_fkey"),
        sa.PrimaryKeyConstraint("uid", name="metered_answers_pkey"),
    )
    op.create_table(
        "statements",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("month", sa.Date(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.CheckConstraint("sha256 = encode(sha256(content), 'hex')", name=op.f("statements_hash_check")),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="statements_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="statements_pkey"),
        sa.UniqueConstraint("workspace_uid", "month", name="statements_workspace_uid_month_key"),
    )
    op.execute("""
        CREATE FUNCTION keep_statements() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN RAISE restrict_violation USING MESSAGE = 'A closed statement never changes.'; END $$
    """)
    op.execute("""
        CREATE TRIGGER keep_rows BEFORE UPDATE OR DELETE ON statements FOR EACH ROW EXECUTE FUNCTION keep_statements()
    """)
    op.execute("CREATE TRIGGER keep_table BEFORE TRUNCATE ON statements EXECUTE FUNCTION keep_statements()")


def downgrade() -> None:
    for table in ("statements", "metered_answers", "meter_lines", "plan_requests"):
        op.drop_table(table)
    op.execute("DROP FUNCTION keep_statements")
    op.drop_column("upstreams", "model_uid")
    op.drop_column("models", "operator_served")
    for column in ("invoice_prices", "monthly_minimum", "percentage"):
        op.drop_column("plans", column)
