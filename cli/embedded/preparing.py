"""Reaching the stores from a command, and making them ready for a server."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager

import asyncpg
from redis import RedisError
from sqlalchemy.exc import DBAPIError

from ...core.kit.database import Database
from ...core.kit.refusals import Refusal
from ...core.kit.runtime import Runtime
from ...core.kit.settings import Settings
from ...core.migrations.migrate import all_tables, migrate
from ...core.workflows.first_start import OperatorAccess, prepare_operator, prepare_server
from ..duetmachines import Failure

UNUSABLE = (OSError, ValueError, RedisError, asyncpg.PostgresError, asyncpg.InterfaceError)


@asynccontextmanager
async def connected(settings: Settings, *, needs_redis: bool = True) -> AsyncIterator[Runtime]:
    """The stores have answered, and a refusal is turned into the command's error."""
    all_tables()
    with blaming("DUET_REDIS_URL"):
        runtime = Runtime(settings)
    async with aclosing(runtime):
        if needs_redis:
            with blaming("DUET_REDIS_URL"):
                await runtime.redis.ping()
        with blaming("DUET_DATABASE_URL"):
            await (await runtime.database.connect()).close()
        try:
            yield runtime
        except Refusal as refusal:
            raise Failure(refusal.code, refusal.message, refusal.remedy) from None
        except DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) != asyncpg.InsufficientPrivilegeError.sqlstate:
                raise
            raise Failure(
                "NOT_STARTED",
                "The user in DUET_DATABASE_URL may not create or change Duet's tables.",
                "Make it the database's owner: ALTER DATABASE … OWNER TO ….",
            ) from None


async def bring_up_to_date(runtime: Runtime) -> str | None:
    # Migrating a large table, and so waiting for another copy to do it, may take longer than any query should.
    patient = Database(runtime.database.url, statement_seconds=None)
    try:
        return await migrate(patient)
    finally:
        await patient.close()


async def prepare(settings: Settings) -> str | None:
    """It returns the revision that the database was at."""
    async with connected(settings) as runtime:
        before = await bring_up_to_date(runtime)
        async with runtime.database.transaction() as session:
            await prepare_server(session, runtime.sealer, runtime.clock())
    return before


async def operator_access(settings: Settings, held_key: str | None) -> OperatorAccess:
    async with connected(settings) as runtime, runtime.database.transaction() as session:
        return await prepare_operator(session, held_key, runtime.clock())


@contextmanager
def blaming(variable: str) -> Iterator[None]:
    try:
        yield
    except UNUSABLE as error:
        raise Failure(
            "NOT_STARTED",
            f"The server at {variable} cannot be used: {str(error) or 'it did not answer'}",
            "Start that server, or correct the URL. Where it is unset, `up` runs one of its own.",
        ) from None
