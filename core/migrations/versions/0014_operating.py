"""The redaction key, which lets the secret key be rotated, and the request that asked for a job."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "redaction_key",
        sa.Column("sealed_key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("sealed_key", name="redaction_key_pkey"),
    )
    op.add_column("outbox", sa.Column("request_id", sa.Text(), nullable=True))


def downgrade() -> None:
    op.drop_column("outbox", "request_id")
    op.drop_table("redaction_key")
