"""Decisive checks and shortlists."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("checks", sa.Column("evidence", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("checks", sa.Column("continues_uid", sa.Text(), nullable=True))
    op.add_column("checks", sa.Column("shortlist_uid", sa.Text(), nullable=True))
    op.create_index("checks_continues_uid_idx", "checks", ["continues_uid"], unique=False)
    op.create_index("checks_shortlist_uid_idx", "checks", ["shortlist_uid"], unique=False)


def downgrade() -> None:
    op.drop_index("checks_continues_uid_idx", table_name="checks")
    op.drop_index("checks_shortlist_uid_idx", table_name="checks")
    op.drop_column("checks", "shortlist_uid")
    op.drop_column("checks", "continues_uid")
    op.drop_column("checks", "evidence")
