import json
import operator
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import httpx
import pytest
from aiohttp import web

from duet_machines.core.conversations.link import HttpLink
from duet_machines.core.kit.runtime import Runtime
from duet_machines.plugins import Rejected, SyncFailed
from duet_machines.plugins.vapi.connector import Vapi
from support.traffic import items_in

KEY = "vapi-private-key"
CONNECTOR = Vapi(page_size=4, largest_page=8)
BOUNDS = {"Gt": operator.gt, "Ge": operator.ge, "Lt": operator.lt, "Le": operator.le}
LOOKUP = {"id": "tool-1", "type": "function", "function": {"name": "lookup"}}
HOUR = timedelta(hours=1)


def written(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class FakeVapi:
    def __init__(self):
        self.now = datetime.now(UTC)
        self.calls = {}
        self.saved = {
            "assistant/riley": {
                "name": "Riley",
                "updatedAt": written(self.now - timedelta(days=90)),
                "model": {"model": "gpt-4o", "temperature": 0.3, "toolIds": ["tool-1"]},
            },
            "tool/tool-1": LOOKUP,
        }
        self.requests = []
        self.arrange = lambda calls: calls.sort(key=lambda call: call["createdAt"], reverse=True)
        self.interfere = lambda query: None

    def add(self, id_, age=HOUR, updated_age=None, **fields):
        messages = [("system", "Be brief."), ("user", f"Where is {id_}?"), ("bot", "Shipped.")]
        used = {"model": {"model": "gpt-4o"}, "promptTokens": 1000, "completionTokens": 100, "cost": 0.0035}
        self.calls[id_] = {
            "id": id_,
            "orgId": "org",
            "assistantId": "riley",
            "status": "ended",
            "endedReason": "customer-ended-call",
            "createdAt": written(self.now - age),
            "updatedAt": written(self.now - (updated_age or age)),
            "artifact": {"messages": [{"role": role, "message": text} for role, text in messages]},
            "cost": 0.21,
            "costs": [{"type": "model", **used}],
            **fields,
        }

    def update(self, id_, **fields):
        self.calls[id_] |= fields | {"updatedAt": written(self.now)}

    def report(self, id_):
        call, assistant = self.calls[id_], self.saved["assistant/riley"]
        begun = {name: call[name] for name in ("id", "orgId", "assistantId", "createdAt")}
        ending = {name: call.get(name) for name in ("artifact", "analysis", "cost", "costs", "endedReason")}
        spelled_out = assistant | {"model": assistant["model"] | {"tools": [LOOKUP]}}
        call = begun | {"status": "ringing"}
        return {"message": {"type": "end-of-call-report", "call": call, "assistant": spelled_out, **ending}}

    async def handle(self, request):
        path = request.path.partition("/v1/")[2]
        self.requests.append(path)
        if request.headers.get("Authorization") != f"Bearer {KEY}":
            return web.json_response({"message": "Invalid key."}, status=401)
        if path != "call":
            return web.json_response(self.saved.get(path, {}), status=200 if path in self.saved else 404)
        if (answer := self.interfere(request.query)) is not None:
            return answer
        query, calls = dict(request.query), list(self.calls.values())
        limit = int(query.pop("limit", 100))
        if assistant := query.pop("assistantId", None):
            calls = [call for call in calls if call["assistantId"] == assistant]
        if limit > 1000 or any(name[:-2] not in {"createdAt", "updatedAt"} for name in query):
            return web.json_response({"message": "Bad request"}, status=400)
        read = datetime.fromisoformat
        for name, bound in query.items():
            calls = [call for call in calls if BOUNDS[name[-2:]](read(call[name[:-2]]), read(bound))]
        self.arrange(calls)
        return web.json_response(calls[:limit])


@pytest.fixture
def service(provider):
    fake = FakeVapi()
    provider.routes = fake.handle
    return fake


@pytest.fixture
async def link(service, settings, provider, provider_host):
    runtime = Runtime(
        settings.model_copy(update={"allow_hosts": {provider_host.address}}), lambda: service.now
    )
    yield HttpLink(runtime, provider.url, KEY, {}, service.now - timedelta(days=30))
    await runtime.aclose()


async def sync(link, cursor=None, batches=None):
    """The items and the cursor as they would be stored, had it been killed after so many batches."""
    items, cursor, stored = [], cursor or {}, 0
    async for batch in CONNECTOR.sync(link, cursor):
        items += batch.items
        cursor, stored = json.loads(json.dumps(batch.cursor)), stored + 1
        if stored == batches:
            break
    return items, cursor


def ids(items):
    return {item.id for item in items}


async def test_the_check_names_what_is_wrong(link):
    link.settings = {"assistant": "riley"}
    await CONNECTOR.check(link)
    link.settings = {"assistant": "../call"}
    with pytest.raises(SyncFailed, match="no assistant with the id"):
        await CONNECTOR.check(link)
    link.key = "public-key"
    with pytest.raises(SyncFailed, match=r"refused the API key.*Use the private key"):
        await CONNECTOR.check(link)


async def test_a_poll_gives_the_record_that_the_report_gives(link, service):
    service.add("c1", analysis={"successEvaluation": "true"})
    [polled], _ = await sync(link)
    assert [polled] == items_in(json.dumps(service.report("c1")).encode())
    assert (polled.cost, polled.snapshots[0].tools) == (Decimal("0.0035"), [{"name": "lookup"}])


async def test_only_the_assistants_calls_since_the_date_are_imported(link, service):
    service.add("wanted")
    service.add("old", age=timedelta(days=31), updated_age=HOUR)
    service.add("another's", assistantId="sam")
    link.settings = {"assistant": "riley"}
    assert ids((await sync(link))[0]) == {"wanted"}


async def test_paging_reads_each_call_and_each_assistant_once(link, service):
    for number in range(1, 14):
        service.add(f"c{number}", age=number * HOUR)
    items, _ = await sync(link)
    assert sorted(item.id for item in items) == sorted(service.calls)
    assert sorted(service.requests) == ["assistant/riley", *["call"] * 5, "tool/tool-1"]


@pytest.mark.parametrize(
    "arrange",
    [None, lambda calls: calls.sort(key=lambda call: call["createdAt"]), random.Random(1).shuffle],
    ids=["newest first", "oldest first", "in no order"],
)
async def test_a_campaigns_calls_at_one_instant_are_all_found(link, service, arrange):
    service.arrange = arrange or service.arrange
    for number in range(20):
        service.add(f"campaign-{number}", age=5 * HOUR, updated_age=(1 + number % 3) * HOUR)
    for number in range(1, 10):
        service.add(f"c{number}", age=number * HOUR)
    assert ids((await sync(link))[0]) == service.calls.keys()


async def test_calls_that_cannot_be_told_apart_are_reported_and_passed(link, service):
    for number in range(9):
        service.add(f"same-{number}")
    service.add("earlier", age=2 * HOUR)
    items, _ = await sync(link)
    [notice] = [item for item in items if isinstance(item, Rejected)]
    assert "8 or more calls share their times" in notice.cause
    assert items[-1].id == "earlier"


@pytest.mark.parametrize("batches", range(1, 7))
async def test_a_killed_sync_resumes_where_it_was(link, service, batches):
    for number in range(14):
        service.add(f"c{number}", age=max(5, number) * HOUR)
    before, cursor = await sync(link, batches=batches)
    service.update("c13", analysis={"successEvaluation": "true"})
    service.now += HOUR
    rest, cursor = await sync(link, cursor)
    later, _ = await sync(link, cursor)
    latest = {item.id: item for item in before + rest + later}
    assert latest.keys() == service.calls.keys()
    assert "analysis.successEvaluation" in latest["c13"].metadata


async def test_a_call_comes_when_it_ends_and_again_when_it_changes(link, service):
    service.add("c1", status="in-progress", endedReason=None)
    items, cursor = await sync(link)
    assert items == []

    service.update("c1", status="ended")
    service.now += HOUR
    [ended], cursor = await sync(link, cursor)
    service.now += HOUR
    service.requests.clear()
    items, cursor = await sync(link, cursor)
    assert (ended.ended, items, service.requests) == (True, [], ["call"])

    service.now += timedelta(days=3)
    service.update("c1", analysis={"structuredData": {"booked": True}})
    [changed], _ = await sync(link, cursor)
    assert changed.metadata["analysis.structuredData.booked"] is True


async def test_a_saved_squad_is_fetched_with_its_members(link, service):
    service.saved["squad/team"] = {"members": [{"assistantId": "riley"}, {"assistantId": "deleted"}]}
    service.add("c1", assistantId=None, squadId="team")
    [record], _ = await sync(link)
    assert [(s.step, s.tools) for s in record.snapshots] == [("Riley", [{"name": "lookup"}])]


async def test_a_deleted_or_edited_assistant_changes_no_figures(link, service):
    breakdown = {"llmPromptTokens": 1000, "llmCompletionTokens": 100}
    service.add("deleted", assistantId="gone")
    service.add("before", age=3 * HOUR, costs=None, costBreakdown=breakdown)
    service.add("after", costs=None, costBreakdown=breakdown)
    service.saved["assistant/riley"] |= {
        "updatedAt": written(service.now - 2 * HOUR),
        "model": {"model": "new"},
    }
    models = {record.id: record.calls[0].model for record in (await sync(link))[0]}
    assert models == {"deleted": "gpt-4o", "before": None, "after": "new"}


async def test_a_bad_call_is_rejected_and_its_neighbours_are_kept(link, service):
    service.add("bad", startedAt="soon")
    service.add("good", age=2 * HOUR)
    (rejected, kept), _ = await sync(link)
    assert (rejected.position, kept.id) == ("call 'bad'", "good")


@pytest.mark.parametrize("step", [HOUR, 0 * HOUR])
async def test_a_repeated_page_ends_the_sync(link, service, step):
    for number in range(8):
        service.add(f"c{number}", age=HOUR + number * step)
    service.interfere = lambda _: web.json_response(list(service.calls.values()))
    with pytest.raises(SyncFailed, match="outside the times"):
        await sync(link)


async def test_pages_shrink_and_throttling_is_waited_out(link, service):
    for number in range(1, 6):
        service.add(f"c{number}", age=number * HOUR)
    answers = [web.Response(status=429, headers={"Retry-After": "0"})]

    def refuse(query):
        if int(query["limit"]) > 2:
            return web.Response(status=413)
        return answers.pop() if answers else None

    service.interfere = refuse
    assert ids((await sync(link))[0]) == service.calls.keys()


def test_a_connection_backfills_with_the_analysis_as_an_outcome(traffic, provider, service):
    service.add("won", analysis={"successEvaluation": "true"})
    service.add("lost", age=2 * HOUR, analysis={"successEvaluation": "false"})
    traffic.declare("resolved", field="analysis.successEvaluation")
    assert traffic.connect("vapi", provider.url, KEY, assistant="riley")["lastError"] is None
    conversations = traffic.conversations()
    assert [(c["id"], c["outcomes"][0]["happened"]) for c in conversations] == [
        ("won", True),
        ("lost", False),
    ]
    # 1,000 tokens in at $2.50 a million and 100 out at $10, where the whole call cost $0.21.
    assert {Decimal(c[name]) for c in conversations for name in ("cost", "reportedCost")} == {
        Decimal("0.0035")
    }


def test_the_webhook_and_a_poll_give_one_conversation(traffic, provider, service):
    def deliver(body, secret=traffic.team.key):
        response = httpx.post(
            f"{traffic.url}/vapi", json=body, headers={"X-Vapi-Secret": secret}, trust_env=False
        )
        return response.status_code, response.json()

    service.add("c1")
    report = service.report("c1")
    assert deliver(report, "wrong")[0] == 401
    assert deliver({"message": report["message"] | {"call": {}}})[0] == 400
    assert deliver({"message": report["message"] | {"type": "tool-calls"}}) == (200, {})
    assert traffic.conversations() == []

    assert deliver(report) == (200, {})
    [delivered] = traffic.conversations()
    assert (delivered["sources"], delivered["ended"], delivered["ending"]) == (
        ["vapi"],
        True,
        "customer-ended-call",
    )
    assert traffic.connect("vapi", provider.url, KEY)["stored"] == 1
    assert traffic.post("vapi", json=report).status_code == 200
    assert traffic.conversations() == [delivered]
