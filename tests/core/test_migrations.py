import asyncio

import pytest
from alembic import command
from sqlalchemy import inspect, text

from duet_machines.core.kit.database import Database
from duet_machines.core.kit.refusals import Refusal
from duet_machines.core.migrations.migrate import alembic_config, migrate


@pytest.fixture
async def database(stores):
    made = Database(await stores.new_database())
    yield made
    await made.close()


async def on_connection(database, function):
    async with database.engine.begin() as connection:
        return await connection.run_sync(function)


async def test_the_migrations_make_the_tables_that_the_code_declares(database):
    await migrate(database)
    await on_connection(database, lambda connection: command.check(alembic_config(connection)))


async def test_the_migrations_run_both_ways(database):
    await migrate(database)
    await on_connection(database, lambda connection: command.downgrade(alembic_config(connection), "base"))
    assert await on_connection(database, lambda c: inspect(c).get_table_names()) == ["alembic_version"]
    await migrate(database)
    assert "replays" in await on_connection(database, lambda c: inspect(c).get_table_names())


async def test_servers_that_start_together_take_turns(database):
    assert await asyncio.gather(*(migrate(database) for _ in range(3)), return_exceptions=True) == [None] * 3


async def test_a_database_from_a_later_release_is_left_alone(database):
    await migrate(database)
    await on_connection(
        database, lambda c: c.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    )
    with pytest.raises(Refusal, match="later release"):
        await migrate(database)
