import itertools
import json
import operator
import re
import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from aiohttp import web

from duet_machines.core.conversations.link import HttpLink
from duet_machines.core.kit.runtime import Runtime
from duet_machines.plugins import SyncFailed
from duet_machines.plugins.braintrust.connector import Braintrust
from support.traffic import conversations_of, tokens

KEY = "bt-test-key"
PROJECT = "0b1c2d3e-0000-4000-8000-00000000000a"
CONNECTOR = Braintrust(page_size=4, spacing=0)
QUERY = re.compile(
    r"SELECT (?P<columns>.+) FROM project_logs\('(?P<project>[^']+)', shape => 'spans'\) "
    r"WHERE (?P<where>.+) ORDER BY (?P<order>_xact_id|_pagination_key) (?P<way>ASC|DESC) LIMIT (?P<limit>\d+)"
)
COMPARISONS = {">": operator.gt, ">=": operator.ge, "<=": operator.le}


class FakeBraintrust:
    """It answers only the SQL that it understands, and numbers writes as the recordings do."""

    def __init__(self):
        self.now = datetime.now(UTC)
        self.projects = [{"id": PROJECT, "name": "shop"}]
        self.rows = {}
        self.requests = []
        self.interfere = lambda query: None
        self._counter = itertools.count(1)

    def transaction(self):
        return str(0x0DE1 << 48 | int(self.now.timestamp()) << 16 | next(self._counter))

    def write(self, span_id, transaction=None, **fields):
        transaction = transaction or self.transaction()
        new = {"id": span_id, "span_id": span_id, "_pagination_key": f"p{transaction}"}
        self.rows[span_id] = self.rows.get(span_id, new) | fields | {"_xact_id": transaction}

    def log(self, trace, age=timedelta(hours=1), transaction=None, **metadata):
        shared = {"root_span_id": trace, "created": (self.now - age).strftime("%Y-%m-%dT%H:%M:%S.000Z")}
        self.write(f"{trace}-root", span_attributes={"type": "task"}, metadata=metadata, **shared)
        self.write(
            f"{trace}-llm",
            transaction,
            span_parents=[f"{trace}-root"],
            span_attributes={"type": "llm"},
            metadata={"model": "gpt-4o"},
            metrics={"prompt_tokens": 100, "completion_tokens": 10},
            input=[{"role": "user", "content": f"Where is {trace}?"}],
            output=[{"message": {"role": "assistant", "content": "Shipped."}}],
            **shared,
        )

    async def handle(self, request):
        self.requests.append(time.monotonic())
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return web.Response(status=401, text=f"Invalid key {request.headers.get('Authorization')}")
        if request.method == "GET" and request.path.endswith("/v1/project"):
            wanted = (request.query.get("ids"), request.query.get("project_name"))
            found = [each for each in self.projects if each["id"] == wanted[0] or each["name"] == wanted[1]]
            return web.json_response({"objects": found})
        if not (request.method == "POST" and request.path.endswith("/btql")):
            return web.Response(status=404)
        query = QUERY.fullmatch((await request.json())["query"])
        if not query or query["project"] != PROJECT or int(query["limit"]) > 1000:
            return web.Response(status=400, text="Bad query")
        answer = self.interfere(query)
        return web.json_response({"data": self.select(query)}) if answer is None else answer

    def select(self, query):
        rows = sorted(self.rows.values(), key=lambda row: row[query["order"]], reverse=query["way"] == "DESC")
        for condition in query["where"].split(" AND "):
            column, comparison, literal = condition.split(" ")
            read = {"created": datetime.fromisoformat, "_xact_id": int, "_pagination_key": str}[column]
            rows = [
                row for row in rows if COMPARISONS[comparison](read(row[column]), read(literal.strip("'")))
            ]
        rows = rows[: int(query["limit"])]
        columns = query["columns"].split(", ")
        return rows if columns == ["*"] else [{name: row.get(name) for name in columns} for row in rows]


@pytest.fixture
def service(provider):
    fake = FakeBraintrust()
    provider.routes = fake.handle
    return fake


@pytest.fixture
async def link(service, settings, provider, provider_host):
    runtime = Runtime(
        settings.model_copy(update={"allow_hosts": {provider_host.address}}), lambda: service.now
    )
    yield HttpLink(runtime, provider.url, KEY, {"project": "shop"}, service.now - timedelta(days=30))
    await runtime.aclose()


async def sync(link, cursor=None, batches=None, connector=CONNECTOR):
    """The items and the cursor as they would be stored, had it been killed after so many batches."""
    items, cursor, stored = [], cursor or {}, 0
    async for batch in connector.sync(link, cursor):
        items += batch.items
        cursor, stored = json.loads(json.dumps(batch.cursor)), stored + 1
        if stored == batches:
            break
    return items, cursor


def ids(items):
    return sorted(conversation.id for conversation in conversations_of(items))


@pytest.mark.parametrize("project", ["shop", PROJECT])
async def test_a_project_is_found_by_name_or_id(link, project):
    link.settings = {"project": project}
    await CONNECTOR.check(link)


async def test_the_check_names_what_is_wrong(link, service):
    async def cause():
        with pytest.raises(SyncFailed) as raised:
            await CONNECTOR.check(link)
        return str(raised.value)

    service.interfere = lambda _: web.json_response({"hello": "world"})
    assert "Check the connection's URL" in await cause()
    service.projects *= 2
    assert "2 projects named 'shop'" in await cause()
    service.projects = []
    assert "no project 'shop'" in await cause()
    link.key = "stale-key"
    assert "refused the API key" in await cause()
    assert "stale-key" not in await cause()


async def test_the_backfill_goes_back_as_far_as_asked_and_joins_traces(link, service):
    service.log("old", age=timedelta(days=31))
    for number in range(5):
        service.log(f"t{number}", chat=f"chat-{number % 2}")
    link.settings = {"project": "shop", "id_field": "chat"}
    items, _ = await sync(link)
    assert (ids(items), tokens(*conversations_of(items))) == (["chat-0", "chat-1"], (500, 0, 50))


async def test_a_quiet_project_costs_one_request(link, service):
    service.log("t1")
    service.now += timedelta(minutes=10)
    _, cursor = await sync(link)
    service.requests.clear()
    assert await sync(link, cursor) == ([], cursor)
    assert len(service.requests) == 1


async def test_a_score_given_days_later_is_picked_up_alone(link, service):
    service.log("t1")
    service.log("t2")
    service.now += timedelta(days=1)
    first, cursor = await sync(link)
    service.now += timedelta(days=5)
    service.write("t1-root", scores={"resolved": 1})
    later, _ = await sync(link, cursor)
    assert len(later) == 1
    assert {c.id: c.metadata for c in conversations_of(first + later)} == {
        "t1": {"scores.resolved": 1},
        "t2": {},
    }


async def test_a_row_that_changes_behind_the_page_is_not_missed(link, service):
    for number in range(4):
        service.log(f"t{number}")
    first, cursor = await sync(link, batches=1)
    service.write("t0-root", scores={"resolved": 1})
    service.now += timedelta(hours=1)
    service.write("t3-root", scores={"resolved": 0})
    rest, cursor = await sync(link, cursor)
    later, _ = await sync(link, cursor)
    scored = {
        c.id: c.metadata["scores.resolved"] for c in conversations_of(first + rest + later) if c.metadata
    }
    assert scored == {"t0": 1, "t3": 0}


async def test_a_write_that_shows_after_a_later_one_is_not_missed(link, service):
    slow = service.transaction()
    service.log("quick")
    _, cursor = await sync(link)
    service.now += timedelta(minutes=30)
    service.log("slow", transaction=slow)
    items, _ = await sync(link, cursor)
    assert "slow" in ids(items)


@pytest.mark.parametrize("batches", [1, 2, 3, 4])
async def test_a_killed_sync_resumes_where_it_was(link, service, batches):
    for number in range(5):
        service.log(f"t{number}")
    service.now += timedelta(hours=1)
    before, cursor = await sync(link, batches=batches)
    after, _ = await sync(link, cursor)
    assert sorted(item.id for item in before + after) == sorted(service.rows)


async def test_a_busy_project_does_not_prolong_a_pass(link, service):
    service.interfere = lambda _: service.log(f"t{len(service.rows)}")
    items, _ = await sync(link)
    assert ids(items) == ["t0"]


async def test_a_page_cut_short_is_not_the_last(link, service):
    service.log("t1")
    service.log("t2")
    service.interfere = lambda query: web.json_response({"data": service.select(query)[:1]})
    assert ids((await sync(link))[0]) == ["t1", "t2"]


async def test_a_repeated_page_ends_the_sync(link, service):
    service.log("t1")
    service.interfere = lambda _: web.json_response({"data": list(service.rows.values())})
    with pytest.raises(SyncFailed, match="does not follow"):
        await sync(link)


async def test_pages_shrink_and_a_row_too_large_keeps_its_figures(link, service):
    for trace in ("t1", "huge", "t3"):
        service.log(trace)

    def refuse(query):
        too_large = any(row.get("id") == "huge-llm" and "input" in row for row in service.select(query))
        return web.Response(status=413) if too_large else None

    service.interfere = refuse
    conversations = conversations_of((await sync(link))[0])
    assert {c.id: len(c.turns) for c in conversations} == {"t1": 2, "huge": 0, "t3": 2}
    assert tokens(*conversations) == (300, 0, 30)


async def test_queries_are_spaced_and_wait_when_throttled(link, service):
    service.log("t1")
    answers = [web.Response(status=429, text="Slow down", headers={"Retry-After": "1"})]
    service.interfere = lambda _: answers.pop() if answers else None
    items, _ = await sync(link, connector=Braintrust(spacing=0.4))
    _, throttled, *pages = (later - earlier for earlier, later in itertools.pairwise(service.requests))
    assert (ids(items), throttled >= 1, min(pages) > 0.2) == (["t1"], True, True)


def test_a_connection_backfills_and_then_follows_a_score(traffic, provider, service):
    service.log("t1", chat="c1")
    service.log("t2", chat="c1")
    traffic.declare("resolved", field="scores.Resolved", atLeast="0.5")
    connection = traffic.connect("braintrust", provider.url, KEY, project="shop", id_field="chat")
    [before] = traffic.conversations()
    assert (connection["lastError"], before["id"], before["sources"]) == (None, "c1", ["braintrust"])
    # 200 tokens in at $2.50 a million, and 20 out at $10.
    assert (before["turnCount"], Decimal(before["cost"]), before["outcomes"]) == (4, Decimal("0.0007"), [])

    scoring = {"root_span_id": "t2", "created": service.now.isoformat()}
    service.write("scorer", span_attributes={"type": "score"}, scores={"Resolved": 0.8}, **scoring)
    judging = {name: service.rows["t2-llm"][name] for name in ("span_attributes", "metadata", "metrics")}
    service.write("judge", span_parents=["scorer"], **judging, **scoring)
    traffic.sync(connection)
    [after] = traffic.conversations()
    assert [(each["name"], each["happened"]) for each in after["outcomes"]] == [("resolved", True)]
    assert (after["cost"], after["lastAt"]) == (before["cost"], before["lastAt"])


def test_a_connection_to_no_project_is_refused(traffic, provider, service, refused):
    with refused("CONNECTION_FAILED", "no project 'shpo'"):
        traffic.connect("braintrust", provider.url, KEY, project="shpo")
