"""Judgments, findings, categories, rulings, signals, labels, and tests built from traffic."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _add_filled(table: str, name: str, kind: sa.types.TypeEngine[Any], value: str) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=value))
    op.alter_column(table, name, server_default=None)


def upgrade() -> None:
    op.create_table(
        "candidate_checks",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("member_uid", sa.Text(), nullable=False),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("source", sa.String(32), nullable=False),
        sa.Column("most_tests", sa.Integer(), nullable=False),
        sa.Column("code_only", sa.Boolean(), nullable=False),
        sa.Column("stage", sa.String(32), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("offers_coverage", sa.Boolean(), nullable=False),
        sa.Column("build_uids", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("check_uid", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="candidate_checks_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_uid"], ["workspaces.uid"], name="candidate_checks_workspace_uid_fkey"
        ),
        sa.PrimaryKeyConstraint("uid", name="candidate_checks_pkey"),
    )
    op.create_index(
        "candidate_checks_agent_uid_idx",
        "candidate_checks",
        ["agent_uid"],
        unique=True,
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.create_index(
        "candidate_checks_agent_uid_seq_idx", "candidate_checks", ["agent_uid", "seq"], unique=False
    )
    op.create_table(
        "categories",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("critical", sa.Boolean(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="categories_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="categories_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="categories_pkey"),
    )
    op.create_index(
        "categories_agent_uid_name_idx",
        "categories",
        ["agent_uid", "name"],
        unique=True,
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.create_table(
        "findings",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("status_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("head_uid", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="findings_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="findings_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="findings_pkey"),
        sa.UniqueConstraint("agent_uid", "key", name="findings_agent_uid_key_key"),
    )
    op.create_index("findings_head_uid_idx", "findings", ["head_uid"], unique=False)
    op.create_table(
        "gradings",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("purpose", sa.String(32), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("is_signal", sa.Boolean(), nullable=False),
        sa.Column("rule", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("status", sa.String(32), nullable=False),
        sa.Column("started_by", sa.Text(), nullable=False),
        sa.Column("judge_model_uid", sa.Text(), nullable=True),
        sa.Column("planned", sa.Integer(), nullable=False),
        sa.Column("done", sa.Integer(), nullable=False),
        sa.Column("under_way", sa.Integer(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="gradings_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["judge_model_uid"], ["models.uid"], name="gradings_judge_model_uid_fkey"),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="gradings_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="gradings_pkey"),
    )
    op.create_index("gradings_agent_uid_seq_idx", "gradings", ["agent_uid", "seq"], unique=False)
    op.create_table(
        "judgings",
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("epoch", sa.Integer(), nullable=False),
        sa.Column("ledger_line", sa.Text(), nullable=True),
        sa.Column("rests", sa.Integer(), nullable=False),
        sa.Column("rests_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="judgings_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("agent_uid", name="judgings_pkey"),
    )
    op.create_table(
        "signals",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("definition", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="signals_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="signals_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="signals_pkey"),
    )
    op.create_index(
        "signals_agent_uid_name_idx",
        "signals",
        ["agent_uid", "name"],
        unique=True,
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.create_table(
        "grading_items",
        sa.Column("grading_uid", sa.Text(), nullable=False),
        sa.Column("conversation_uid", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("label", sa.Boolean(), nullable=True),
        sa.Column("holds", sa.Boolean(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("parts", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["conversation_uid"],
            ["conversations.uid"],
            name="grading_items_conversation_uid_fkey",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["grading_uid"], ["gradings.uid"], name="grading_items_grading_uid_fkey", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("grading_uid", "conversation_uid", name="grading_items_pkey"),
    )
    op.create_index("grading_items_conversation_uid_idx", "grading_items", ["conversation_uid"], unique=False)
    op.create_index(
        "grading_items_grading_uid_position_idx",
        "grading_items",
        ["grading_uid", "position"],
        unique=False,
        postgresql_where=sa.text("parts IS NULL"),
    )
    op.create_table(
        "judgments",
        sa.Column("conversation_uid", sa.Text(), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("judged_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model_uid", sa.Text(), nullable=False),
        sa.Column("intent", sa.Text(), nullable=True),
        sa.Column("no_verdict", sa.Text(), nullable=True),
        sa.Column("parts", sa.Integer(), nullable=False),
        sa.Column("cost", sa.Numeric(), nullable=True),
        sa.ForeignKeyConstraint(
            ["conversation_uid"],
            ["conversations.uid"],
            name="judgments_conversation_uid_fkey",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(["model_uid"], ["models.uid"], name="judgments_model_uid_fkey"),
        sa.PrimaryKeyConstraint("conversation_uid", name="judgments_pkey"),
    )
    op.create_index(
        "judgments_agent_uid_idx",
        "judgments",
        ["agent_uid"],
        unique=False,
        postgresql_where=sa.text("no_verdict IS NOT NULL"),
    )
    op.create_index(
        "judgments_agent_uid_judged_at_idx", "judgments", ["agent_uid", "judged_at"], unique=False
    )
    op.create_table(
        "labels",
        sa.Column("conversation_uid", sa.Text(), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("category", sa.Text(), nullable=False),
        sa.Column("passed", sa.Boolean(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("labelled_by", sa.Text(), nullable=False),
        sa.Column("labelled_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["conversation_uid"],
            ["conversations.uid"],
            name="labels_conversation_uid_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("conversation_uid", "category", name="labels_pkey"),
    )
    op.create_index("labels_agent_uid_category_idx", "labels", ["agent_uid", "category"], unique=False)
    op.create_table(
        "rulings",
        sa.Column("conversation_uid", sa.Text(), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("holds", sa.Boolean(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("parts", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["conversation_uid"],
            ["conversations.uid"],
            name="rulings_conversation_uid_fkey",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("conversation_uid", "digest", name="rulings_pkey"),
    )
    op.create_index(
        "rulings_agent_uid_digest_holds_idx", "rulings", ["agent_uid", "digest", "holds"], unique=False
    )
    op.create_table(
        "stress_tests",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("scenarios", sa.Integer(), nullable=False),
        sa.Column("focus", sa.Text(), nullable=True),
        sa.Column("judge_model_uid", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["judge_model_uid"], ["models.uid"], name="stress_tests_judge_model_uid_fkey"
        ),
        sa.ForeignKeyConstraint(["uid"], ["runs.uid"], name="stress_tests_uid_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("uid", name="stress_tests_pkey"),
    )
    op.create_table(
        "test_builds",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("purpose", sa.String(32), nullable=False),
        sa.Column("finding_uid", sa.Text(), nullable=True),
        sa.Column("replaced_test_uids", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("kept_test_uids", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("notes", sa.ARRAY(sa.Text()), nullable=False),
        sa.ForeignKeyConstraint(["uid"], ["runs.uid"], name="test_builds_uid_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("uid", name="test_builds_pkey"),
    )
    op.create_table(
        "issues",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("agent_uid", sa.Text(), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finding_uid", sa.Text(), nullable=False),
        sa.Column("conversation_uid", sa.Text(), nullable=True),
        sa.Column("revision", sa.Integer(), nullable=True),
        sa.Column("replay_uid", sa.Text(), nullable=True),
        sa.Column("turn", sa.Integer(), nullable=False),
        sa.Column("quote", sa.Text(), nullable=True),
        sa.Column("explanation", sa.Text(), nullable=True),
        sa.Column("expected", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["agent_uid"], ["agents.uid"], name="issues_agent_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["conversation_uid"],
            ["conversations.uid"],
            name="issues_conversation_uid_fkey",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["finding_uid"], ["findings.uid"], name="issues_finding_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["replay_uid"], ["replays.uid"], name="issues_replay_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="issues_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="issues_pkey"),
    )
    op.create_index("issues_conversation_uid_idx", "issues", ["conversation_uid"], unique=False)
    op.create_index("issues_finding_uid_seq_idx", "issues", ["finding_uid", "seq"], unique=False)
    op.create_index("issues_replay_uid_idx", "issues", ["replay_uid"], unique=False)
    op.add_column("agents", sa.Column("declared_read_only", sa.ARRAY(sa.Text()), nullable=True))
    op.add_column(
        "agents",
        sa.Column("judged_read_only", sa.JSON(none_as_null=True), server_default="{}", nullable=False),
    )
    op.add_column(
        "conversations", sa.Column("graded_revision", sa.Integer(), server_default="0", nullable=False)
    )
    op.add_column(
        "conversations", sa.Column("judged_revision", sa.Integer(), server_default="0", nullable=False)
    )
    # Nobody has agreed to pay for judging what is already stored.
    _add_filled("conversations", "is_history", sa.Boolean(), "true")
    _add_filled("conversations", "tools", sa.ARRAY(sa.Text()), "{}")
    op.execute("""
        UPDATE conversations SET tools = ARRAY(
            SELECT DISTINCT call ->> 'name' COLLATE "C"
            FROM json_array_elements(turns::json) AS turn, json_array_elements(turn -> 'tool_calls') AS call ORDER BY 1
        ) WHERE strpos(turns, '"tool_calls"') > 0
    """)
    op.create_index(
        "conversations_ungraded_idx",
        "conversations",
        ["agent_uid", "told_ended", "last_at"],
        unique=False,
        postgresql_where=sa.text("revision > graded_revision AND NOT text_dropped"),
    )
    op.create_index(
        "conversations_unjudged_idx",
        "conversations",
        ["agent_uid", "is_history", "told_ended", "last_at"],
        unique=False,
        postgresql_where=sa.text("revision > judged_revision AND NOT text_dropped"),
    )
    _add_filled("graders", "version", sa.Integer(), "1")
    op.execute("""
        UPDATE graders SET version = numbered.version FROM (
            SELECT uid, row_number() OVER (PARTITION BY agent_uid, name ORDER BY seq) AS version FROM graders
        ) AS numbered WHERE graders.uid = numbered.uid
    """)
    op.execute("""
        INSERT INTO categories (uid, created_at, workspace_uid, agent_uid, name, retired_at, critical)
        SELECT 'cat' || substr(uid, 4), created_at, workspace_uid, agent_uid, name, retired_at, critical
        FROM graders ORDER BY seq
    """)
    op.add_column("graders", sa.Column("point", sa.JSON(none_as_null=True), nullable=True))
    op.drop_index("graders_agent_uid_name_idx", table_name="graders", postgresql_where="(retired_at IS NULL)")
    op.create_index(
        "graders_current_idx",
        "graders",
        ["agent_uid", "name", sa.literal_column("(published_at IS NULL)")],
        unique=True,
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.drop_column("graders", "critical")
    _add_filled("tests", "in_file", sa.Boolean(), "false")
    op.execute("UPDATE tests SET in_file = true WHERE origin = 'file'")
    op.add_column("tests", sa.Column("basis", sa.String(32), nullable=True))
    op.add_column("tests", sa.Column("conversation_uid", sa.Text(), nullable=True))
    op.add_column("tests", sa.Column("finding_uid", sa.Text(), nullable=True))
    _add_filled("tests", "set_aside", sa.Boolean(), "false")
    op.create_index("tests_conversation_uid_idx", "tests", ["conversation_uid"], unique=False)
    op.create_index("tests_finding_uid_idx", "tests", ["finding_uid"], unique=False)


def downgrade() -> None:
    op.drop_index("tests_finding_uid_idx", table_name="tests")
    op.drop_index("tests_conversation_uid_idx", table_name="tests")
    op.drop_column("tests", "set_aside")
    op.drop_column("tests", "finding_uid")
    op.drop_column("tests", "conversation_uid")
    op.drop_column("tests", "basis")
    op.drop_column("tests", "in_file")
    _add_filled("graders", "critical", sa.Boolean(), "false")
    op.execute("DELETE FROM graders WHERE published_at IS NULL")
    op.execute("""
        UPDATE graders SET critical = true
        WHERE (agent_uid, name) IN (SELECT agent_uid, name FROM categories WHERE critical AND retired_at IS NULL)
    """)
    op.drop_index("graders_current_idx", table_name="graders", postgresql_where=sa.text("retired_at IS NULL"))
    op.create_index(
        "graders_agent_uid_name_idx",
        "graders",
        ["agent_uid", "name"],
        unique=True,
        postgresql_where="(retired_at IS NULL)",
    )
    op.drop_column("graders", "point")
    op.drop_column("graders", "version")
    op.drop_index(
        "conversations_unjudged_idx",
        table_name="conversations",
        postgresql_where=sa.text("revision > judged_revision AND NOT text_dropped"),
    )
    op.drop_index(
        "conversations_ungraded_idx",
        table_name="conversations",
        postgresql_where=sa.text("revision > graded_revision AND NOT text_dropped"),
    )
    op.drop_column("conversations", "tools")
    op.drop_column("conversations", "is_history")
    op.drop_column("conversations", "judged_revision")
    op.drop_column("conversations", "graded_revision")
    op.drop_column("agents", "judged_read_only")
    op.drop_column("agents", "declared_read_only")
    op.drop_index("issues_replay_uid_idx", table_name="issues")
    op.drop_index("issues_finding_uid_seq_idx", table_name="issues")
    op.drop_index("issues_conversation_uid_idx", table_name="issues")
    op.drop_table("issues")
    op.drop_table("test_builds")
    op.drop_table("stress_tests")
    op.drop_index("rulings_agent_uid_digest_holds_idx", table_name="rulings")
    op.drop_table("rulings")
    op.drop_index("labels_agent_uid_category_idx", table_name="labels")
    op.drop_table("labels")
    op.drop_index("judgments_agent_uid_judged_at_idx", table_name="judgments")
    op.drop_index(
        "judgments_agent_uid_idx", table_name="judgments", postgresql_where=sa.text("no_verdict IS NOT NULL")
    )
    op.drop_table("judgments")
    op.drop_index(
        "grading_items_grading_uid_position_idx",
        table_name="grading_items",
        postgresql_where=sa.text("parts IS NULL"),
    )
    op.drop_index("grading_items_conversation_uid_idx", table_name="grading_items")
    op.drop_table("grading_items")
    op.drop_index(
        "signals_agent_uid_name_idx", table_name="signals", postgresql_where=sa.text("retired_at IS NULL")
    )
    op.drop_table("signals")
    op.drop_table("judgings")
    op.drop_index("gradings_agent_uid_seq_idx", table_name="gradings")
    op.drop_table("gradings")
    op.drop_index("findings_head_uid_idx", table_name="findings")
    op.drop_table("findings")
    op.drop_index(
        "categories_agent_uid_name_idx",
        table_name="categories",
        postgresql_where=sa.text("retired_at IS NULL"),
    )
    op.drop_table("categories")
    op.drop_index("candidate_checks_agent_uid_seq_idx", table_name="candidate_checks")
    op.drop_index(
        "candidate_checks_agent_uid_idx",
        table_name="candidate_checks",
        postgresql_where=sa.text("ended_at IS NULL"),
    )
    op.drop_table("candidate_checks")
