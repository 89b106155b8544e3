"""What a release stored opens, whole, in this one: its queries get the answers that they got then."""

import asyncio

import pytest
from upgrades.recordings import RELEASES, asking, load_answers, restore, stored_rows

from duet_machines.core.migrations.migrate import all_tables
from support.stored import migrate_at


def differences(then, now, path=""):
    if isinstance(then, dict) and isinstance(now, dict):
        for name in then:
            yield from differences(then[name], now.get(name), f"{path}.{name}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for number, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}[{number}]")
    elif then != now:
        yield f"{path} was {then!r:.200} and is {now!r:.200}"


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_released_database_gives_the_answers_that_it_gave(stores, provider_host, release):
    recording, url = load_answers(release), asyncio.run(stores.new_database())
    restore(release, url)
    before = stored_rows(url)
    asyncio.run(migrate_at(url))
    after = stored_rows(url)
    assert [table for table in before if after.get(table, 0) < before[table]] == []
    with asking(recording, url, f"{stores.redis_url}?db=3", provider_host) as post:
        assert [line for query, then in recording["answers"] for line in differences(then, post(query))] == []


def test_the_newest_recording_has_rows_in_every_table(stores):
    restore(RELEASES[-1], url := asyncio.run(stores.new_database()))
    rows = stored_rows(url)
    # A departure is kept only until savings have taken account of it.
    empty = [table for table in all_tables().tables if not rows.get(table) and table != "departures"]
    assert empty == [], "run `make record-release`"
