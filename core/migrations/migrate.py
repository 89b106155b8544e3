"""Bringing a database up to date."""

from importlib import import_module
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, MetaData

from ..kit.database import Base, Database, Session, lock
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


def revisions() -> list[str]:
    """Oldest first."""
    return [script.revision for script in ScriptDirectory(FOLDER).walk_revisions()][::-1]


async def stored_revision(session: Session) -> str | None:
    connection = await session.connection()
    return await connection.run_sync(lambda each: MigrationContext.configure(each).get_current_revision())


async def migrate(database: Database) -> str | None:
    """One transaction under a lock, so that servers starting together take turns and a failure leaves no trace.

    It returns the revision that the database was at.
    """
    async with database.transaction() as session:
        await lock(session, "migrations")
        if (stored := await stored_revision(session)) not in [None, *revisions()]:
            raise Refusal(
                RefusalCode.CONFLICT,
                f"The database is at revision {stored}, which this release of Duet does not know.",
                "It was written by a later release. Run that one.",
            )
        connection = await session.connection()
        await connection.run_sync(lambda each: command.upgrade(alembic_config(each), "head"))
        return stored
