"""The limits that depend on time or on where a request is from, in this process."""

import asyncio
import json
from contextlib import asynccontextmanager
from typing import Any

import httpx
import pytest
import uvicorn
from hypothesis import given
from hypothesis import strategies as st
from litestar import Litestar, Request, post

from duet_machines.api import bodies, limits
from duet_machines.api.app import guarded
from duet_machines.api.limits import Busy, Limits
from duet_machines.api.refusals import refused
from duet_machines.core.conversations.protocols import Importers
from duet_machines.core.kit import reading
from duet_machines.core.kit.refusals import Refusal
from duet_machines.core.kit.serving import Http
from duet_machines.core.kit.settings import Settings


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def taken(counts, credential="", address="here"):
    """How many requests pass, and how long the next is told to wait."""
    for number in range(1_000):
        try:
            counts.count_request(credential, address)
        except Busy as busy:
            return number, busy.seconds
    return None


def test_the_allowance_comes_back_evenly_and_refusals_use_none_of_it():
    counts = Limits(120, clock := Clock())
    counts.accept("key", True)
    assert [taken(counts, "key") for _ in range(3)] == [(120, 1), (0, 1), (0, 1)]
    clock.now += 1
    assert taken(counts, "key") == (2, 1)
    clock.now += 3600
    assert taken(counts, "key") == (120, 1)


def test_an_address_has_a_tenth_however_many_keys_it_makes_up():
    counts = Limits(120, Clock())
    counts.accept("revoked", True)
    counts.accept("revoked", False)
    assert [taken(counts, each)[0] for each in ("revoked", "", "made up", "another")] == [12, 0, 12, 0]
    assert taken(counts, address="elsewhere") == (12, 5)


def test_the_sockets_of_made_up_keys_are_their_addresss():
    counts = Limits(120)
    for number in range(limits.MOST_SOCKETS):
        sender = counts.open_socket(str(number), "here")
    with pytest.raises(Busy):
        counts.open_socket("another", "here")
    counts.close_socket(sender)
    assert counts.open_socket("another", "here") == "here"


def test_the_room_of_all_workspaces_together_is_limited():
    counts = Limits(120)
    for workspace in "ab":
        counts.take_room(workspace, limits.ROOM_BYTES // 2)
    with pytest.raises(Busy):
        counts.take_room("c", 1)
    counts.give_back_room("a", 1)
    counts.take_room("c", 1)


def test_only_so_many_senders_are_remembered(monkeypatch):
    monkeypatch.setattr(limits, "MOST_REMEMBERED", 2)
    counts = Limits(60, Clock())
    assert [taken(counts, address=each)[0] for each in "abacba"] == [6, 6, 0, 6, 0, 6]


@post("/")
async def measure(request: Request[Any, Any, Any]) -> int:
    return len(await request.body())


def app_with(**settings):
    handlers = {Refusal: lambda _, refusal: refused(refusal)}
    litestar = Litestar([measure], exception_handlers=handlers, logging_config=None, openapi_config=None)
    return guarded(litestar, Settings.model_construct(**settings), Importers())


@pytest.mark.parametrize(
    ("trusted", "forwarded", "is_believed"),
    [
        ({}, "{}", False),
        ({"trusted_proxies": "127.0.0.1, 192.0.2.0/24"}, "{}", True),
        ({"trusted_proxies": "192.0.2.0/24"}, "{}, 203.0.113.1", False),
    ],
    ids=["from anyone", "from a trusted proxy", "passed on by a trusted proxy"],
)
async def test_only_a_trusted_proxy_is_believed_about_an_address(trusted, forwarded, is_believed):
    transport = httpx.ASGITransport(app_with(api_requests_per_minute=60, **trusted), client=("192.0.2.1", 1))
    async with httpx.AsyncClient(transport=transport, base_url="http://duet.example") as client:
        headers = ({"x-forwarded-for": forwarded.format(f"198.51.100.{n}")} for n in range(20))
        statuses = {(await client.post("/", headers=each)).status_code for each in headers}
    assert statuses == ({201} if is_believed else {201, 429})


@asynccontextmanager
async def connected():
    """To a server that keeps an idle connection for a moment only."""
    config = uvicorn.Config(app_with(), log_config=None, timeout_keep_alive=0.2, proxy_headers=False)
    state, loop = uvicorn.server.ServerState(), asyncio.get_running_loop()
    server = await loop.create_server(lambda: Http(config, state, {}), "127.0.0.1", 0)
    async with server, asyncio.timeout(60):
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        yield reader, writer
        writer.close()


async def test_a_body_that_stalls_is_told_to_come_again_and_is_not_cut_off_as_idle(monkeypatch):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.4)
    async with connected() as (reader, writer):
        writer.write(b"POST / HTTP/1.1\r\ncontent-length: 10\r\n\r\nhalf")
        answer = await reader.read()
    assert (answer[:12], b"had not arrived" in answer) == (b"HTTP/1.1 408", True)


@pytest.mark.parametrize("answered", [0, 1])
@pytest.mark.parametrize("sent", [b"", b"POST / HTTP/1.1\r\nx-never"])
async def test_a_connection_that_finishes_no_head_is_closed(answered, sent):
    async with connected() as (reader, writer):
        if answered:
            writer.write(b"POST / HTTP/1.1\r\n\r\n")
            await reader.readuntil(b"\r\n\r\n0")
        writer.write(sent)
        assert await reader.read() == b""


def values_in(value):
    """As they are counted: one for each member, and one for a list or an object that has none."""
    members = list(value.values()) if isinstance(value, dict) else value
    return max(1, len(members)) + sum(map(values_in, members)) if isinstance(members, list) else 0


MARKS = st.text('"\\,[]{}a', max_size=6)


@given(
    st.lists(
        st.recursive(MARKS, lambda inner: st.lists(inner) | st.dictionaries(MARKS, inner), max_leaves=12)
    ),
    st.integers(1, 9),
)
def test_values_are_counted_exactly_wherever_the_text_is_cut(value, at_once):
    data = json.dumps(value).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "MARKS_AT_ONCE", at_once)
        reading.check_structure(data, values_in(value))
        with pytest.raises(reading.TooLarge):
            reading.check_structure(data, values_in(value) - 1)


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "ud83d", "a"])).map("".join))
def test_only_halves_of_surrogate_pairs_are_replaced(text):
    whole = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    assert reading.decode_json(json.dumps(text)) == whole
