"""Fix proofs, their patches, and the draft configurations that those are replayed on."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "fix_proofs",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("finding_uid", sa.Text(), nullable=True),
        sa.Column("check_uid", sa.Text(), nullable=True),
        sa.Column("judge_model_uid", sa.Text(), nullable=False),
        sa.Column("targeted_test_uids", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("other_test_uids", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("issue_uids", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("conversation_uids", postgresql.ARRAY(sa.Text()), nullable=False),
        sa.Column("verdict", sa.String(32), nullable=True),
        sa.Column("fresh_check_uid", sa.Text(), nullable=True),
        sa.Column("fresh_check_refusal", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["judge_model_uid"], ["models.uid"], name="fix_proofs_judge_model_uid_fkey"),
        sa.ForeignKeyConstraint(["uid"], ["runs.uid"], name="fix_proofs_uid_fkey", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("uid", name="fix_proofs_pkey"),
    )
    op.create_table(
        "patches",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("workspace_uid", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("proof_uid", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("advice", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["proof_uid"], ["fix_proofs.uid"], name="patches_proof_uid_fkey", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["workspace_uid"], ["workspaces.uid"], name="patches_workspace_uid_fkey"),
        sa.PrimaryKeyConstraint("uid", name="patches_pkey"),
        sa.UniqueConstraint("proof_uid", "number", name="patches_proof_uid_number_key"),
    )
    op.add_column(
        "configurations", sa.Column("is_draft", sa.Boolean(), server_default="false", nullable=False)
    )


def downgrade() -> None:
    op.drop_column("configurations", "is_draft")
    op.drop_table("patches")
    op.drop_table("fix_proofs")
