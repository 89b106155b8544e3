import asyncio
import gc
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from email.utils import formatdate
from uuid import UUID

import pytest
from openai.types.chat import ChatCompletionMessage

from duet_sdk import Duet, Stats
from support.product import closed_port, eventually

SECRET = "my card is 4242"
HELLO = [{"role": "user", "content": SECRET}]


def refusal(status, **headers):
    return status, {"error": {"code": "NO", "message": "It was refused.", "remedy": "Do this."}}, headers


def said(*texts):
    return [{"role": "user", "content": text} for text in texts]


@pytest.fixture(autouse=True)
def logs_keep_secrets(caplog, fake):
    caplog.set_level(logging.DEBUG, "duet_sdk")
    yield
    logged = " ".join(record.getMessage() for record in caplog.get_records("call"))
    assert SECRET not in logged
    assert fake.key not in logged


def test_updates_share_a_request_in_order(connect, fake):
    sdk = connect("Desk / EU?")
    sdk.send("c-1", messages=HELLO, config={"model": "small"}, cost=Decimal("0.10"), ended=False)
    sdk.send_outcome("c-1", "resolved")
    sdk.send_outcome(2, "refund", None)
    sdk.end("c-1", "hung up")

    assert sdk.flush()
    [request] = fake.requests
    assert request.path == "/api/agents/Desk%20%2F%20EU%3F/conversations"
    assert request.headers["Authorization"] == f"Bearer {fake.key}"
    assert request.items == [
        {"id": "c-1", "messages": HELLO, "config": {"model": "small"}, "cost": "0.10", "ended": False},
        {"id": "c-1", "outcomes": {"resolved": True}},
        {"id": 2, "outcomes": {"refund": None}},
        {"id": "c-1", "ended": True, "ending": "hung up"},
    ]
    assert sdk.stats == Stats(stored=4)


def test_it_sends_unasked_to_where_the_environment_says(fake, monkeypatch):
    monkeypatch.setenv("DUET_URL", f"{fake.url}/")
    monkeypatch.setenv("DUET_API_KEY", f"{fake.key}\n")
    with Duet("Desk", batch_delay=0.01) as sdk:
        for count in (1, 2):
            sdk.end(count)
            eventually(lambda count=count: len(fake.stored) == count)


def test_a_full_batch_does_not_wait_for_the_delay(sdk, fake):
    for number in range(500):
        sdk.end(number)
    eventually(lambda: len(fake.stored) == 500)


def test_a_later_update_replaces_only_one_that_it_overwrites(sdk, fake):
    sdk.send("c", messages=said("1"), config={"prompt": "Be kind"})
    sdk.send("c", messages=said("1", "2"))
    sdk.send_outcome("c", "resolved", False)
    sdk.send_outcome("c", "sale", 5)
    sdk.send("other", messages=said("1"))
    sdk.send("c", messages=said("1", "2", "3"))
    sdk.send_outcome("c", "resolved")

    assert sdk.flush()
    assert fake.stored == [
        {"id": "c", "messages": said("1"), "config": {"prompt": "Be kind"}},
        {"id": "c", "outcomes": {"sale": 5}},
        {"id": "other", "messages": said("1")},
        {"id": "c", "messages": said("1", "2", "3")},
        {"id": "c", "outcomes": {"resolved": True}},
    ]
    assert sdk.stats == Stats(stored=5, superseded=2)


def test_equal_exchanges_are_both_kept_and_a_retry_repeats_their_ids(sdk, fake):
    fake.faults.append("hang up")
    for _ in range(2):
        sdk.send_exchange("c", request={"model": "small", "messages": HELLO}, failed=True)

    assert sdk.flush()
    assert fake.requests[0].items == fake.stored
    assert len({item["exchange"]["id"] for item in fake.stored}) == 2


def test_what_the_caller_changes_afterwards_is_not_sent(sdk, fake):
    messages = said("before")
    sdk.send("c", messages=messages)
    messages[0]["content"] = "after"
    messages.clear()

    assert sdk.flush()
    assert fake.stored[0]["messages"] == said("before")


def test_values_that_json_lacks_are_written_plainly(sdk, fake):
    @dataclass
    class Order:
        total: Decimal

    unread = iter([1])
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    sdk.send(
        UUID(int=1),
        started_at=datetime(2026, 11, 3, 10, tzinfo=UTC),
        messages=(
            {"role": "user", "content": [picture, {"type": "text", "text": "\ud83d"}]},
            ChatCompletionMessage(role="assistant", content="Hi"),
        ),
        metadata={
            "order": Order(Decimal(2)),
            "tags": {"a"},
            "rows": unread,
            "score": float("nan"),
            (1, 2): 3,
        },
    )

    assert sdk.flush()
    assert fake.stored == [
        {
            "id": str(UUID(int=1)),
            "started_at": "2026-11-03T10:00:00+00:00",
            "messages": [
                {"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "\ud83d"}]},
                {"role": "assistant", "content": "Hi"},
            ],
            "metadata": {"order": {"total": "2"}, "tags": ["a"], "rows": "[list_iterator]", "score": "NaN"},
        }
    ]
    assert list(unread) == [1]
    assert "image_url" in picture


def test_an_update_that_cannot_be_written_is_dropped_alone(sdk, fake, caplog):
    class Hostile:
        def tolist(self):
            raise RuntimeError(SECRET)

    circle = []
    circle.append(circle)
    sdk.send("circle", messages=circle)
    sdk.send("hostile", metadata={"it": Hostile()})
    sdk.send("huge", messages=said("x" * 2**25))
    sdk.send_exchange("no request", request=None)
    sdk.end("fine")

    assert not sdk.flush()
    assert fake.ids == ["fine"]
    assert sdk.stats == Stats(stored=1, dropped=4)
    assert "could not be written" in caplog.text
    assert sdk.flush()


@pytest.mark.parametrize(
    "settings",
    [
        {"url": ""},
        {"url": "127.0.0.1:1"},
        {"url": "http://127.0.0.1:port"},
        {"api_key": ""},
        {"api_key": "duet_key_for_tests\nHost: x"},
        {"agent": None},
        {"batch_delay": "soon"},
        {"retry_for": -1},
    ],
)
def test_a_misconfigured_client_says_so_and_does_nothing(connect, fake, caplog, settings):
    with connect(**settings) as sdk:
        sdk.send("c", messages=HELLO)
    assert "will send nothing" in caplog.text
    assert (sdk.stats, fake.requests) == (Stats(dropped=1), [])


@pytest.mark.parametrize("fault", ["hang up", refusal(503), refusal(429), (502, SECRET, {})])
def test_a_passing_fault_is_retried_ahead_of_later_updates(connect, fake, fault):
    sdk = connect(batch_delay=0)
    fake.faults += [fault, fault]
    sdk.send("c", messages=said("1"))
    eventually(lambda: fake.requests)
    sdk.send("c", messages=said("1", "2"))

    assert sdk.flush()
    assert [item["messages"] for item in fake.stored] == [said("1"), said("1", "2")]


def test_a_request_that_hangs_is_tried_again(connect, fake):
    sdk = connect(request_timeout=0.2)
    fake.faults.append("hang")
    sdk.end("c")
    assert sdk.flush()
    assert "c" in fake.ids


@pytest.mark.parametrize("wait", [lambda: "100", lambda: formatdate(time.time() + 100, usegmt=True)])
def test_not_even_a_flush_cuts_retry_after_short(sdk, fake, wait):
    fake.faults.append(refusal(503, **{"Retry-After": wait()}))
    sdk.end("c")
    eventually(lambda: sdk.flush(0) or fake.requests)

    assert not sdk.flush(0.6)
    assert (len(fake.requests), sdk.stats) == (1, Stats(waiting=1))


def test_retries_come_to_an_end(connect, caplog):
    sdk = connect(url=f"http://127.0.0.1:{closed_port()}", retry_for=0.3)
    sdk.send("c", messages=HELLO)

    assert not sdk.flush()
    assert sdk.stats == Stats(dropped=1)
    assert "ConnectError" in caplog.text


@pytest.mark.parametrize(
    ("fault", "logged"),
    [
        (refusal(401), "HTTP 401. It was refused. Do this."),
        (refusal(404), "HTTP 404. It was refused. Do this."),
        ((200, f"<html>{SECRET}</html>", {}), "not Duet's"),
        ((307, "", {"Location": "/elsewhere"}), "not Duet's"),
        ((200, {"stored": 0, "rejected": [{"position": "item 9", "cause": ""}]}, {}), "unexpectedly"),
    ],
)
def test_a_lasting_fault_is_not_retried_and_does_not_stop_the_client(sdk, fake, caplog, fault, logged):
    fake.faults.append(fault)
    sdk.end("lost")
    assert not sdk.flush()
    sdk.end("next")
    assert sdk.flush()
    assert (fake.ids, sdk.stats) == (["next"], Stats(stored=1, dropped=1))
    assert logged in caplog.text


def test_a_rejection_is_logged_with_its_conversation(sdk, fake, caplog):
    fake.faults.append((200, {"stored": 1, "rejected": [{"position": "item 2", "cause": "it is odd"}]}, {}))
    sdk.end("good")
    sdk.end("bad")

    assert not sdk.flush()
    assert sdk.stats == Stats(stored=1, rejected=1)
    assert "'bad': it is odd" in caplog.text


def test_a_refused_body_is_halved_until_the_cause_is_alone(sdk, fake):
    fake.faults += [lambda items: refusal(413) if any(item["id"] == 5 for item in items) else None] * 20
    for number in range(8):
        sdk.end(number)

    assert not sdk.flush()
    assert (fake.ids, sdk.stats) == ([0, 1, 2, 3, 4, 6, 7], Stats(stored=7, rejected=1))


def test_large_updates_are_spread_over_requests(sdk, fake):
    for number in range(3):
        sdk.send(number, messages=said("x" * 1_500_000))
    assert sdk.flush()
    assert [len(request.items) for request in fake.requests] == [1, 1, 1]


def test_a_hung_duet_costs_bounded_memory_and_one_warning(connect, fake, caplog):
    sdk = connect(max_queue_bytes=100_000, request_timeout=3600)
    fake.faults.append("hang")
    for number in range(100):
        sdk.send(number, messages=said("x" * 10_000))

    assert sdk.stats == Stats(waiting=9, dropped=91)
    assert [record.levelname for record in caplog.records].count("WARNING") == 1
    fake.released.set()
    assert not sdk.flush()
    sdk.send("later", messages=said("x" * 10_000))
    assert sdk.flush()
    assert fake.ids == [*range(9), "later"]


def test_closing_does_not_wait_for_a_hung_duet(connect, fake):
    sdk = connect(request_timeout=3600)
    fake.faults.append("hang")
    sdk.end("c")

    assert not sdk.close(0.2)
    sdk.end("too late")
    assert sdk.stats == Stats(dropped=2)


def test_a_flush_waits_for_the_update_that_replaced_its_own(connect, fake):
    sdk = connect(batch_delay=0)
    fake.faults += ["hang", refusal(503, **{"Retry-After": "100"})]
    sdk.end("first")
    eventually(lambda: fake.requests)
    sdk.send("c", messages=said("1"))
    with ThreadPoolExecutor() as pool:
        flushed = pool.submit(sdk.flush, 1)
        time.sleep(0.1)
        sdk.send("c", messages=said("1", "2"))
        fake.released.set()
    assert not flushed.result()


def test_threads_can_share_a_client(connect, fake):
    sdk = connect(batch_delay=0)

    def talk(name):
        for count in range(300):
            sdk.send(name, cost=count)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(talk, range(8)))

    assert sdk.flush()
    assert {item["id"]: item["cost"] for item in fake.stored} == dict.fromkeys(range(8), 299)
    assert sdk.stats.stored + sdk.stats.superseded == 2400


async def test_the_event_loop_runs_during_a_flush(connect, fake):
    fake.faults.append("hang")
    async with connect() as sdk:
        sdk.end("c")
        asyncio.get_running_loop().call_later(0.1, fake.released.set)
        assert await sdk.aflush()
        sdk.end("d")
    assert fake.ids == ["c", "d"]


def test_a_forgotten_client_sends_the_rest_and_ends_its_thread(fake):
    before = set(threading.enumerate())
    sdk = Duet("Desk", url=fake.url, api_key=fake.key, batch_delay=3600)
    [thread] = [each for each in set(threading.enumerate()) - before if each.name == "duet-sdk"]
    sdk.end("c")
    del sdk
    gc.collect()

    thread.join(60)
    assert (thread.is_alive(), fake.ids) == (False, ["c"])
