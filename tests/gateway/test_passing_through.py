"""What goes in comes out: bodies, headers and errors, in both directions."""

import gzip
import itertools
import json
import socket
import string
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from duet_machines.core.kit.sealing import MAX_KEY_LENGTH
from duet_machines.gateway.requests import read_request
from support.gateway import DONE, HELLO, PATH, UPSTREAM_KEY, Connected, event, has, replies, streams
from support.product import closed_port, eventually, up
from support.provider import after, completion, error
from support.stored import everything_stored, said

ODD_BODY = (
    b'{ "seed" : 123456789012345678901234567890,\r\n\t"temperature":1.10e0, "\\u006dodel"  :  %s ,'
    b'"messages":[{"role":"user","content":"caf\\u00e9 \xc3\xa9 \\/ \\"model\\": \\"x\\"","model":"inner"},'
    b'{"role":"assistant","content":null,"tool_calls":[{"id":"1","function":{"name":"f","arguments":"{}"},'
    b'"extra_content":{"google":{"thought_signature":"c2ln"}}}]},{"role":"tool","tool_call_id":"1","content":"ok"}],'
    b' "unknown": {"a":1e999,"a":-0} }\n'
)
ODD_ANSWER = (
    b'{"id":"x",  "created":123456789012345678901234567890,"model":"current-2026-01-01","novel":[1.10],\n'
    b'"choices":[{"message":{"role":"assistant","content":"\\u00e9","thought_signature":"c2ln"},"finish_reason":"stop"}],'
    b'"usage":{"prompt_tokens":1000,"completion_tokens":100,"prompt_tokens_details":{"cached_tokens":400}}}'
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def test_only_the_model_changes_on_the_way_up_and_nothing_on_the_way_down(gateway, provider):
    gateway.answers(replies(ODD_ANSWER))
    response = gateway.ask(content=ODD_BODY % b'"theirs"')
    assert provider.calls["current"][0].raw == ODD_BODY % b'"current"'
    assert (response.content, response.headers["duet-arm"]) == (ODD_ANSWER, "incumbent")
    row = gateway.row()
    has(row, uid=response.headers["duet-request-id"], conversationId="c-1", status=200, outcome="ANSWERED")
    has(
        row,
        arm="INCUMBENT",
        stage="PASSTHROUGH",
        streamed=False,
        firstTokenMs=None,
        error=None,
        notLogged=None,
    )
    # 600 tokens at $2.50 a million, 400 at $1.25 and 100 at $10.
    has(row, inputTokens=1000, cachedTokens=400, outputTokens=100, cost="0.003")


@given(
    st.dictionaries(
        st.text().filter(lambda name: name not in {"messages", "stream", "stream_options"}), JSON_VALUES
    ),
    st.sampled_from([{}, {"stream_options": None}, {"stream_options": {"include_usage": False, "other": 1}}]),
    st.sampled_from([{}, {"model": None}, {"model": "theirs"}]),
    st.sampled_from([None, 1]),
    st.randoms(),
)
def test_an_edit_leaves_every_other_field_wherever_it_stands(others, options, model, indent, random):
    fields = list((others | options | model | {"messages": [{"role": "user"}], "stream": True}).items())
    random.shuffle(fields)
    request, ours = (
        read_request(json.dumps(dict(fields), indent=indent).encode()),
        dict(fields) | {"model": "m"},
    )
    assert json.loads(request.for_model(b'"m"')) == ours
    with_usage = {"stream_options": (options.get("stream_options") or {}) | {"include_usage": True}}
    assert json.loads(request.for_model(b'"m"', ask_for_usage=True)) == ours | with_usage
    ours.pop("stream_options", None)
    assert json.loads(request.unstreamed(b'"m"')) == ours | {"stream": False}


def test_the_clients_key_and_our_headers_stay_here(gateway, provider):
    sent = {
        "cookie": "a=b",
        "x-api-key": "mine",
        "duet-other": "1",
        "openai-beta": "b",
        "openai-project": "p",
    }
    gateway.ask(headers=sent | {"api-key": gateway.key})
    received = provider.calls["current"][0].headers
    assert received.keys() == {
        *("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"),
        *("authorization", "openai-beta", "openai-project"),
    }
    assert received["authorization"] == f"Bearer {UPSTREAM_KEY}"


def test_the_upstreams_headers_come_back_but_for_those_about_its_own_origin(gateway):
    kept = {"x-request-id": "r1", "x-ratelimit-remaining-tokens": "9", "X-Anything": "else"}
    dropped = {"set-cookie": "a=b", "duet-arm": "candidate", "x-accel-redirect": "/private", "alt-svc": "h3"}
    gateway.answers(replies(ODD_ANSWER, **kept, **dropped))
    headers = gateway.ask().headers
    assert {name: headers.get(name) for name in kept | dropped} == kept | dict.fromkeys(dropped) | {
        "duet-arm": "incumbent"
    }


def test_an_azure_upstream_gets_its_key_header_and_its_query(gateway, provider):
    url = f"{provider.url}/deployments/d/chat/completions?api-version=2026-01-01&code=s%2Bcret-12345"
    gateway.set_upstream("INCUMBENT", "current", url=url, keyHeader="Api-Key")
    gateway.answers(replies(ODD_ANSWER))
    assert gateway.ask().content == ODD_ANSWER
    (call,) = provider.calls["current"]
    assert call.request.raw_path.endswith(
        "/v1/deployments/d/chat/completions?api-version=2026-01-01&code=s%2Bcret-12345"
    )
    assert (call.headers["api-key"], call.headers.get("authorization")) == (UPSTREAM_KEY, None)


@pytest.mark.parametrize("status", [400, 401, 429, 500, 503])
@pytest.mark.parametrize("stream", [False, True])
def test_the_current_models_own_errors_pass_through(gateway, provider, status, stream):
    body = b'{"error": {"message": "Not now", "odd": 1}}'
    gateway.answers(replies(body, status, **{"retry-after": "7"}))
    response = gateway.ask(stream=stream)
    assert (response.status_code, response.content, response.headers["retry-after"]) == (status, body, "7")
    assert (response.headers["duet-arm"], len(provider.calls["current"])) == ("incumbent", 1)
    has(
        gateway.row(),
        status=status,
        outcome="FAILED",
        cost=None,
        error=f"The current model answered HTTP {status}: Not now",
    )
    assert gateway.conversations() == []


@pytest.mark.parametrize("body", [b'{"error": {"message": "Busy"}}', b"<html>", b'{"choices": []}', b""])
def test_a_200_that_is_no_answer_passes_through_and_is_logged_as_failed(gateway, body):
    gateway.answers(replies(body))
    assert gateway.ask().content == body
    has(gateway.row(), status=200, outcome="FAILED")


async def test_the_upstreams_key_is_in_no_answer_error_or_log(gateway, duet, duet_database_url):
    echo = f"Bad key {UPSTREAM_KEY}"
    escaped = json.dumps({"error": {"message": echo}}).replace("/", "\\/").encode()
    as_go_writes = escaped.replace(b"-", b"\\u002D").replace(b"\\/", b"%2F")
    scripts = [
        lambda _: error(401, echo, headers={"x-seen": UPSTREAM_KEY}),
        replies(escaped, 500),
        replies(as_go_writes, 500),
        echo,
        streams(event("A"), b"data: %s\n\n" % escaped),
    ]
    seen = []
    for script in scripts:
        gateway.answers(script)
        response = gateway.ask(stream=script is scripts[-1])
        assert "Bad key [key]" in response.text
        seen.append(str(response.headers))
    gateway.rows(5)
    seen += [
        await everything_stored(duet_database_url),
        *(log.read_text() for log in duet.folder.glob("logs/*")),
    ]
    assert UPSTREAM_KEY[-16:] not in "".join(seen)


def test_the_longest_and_oddest_key_is_blanked_too(gateway):
    key = "".join(itertools.islice(itertools.cycle(string.punctuation), MAX_KEY_LENGTH))
    gateway.set_upstream("INCUMBENT", "current", apiKey=key, keyHeader="api-key")
    gateway.answers(lambda call: error(401, call.headers["api-key"]))
    assert gateway.ask().json()["error"]["message"] == "[key]"


def test_neither_a_stand_in_key_nor_an_ordinary_query_is_blanked_in_answers(gateway, provider):
    gateway.set_upstream("INCUMBENT", "current", url=f"{provider.url}?team=customer-support", apiKey="ollama")
    gateway.answers("Ask customer-support for ollama.")
    assert "Ask customer-support for ollama." in gateway.ask().text


def test_an_offer_to_upgrade_is_passed_over(gateway, provider):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}
    assert [gateway.ask(headers=offer).status_code for _ in range(2)] == [200, 200]
    assert gateway.post("conversations", offer, json={"id": "c"}).json()["stored"] == 1


@pytest.mark.parametrize(
    "number", [b"-Infinity", b"-1e999", b"9" * 5000], ids=["infinity", "overflow", "long"]
)
def test_an_answer_with_an_unusual_number_is_still_an_answer(gateway, number):
    answer = ODD_ANSWER.replace(b"1.10", number)
    gateway.set_candidate(replies(answer, **{"x-long": "x" * 9000}), "full")
    assert gateway.ask().content == answer
    has(gateway.row(), arm="CANDIDATE", outcome="ANSWERED", inputTokens=1000)


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_compression_is_undone_in_both_directions(gateway, provider, encoding, compress):
    gateway.answers(replies(compress(ODD_ANSWER), **{"content-encoding": encoding}))
    response = gateway.ask(content=compress(ODD_BODY % b"null"), headers={"content-encoding": encoding})
    (call,) = provider.calls["current"]
    assert (call.raw, call.headers.get("content-encoding")) == (ODD_BODY % b'"current"', None)
    assert (response.content, response.headers.get("content-encoding")) == (ODD_ANSWER, None)
    assert response.headers["content-length"] == str(len(ODD_ANSWER))


def test_a_compressed_bomb_is_stopped_in_either_direction(gateway, provider):
    bomb = gzip.compress(b" " * (200 << 20), 1)
    assert gateway.ask(content=bomb, headers={"content-encoding": "gzip"}).status_code == 413
    assert not provider.calls
    gateway.answers(replies(bomb, **{"content-encoding": "gzip"}))
    response = gateway.ask()
    assert (response.status_code, response.json()["error"]["message"]) == (
        502,
        "The current model sent more than 64 MiB.",
    )


def test_a_body_that_is_too_large_is_refused_before_it_is_sent(gateway, duet):
    head = f"POST {PATH} HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {gateway.key}\r\nduet-conversation-id: c\r\n"
    with socket.create_connection(("127.0.0.1", int(duet.url.rpartition(":")[2])), 10) as connection:
        connection.sendall(f"{head}content-length: {65 << 20}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_odd_characters_are_forwarded_and_cleaned_in_storage_only(gateway, provider):
    body = b'{"model":"current","messages":[{"role":"user","content":"a\\u0000b \\ud83d c \xff"}]}'
    answer = b'{"model":"m\\u0000","choices":[{"message":{"content":"x\\u0000\\udc00\xfe"},"finish_reason":"stop"}]}'
    gateway.answers(replies(answer))
    assert gateway.ask(content=body, conversation="会話-٣").content == answer
    assert provider.calls["current"][0].raw == body
    conversation = gateway.conversation()
    assert (conversation["id"], said(conversation)) == (
        "会話-٣",
        ["a\ufffdb \ufffd c \ufffd", "x\ufffd\ufffd\ufffd"],
    )


def test_a_body_saved_with_a_byte_order_mark_is_read_like_any_other(gateway, provider):
    assert gateway.ask(content=b"\xef\xbb\xbf" + ODD_BODY % b"1").status_code == 200
    assert provider.calls["current"][0].raw == ODD_BODY % b'"current"'


def test_an_unreachable_upstream_is_a_502(provider, tmp_path):
    dead = f"127.0.0.1:{closed_port()}"
    with (
        up(tmp_path, f"--allow-host={dead}") as own,
        Connected(own.operator, provider, url=f"http://{dead}/v1") as gateway,
    ):
        response = gateway.ask(stream=True)
        assert (response.status_code, response.headers["duet-arm"]) == (502, "incumbent")
        has(response.json()["error"], type="server_error", code="upstream_unreachable")
        has(gateway.row(), status=502, outcome="FAILED")


@pytest.mark.parametrize(
    ("script", "code"),
    [
        (after(30, "Late"), "upstream_timeout"),
        (replies(b"packed", **{"content-encoding": "compress"}), "upstream_failed"),
        (lambda call: call.request.transport.close() or completion("Unsent"), "upstream_failed"),
        (lambda _: web.Response(status=307, headers={"location": "/elsewhere"}), "upstream_failed"),
    ],
)
def test_an_upstream_that_gives_no_answer_is_a_502(gateway, provider, script, code):
    gateway.set_upstream("INCUMBENT", "current", timeoutSeconds=1)
    gateway.answers(script)
    response = gateway.ask()
    assert (response.status_code, response.json()["error"]["code"], len(provider.calls["current"])) == (
        502,
        code,
        1,
    )


def test_a_hung_upstream_slows_no_other(gateway, team, provider):
    released = threading.Event()
    provider.scripts["hung"] = streams(released, *HELLO)
    with Connected(team, provider, name="Stuck") as stuck, ThreadPoolExecutor(1) as thread:
        stuck.set_upstream("INCUMBENT", "hung")
        waiting = thread.submit(stuck.ask_many, range(300), 300, stream=True)
        try:
            eventually(lambda: provider.open_calls == 300)
            assert {response.status_code for response in gateway.ask_many(range(50))} == {200}
            assert provider.open_calls == 300
        finally:
            released.set()
        assert all(response.content.endswith(DONE) for response in waiting.result())
