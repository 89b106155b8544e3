"""Bringing a database up to date."""

from importlib import import_module
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData

from ..kit.database import Base, Database, lock
from ..kit.refusals import Refusal, RefusalCode

FOLDER = Path(__file__).parent


def all_tables() -> MetaData:
    """Import every feature's tables, so that foreign keys between features resolve."""
    import_module("..kit.outbox", __package__)
    for path in FOLDER.parent.glob("*/tables.py"):
        import_module(f"..{path.parent.name}.tables", __package__)
    return Base.metadata


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    config.set_main_option("file_template", "%%(rev)s_%%(slug)s")
    return config


async def migrate(database: Database) -> None:
    """One transaction under a lock, so that servers starting together take turns and a failure leaves no trace."""
    async with database.transaction() as session:
        await lock(session, "migrations")
        await (await session.connection()).run_sync(_upgrade)


def _upgrade(connection: Connection) -> None:
    config = alembic_config(connection)
    stored = MigrationContext.configure(connection).get_current_revision()
    if stored and stored not in {
        script.revision for script in ScriptDirectory.from_config(config).walk_revisions()
    }:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The database is at revision {stored}, which this release of Duet does not know.",
            "It was written by a later release. Run that one.",
        )
    command.upgrade(config, "head")
