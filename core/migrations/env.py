"""Alembic runs this file. The connection and its transaction are the caller's."""

from typing import Any, Literal

from alembic import context
from sqlalchemy import Enum

from duet_machines.core.kit.database import StorableText
from duet_machines.core.migrations.migrate import all_tables


def render_item(kind: str, item: Any, _: Any) -> str | Literal[False]:
    """Migrations name plain column types, so that they keep working when our own classes change."""
    if kind == "type" and isinstance(item, StorableText):
        return "sa.Text()"
    if kind == "type" and isinstance(item, Enum):
        return f"sa.String({item.length})"
    return False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=all_tables(),
    render_item=render_item,
)
with context.begin_transaction():
    context.run_migrations()
