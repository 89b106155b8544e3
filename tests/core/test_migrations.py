import asyncio
from collections import Counter
from functools import partial

import pytest
from alembic import command
from sqlalchemy import inspect, text

from duet_machines.core.agents.tables import Configuration
from duet_machines.core.checks.tables import Check
from duet_machines.core.kit.database import Database
from duet_machines.core.kit.refusals import Refusal
from duet_machines.core.migrations.migrate import alembic_config, migrate, revisions
from duet_machines.core.plans.plans import invoice_prices_of, plan_in_force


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
    found_at = await asyncio.gather(*(migrate(database) for _ in range(3)))
    assert Counter(found_at) == {None: 1, revisions()[-1]: 2}


async def test_a_database_from_a_later_release_is_left_alone(database):
    await migrate(database)
    await on_connection(
        database, lambda c: c.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    )
    with pytest.raises(Refusal, match="later release"):
        await migrate(database)


RELEASED_ROWS = """
INSERT INTO workspaces (uid, created_at, name) VALUES ('w', now(), 'Team');
INSERT INTO agents (uid, created_at, workspace_uid, name, kind) VALUES ('a', now(), 'w', 'Desk', 'external');
INSERT INTO graders (uid, created_at, workspace_uid, agent_uid, name, retired_at, critical, expectations, published_at)
VALUES ('grd_1', now(), 'w', 'a', 'Tone', now(), false, '[{"says": "a"}]', now()),
       ('grd_2', now(), 'w', 'a', 'Tone', NULL, true, '[{"says": "b"}]', now());
INSERT INTO tests (uid, created_at, workspace_uid, agent_uid, name, origin, definition)
VALUES ('t1', now(), 'w', 'a', 'One', 'file', '{}'), ('t2', now(), 'w', 'a', 'Two', 'api', '{}');
INSERT INTO conversations (uid, created_at, workspace_uid, agent_uid, id, started_at, last_at, told_ended, revision,
    text_dropped, turn_count, sources, models, steps, outcomes, facts, turns)
VALUES ('c', now(), 'w', 'a', 'c', now(), now(), true, 1, false, 2, '{}', '{}', '{}', '{}', '{}',
    '[{"role":"user"},{"role":"assistant",
      "tool_calls":[{"id":"1","name":"b"},{"id":"2","name":"a"},{"id":"3","name":"b"}]}]')
"""


async def test_what_was_stored_before_there_was_a_judge_opens_whole_and_starts_no_bill(database):
    def rows(connection, query):
        return [tuple(row) for row in connection.execute(text(query))]

    await on_connection(database, lambda connection: command.upgrade(alembic_config(connection), "0003"))
    await on_connection(database, lambda c: [c.exec_driver_sql(each) for each in RELEASED_ROWS.split(";")])
    await migrate(database)
    for query, expected in {
        "SELECT name, critical, retired_at IS NULL FROM categories ORDER BY seq": [
            ("Tone", False, False),
            ("Tone", True, True),
        ],
        "SELECT uid, version FROM graders ORDER BY seq": [("grd_1", 1), ("grd_2", 2)],
        "SELECT name, in_file FROM tests ORDER BY seq": [("One", True), ("Two", False)],
        "SELECT tools, is_history FROM conversations": [(["a", "b"], True)],
    }.items():
        assert await on_connection(database, partial(rows, query=query)) == expected


ORDINARY_CHECK = """
INSERT INTO workspaces (uid, created_at, name) VALUES ('w', now(), 'Team');
INSERT INTO agents (uid, created_at, workspace_uid, name, kind) VALUES ('a', now(), 'w', 'Desk', 'hosted');
INSERT INTO configurations (uid, created_at, workspace_uid, agent_uid, number, digest, definition)
VALUES ('c', now(), 'w', 'a', 1, 'd', '{}');
INSERT INTO runs (uid, created_at, workspace_uid, agent_uid, started_by, kind, status, epoch)
VALUES ('k', now(), 'w', 'a', 'owner@example.com', 'check', 'finished', 1);
INSERT INTO checks (uid, verdict, left_out_test_uids) VALUES ('k', 'pass', '{}')
"""


async def test_earlier_checks_stay_ordinary_and_earlier_configurations_stay_listed(database):
    await on_connection(database, lambda connection: command.upgrade(alembic_config(connection), "0006"))
    await on_connection(database, lambda c: [c.exec_driver_sql(each) for each in ORDINARY_CHECK.split(";")])
    await migrate(database)
    async with database.transaction() as session:
        check = await session.get_one(Check, "k")
        assert (check.verdict, check.evidence, check.terms) == ("pass", None, None)
        assert not (await session.get_one(Configuration, "c")).is_draft


PLAN_OF_ALLOWANCES = """
INSERT INTO workspaces (uid, created_at, name) VALUES ('w', now(), 'Team');
INSERT INTO plans (uid, created_at, workspace_uid, simulated_limit, judged_limit) VALUES ('p', now(), 'w', 5, NULL)
"""


async def test_an_earlier_plan_keeps_its_allowances_and_bills_nothing(database):
    await on_connection(database, lambda connection: command.upgrade(alembic_config(connection), "0006"))
    await on_connection(
        database, lambda c: [c.exec_driver_sql(each) for each in PLAN_OF_ALLOWANCES.split(";")]
    )
    await migrate(database)
    async with database.transaction() as session:
        plan = await plan_in_force(session, "w")
    assert plan.limits == {"simulated": 5, "judged": None}
    assert (plan.percentage, plan.monthly_minimum, invoice_prices_of(plan)) == (None, 0, {})
