import json
from contextlib import aclosing
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from uuid import uuid4

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from duet_machines.core.conversations.link import HttpLink
from duet_machines.core.kit.runtime import Runtime
from duet_machines.plugins import Rejected, SyncFailed
from duet_machines.plugins.manager import load_importers
from support.langsmith import (
    DAY,
    HOUR,
    KEY,
    MINUTE,
    PROJECT,
    WORKSPACE,
    FakeLangSmith,
)
from support.traffic import ago, conversations_of, script, tokens

both_versions = pytest.mark.parametrize("version", ["v1", "v2"])


@dataclass
class HurriedLink(HttpLink):
    """The fake is told of the time between requests, so that tests need not spend it."""

    fake: Any = None

    async def request(self, *arguments, spacing=0, **options):
        self.fake.waited = (self.fake.waited or 0) + spacing
        return await super().request(*arguments, **options)


class Connection:
    def __init__(self, link):
        self.link, self.cursor, self.items = link, {}, []
        [self._connector] = (each for each in load_importers().connectors if each.name == "langsmith")

    async def check(self):
        await self._connector.check(self.link)

    async def sync(self, killed_after=None):
        stored = 0
        async with aclosing(self._connector.sync(self.link, self.cursor)) as batches:
            async for batch in batches:
                self.items += batch.items
                self.cursor = json.loads(json.dumps(batch.cursor))
                if (stored := stored + 1) == killed_after:
                    break
        return stored

    @property
    def conversations(self):
        return {record.id: record for record in conversations_of(self.items)}

    @property
    def tokens(self):
        return tokens(*self.conversations.values())


@pytest.fixture
def fake():
    return FakeLangSmith()


@pytest.fixture
async def connect(fake, settings):
    async with RawTestServer(fake.handle, host="127.0.0.1") as server:
        address = f"127.0.0.1:{server.port}"
        runtime = Runtime(settings.model_copy(update={"allow_hosts": {address}}), lambda: fake.now)

        def make(version="", *, back=30 * DAY, key=KEY, attempts=1, **given):
            given = {"project": "support"} | ({"query_version": version} if version else {}) | given
            link = HurriedLink(runtime, f"http://{address}", key, given, fake.now - back, attempts, fake=fake)
            return Connection(link)

        yield make
        await runtime.aclose()


@pytest.mark.parametrize("project", ["support", PROJECT], ids=["name", "id"])
@pytest.mark.parametrize("prefix", ["/api/v1", ""])
async def test_a_project_is_found_by_name_or_id(fake, connect, project, prefix):
    fake.workspace, fake.prefixes = WORKSPACE, [prefix]
    await connect("v1", project=project, workspace=WORKSPACE).check()


@pytest.mark.parametrize(
    ("given", "server", "cause"),
    [
        ({"key": "wrong"}, {}, "refused the API key.*region"),
        ({}, {"workspace": WORKSPACE}, "HTTP 403.*`workspace`"),
        ({"workspace": "Acme"}, {}, "must be the workspace's id"),
        ({"project": "sales"}, {}, "no project 'sales'"),
        ({"project": str(uuid4())}, {}, "no project"),
        ({"version": "v3"}, {}, "must be v1 or v2"),
        ({"version": "v2"}, {"versions": {"v1"}}, "leave query_version out"),
        ({}, {"prefixes": []}, "not at this URL"),
        ({}, {"interfere": lambda *_: web.json_response({"hello": 1})}, "not in the form of LangSmith's API"),
    ],
)
async def test_a_failed_check_names_its_cause(fake, connect, given, server, cause):
    vars(fake).update(server)
    with pytest.raises(SyncFailed, match=cause):
        await connect(**given).check()


@both_versions
async def test_a_backfill_reads_all_since_the_start_within_the_limits(fake, connect, version):
    for days in (0, 2, 8, 410, 449, 451):
        fake.trace(f"old{days}", days * DAY)
    for number in range(250):
        fake.trace(f"busy{number}", 3 * DAY)
    connection = connect(version, back=450 * DAY)
    await connection.sync()
    conversations = connection.conversations
    assert (len(conversations), connection.tokens) == (255, (25_500, 0, 2_550))
    assert "old451" not in conversations
    assert script(conversations["old449"]) == [("user", "Hi"), ("assistant", "Hello")]


async def test_v1_misses_no_run_that_lasts_over_the_edge_of_a_window(fake, connect):
    fake.end_time_bounds = "end_time"
    for hours in range(48, 240, 2):
        fake.finish(fake.trace(f"t{hours}", hours * HOUR), fake.now - (hours - 3) * HOUR)
    connection = connect("v1")
    await connection.sync()
    assert len(connection.conversations) == 96


async def test_the_id_field_names_the_conversation(fake, connect):
    fake.trace("a", HOUR)
    connection = connect(id_field="ticket")
    await connection.sync()
    assert list(connection.conversations) == ["ticket-a"]


async def test_the_query_version_follows_the_server(fake, connect):
    fake.versions, connection = {"v1"}, connect()
    fake.trace("a", HOUR)
    await connection.check()
    await connection.sync()
    fake.requests.clear()
    await connection.sync()
    assert not any("v2" in path for path, _ in fake.requests)
    fake.versions = {"v2"}
    fake.trace("b", MINUTE)
    await connection.sync()
    assert set(connection.conversations) == {"a", "b"}


@both_versions
async def test_a_quiet_project_costs_about_three_requests_a_sync(fake, connect, version):
    fake.trace("a", 2 * DAY)
    connection = connect(version)
    await connection.sync()
    fake.requests.clear()
    connection.items.clear()
    for _ in range(12):
        fake.now += 5 * MINUTE
        await connection.sync()
    assert (len(fake.requests), connection.items) == (12 * 3 + 4, [])


@both_versions
@pytest.mark.parametrize(("late", "wait"), [(9 * MINUTE, MINUTE), (50 * MINUTE, HOUR), (23 * HOUR, 2 * HOUR)])
async def test_a_run_that_arrives_late_is_picked_up(fake, connect, version, late, wait):
    connection = connect(version)
    await connection.sync()
    fake.trace("late", late)
    fake.now += wait
    await connection.sync()
    assert connection.tokens == (100, 0, 10)


@both_versions
async def test_a_pending_run_is_followed_until_it_ends_or_for_a_week(fake, connect, version):
    slow = fake.trace("slow", 3 * DAY, finished=False)
    fake.trace("crashed", 3 * DAY, finished=False)
    connection = connect(version)
    await connection.sync()
    assert [call.usage for call in connection.conversations["slow"].calls] == [None]
    fake.now += DAY
    fake.finish(slow, fake.now)
    await connection.sync()
    assert (connection.tokens, len(connection.cursor["pending"])) == ((100, 0, 10), 2)
    fake.now += 4 * DAY
    await connection.sync()
    assert connection.cursor["pending"] == {}


@both_versions
async def test_feedback_given_days_later_is_picked_up(fake, connect, version):
    roots = [fake.trace(f"t{number}", 20 * DAY) for number in range(430)]
    fake.score(roots[0], "resolved", 0)
    connection = connect(version, back=420 * DAY)
    await connection.sync()
    assert connection.conversations["t0"].metadata["feedback.resolved"] == 0
    fake.now += 3 * DAY
    for root in roots:
        fake.score(root, "resolved", 1)
    await connection.sync()
    scores = {name: record.metadata["feedback.resolved"] for name, record in connection.conversations.items()}
    assert scores == {f"t{number}": 1 for number in range(430)} | {"t0": 0.5}
    assert connection.tokens == (43_000, 0, 4_300)


@both_versions
@pytest.mark.parametrize("expired", [False, True])
async def test_a_sync_killed_after_any_batch_loses_nothing(fake, connect, version, expired):
    fake.most_runs = 3
    old, slow = fake.trace("old", 5 * DAY), fake.trace("slow", 2 * DAY, finished=False)
    first = connect(version, back=6 * DAY)
    await first.sync()
    fake.finish(slow, fake.now)
    fake.trace("late", 20 * HOUR)
    fake.now += 7 * DAY
    for number in range(7):
        fake.trace(f"new{number}", number * DAY)
    fake.score(old, "resolved", 1)

    def resumed():
        connection = Connection(first.link)
        connection.cursor, connection.items = first.cursor, [*first.items]
        return connection

    whole = resumed()
    batches = await whole.sync()
    assert (whole.tokens, whole.conversations["old"].metadata["feedback.resolved"]) == ((1000, 0, 100), 1)
    for killed_after in range(1, batches + 1):
        connection = resumed()
        await connection.sync(killed_after)
        if expired:
            fake.cursors.clear()
        await connection.sync()
        assert connection.conversations == whole.conversations


async def test_a_backfill_ends_although_its_cursors_keep_expiring(fake, connect):
    fake.most_runs = 4
    for number in range(12):
        fake.trace(f"t{number}", 2 * DAY + number * 3 * HOUR)
    connection = connect(back=4 * DAY)
    for _ in range(30):
        await connection.sync(killed_after=2)
        fake.cursors.clear()
    assert connection.tokens == (1200, 0, 120)


@both_versions
@pytest.mark.parametrize("cursor", [lambda: "same", lambda: str(uuid4())])
async def test_a_page_that_repeats_for_ever_fails_the_sync(fake, connect, version, cursor):
    fake.trace("a", 29 * DAY)
    runs = [{"id": "stuck", "run_type": "chain"}]

    def stuck(path, _):
        page = {"runs": runs, "items": runs, "cursors": {"next": cursor()}, "next_cursor": cursor()}
        return web.json_response(page) if path.endswith("/query") else None

    fake.interfere, connection = stuck, connect(version)
    for _ in range(2):
        with pytest.raises(SyncFailed, match="same page of runs"):
            await connection.sync()
    fake.interfere = None
    await connection.sync()
    assert list(connection.conversations) == ["a"]


async def test_feedback_that_repeats_for_ever_fails_the_sync(fake, connect):
    fake.interfere = lambda path, _: web.json_response([{}] * 100) if path.endswith("/feedback") else None
    with pytest.raises(SyncFailed, match="same page of feedback"):
        await connect().sync()


@both_versions
async def test_an_answer_that_is_no_page_does_not_move_the_cursor(fake, connect, version):
    fake.interfere = lambda path, _: web.json_response({"detail": "?"}) if path.endswith("/query") else None
    connection = connect(version)
    with pytest.raises(SyncFailed, match="not in the form"):
        await connection.sync()
    assert connection.cursor == {}


@both_versions
async def test_pages_shrink_to_fit_and_a_huge_run_keeps_its_tokens(fake, connect, version):
    fake.most_bytes = 10_000
    for number in range(40):
        fake.trace(f"t{number}", 2 * DAY + number * MINUTE, said="x" * (20_000 if number == 3 else 500))
    connection = connect(version)
    await connection.sync()
    [rejected] = (item for item in connection.items if isinstance(item, Rejected))
    assert "too large to fetch" in rejected.cause
    connection.items.remove(rejected)
    assert connection.tokens == (4000, 0, 400)
    assert [name for name, record in connection.conversations.items() if not record.turns] == ["t3"]


async def test_a_rate_limit_is_waited_out(fake, connect):
    fake.trace("a", HOUR)
    refusals = [web.Response(status=429, headers={"Retry-After": "0"})]
    fake.interfere = lambda path, _: refusals.pop() if refusals and path.endswith("/query") else None
    connection = connect(attempts=2)
    await connection.sync()
    assert (refusals, connection.tokens) == ([], (100, 0, 10))


async def test_a_project_made_again_under_its_name_is_read_from_the_start(fake, connect):
    connection = connect()
    await connection.sync()
    fake.project = str(uuid4())
    fake.trace("a", 10 * DAY)
    await connection.sync()
    assert list(connection.conversations) == ["a"]


def test_a_connected_project_is_priced_and_its_feedback_becomes_an_outcome(fake, provider, traffic):
    provider.routes = lambda request: fake.handle(request, request.path.partition("/v1")[2])
    rated = fake.trace("rated", 9 * DAY)
    fake.trace("unrated", 2 * DAY)
    traffic.declare("resolved", field="feedback.thumbs", atLeast=1)

    def stored():
        return {
            each["id"]: (each["turnCount"], Decimal(each["cost"]), [o["happened"] for o in each["outcomes"]])
            for each in traffic.conversations()
        }

    # 100 tokens at $0.15 a million, and 10 at $0.60.
    cost = Decimal("0.000021")
    connection = traffic.connect("langsmith", provider.url, KEY, ago(days=10), project="support")
    assert connection["lastError"] is None
    assert stored() == {"rated": (2, cost, []), "unrated": (2, cost, [])}

    fake.score(rated, "thumbs", 1)
    assert traffic.sync(connection)["lastError"] is None
    assert stored() == {"rated": (2, cost, [True]), "unrated": (2, cost, [])}
