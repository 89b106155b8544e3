"""Passwords, and the members and sessions that go with each."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

HOLDERS = ("members", "credentials")


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("uid", name="accounts_pkey"),
    )
    for table in HOLDERS:
        op.add_column(table, sa.Column("account_uid", sa.Text(), nullable=True))
        op.create_foreign_key(f"{table}_account_uid_fkey", table, "accounts", ["account_uid"], ["uid"])
        op.create_index(f"{table}_account_uid_idx", table, ["account_uid"])


def downgrade() -> None:
    for table in HOLDERS:
        op.drop_column(table, "account_uid")
    op.drop_table("accounts")
