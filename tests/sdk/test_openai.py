import asyncio
import contextvars
import gzip
import json

import openai
import pytest
from aiohttp import web
from pydantic import BaseModel, ValidationError

from duet_sdk import Stats, conversation, step
from support.product import closed_port
from support.provider import USAGE, after, calls, completion, error

HI = [{"role": "user", "content": "Hi"}]
ASK = {"model": "small", "messages": HI}
LAST = {"choices": [], "usage": USAGE}


class City(BaseModel):
    name: str


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def piece(arguments, name=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def body_of(*events):
    known = {"id": "a", "object": "chat.completion.chunk", "created": 1, "model": "small-2026"}
    lines = [f"data: {json.dumps(known | event, ensure_ascii=False)}\r\n\r\n" for event in events]
    return f": waiting\n\n{''.join(lines)}".encode()


def streams(*events, then="done"):
    async def script(call):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(call.request)
        body = body_of(*events) + b"data: [DONE]\n\n" * (then == "done")
        # Small writes split events, and characters too.
        for start in range(0, len(body), 37):
            await response.write(body[start : start + 37])
            await asyncio.sleep(0.001)
        if then == "hang":
            await asyncio.Event().wait()
        if then == "break":
            call.request.transport.close()
        return response

    return script


GREETING = (delta(role="assistant"), delta(content="Grüß "), delta(content="dich 👋"), delta("stop"), LAST)


def client_of(provider, kind=openai.OpenAI):
    return kind(base_url=provider.url, api_key="provider-key", max_retries=0)


@pytest.fixture
def client(sdk, provider):
    with sdk.wrap_openai(client_of(provider)) as made:
        yield made


@pytest.fixture
async def async_client(sdk, provider):
    async with sdk.wrap_openai(client_of(provider, openai.AsyncOpenAI)) as made:
        yield made


@pytest.fixture
def recorded(sdk, fake):
    def exchanges():
        assert sdk.flush()
        return [item["exchange"] for item in fake.stored]

    return exchanges


def message_of(exchange):
    return exchange["response"]["choices"][0]["message"]


def gist(exchange):
    return message_of(exchange).get("content"), exchange["response"]["usage"], exchange["failed"]


def test_a_call_is_recorded_and_neither_side_can_tell(client, provider, recorded, fake):
    provider.scripts["small"] = calls(("lookup", {"id": 1}))
    tools = [{"type": "function", "function": {"name": "lookup"}}]
    with conversation("c-1"), step("router"):
        answer = client.chat.completions.create(model="small", messages=iter(HI), tools=tools, temperature=0)
    bare = client_of(provider).chat.completions.create(**ASK, tools=tools, temperature=0)

    assert (type(answer), answer) == (type(bare), bare)
    assert provider.calls["small"][0].body == provider.calls["small"][1].body
    [exchange] = recorded()
    assert (fake.ids, exchange["step"]) == (["c-1"], "router")
    assert exchange["request"] == provider.calls["small"][0].body
    assert message_of(exchange)["tool_calls"] == provider.scripts["small"]["tool_calls"]
    assert gist(exchange) == (None, USAGE, False)
    assert "provider-key" not in json.dumps(exchange)


def test_calls_outside_a_conversation_are_each_their_own(client, provider, recorded, fake):
    provider.scripts["small"] = "Hello"
    with conversation("over"):
        pass
    for _ in range(2):
        client.chat.completions.create(**ASK)
    assert fake.ids == [] != recorded()
    assert len(set(fake.ids) - {"over"}) == 2


def test_copies_record_too_and_wrapping_twice_records_once(sdk, client, provider, recorded):
    provider.scripts["small"] = "Hello"
    assert sdk.wrap_openai(client) is client
    client.chat.completions.create(**ASK)
    sdk.wrap_openai(client.with_options(timeout=9)).copy().chat.completions.create(**ASK)
    assert len(recorded()) == 2


def test_the_clients_own_retries_are_one_call(client, provider, recorded):
    answers = iter([error(500, headers={"retry-after-ms": "1"}), "Hello"])
    provider.scripts["small"] = lambda _: next(answers)
    client.with_options(max_retries=1).chat.completions.create(**ASK)
    assert list(map(gist, recorded())) == [("Hello", USAGE, False)]


def test_other_routes_are_left_alone(client, provider, recorded):
    provider.scripts["small"] = lambda _: web.json_response({"data": [{"embedding": [0.5]}]})
    assert client.embeddings.create(model="small", input="Hi").data[0].embedding == [0.5]
    assert recorded() == []


async def test_an_error_is_raised_as_it_was_and_recorded(client, async_client, provider, recorded):
    provider.scripts["small"] = lambda _: error(429, "Slow down")
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        client.chat.completions.create(**ASK)
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        await async_client.chat.completions.create(**ASK)
    assert [(exchange["failed"], exchange["response"]) for exchange in recorded()] == [(True, None)] * 2


def test_a_stream_is_the_clients_own_and_is_recorded_whole(client, provider, recorded, fake):
    provider.scripts["small"] = streams(*GREETING)
    messages = [dict(HI[0])]
    with conversation("c-1"):
        stream = client.chat.completions.create(model="small", messages=messages, stream=True)
    messages[0]["content"] = "changed"

    assert type(stream) is openai.Stream
    assert list(stream) == list(client_of(provider).chat.completions.create(**ASK, stream=True))
    stream.close()
    [exchange] = recorded()
    assert gist(exchange) == ("Grüß dich 👋", USAGE, False)
    assert (fake.ids, exchange["response"]["model"]) == (["c-1"], "small-2026")
    assert exchange["request"] == provider.calls["small"][0].body == {**ASK, "stream": True}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece('{"a"', "f", index=0, id="1"), piece("{}", "g", index=1, id="2"), piece(":1}", index=0)],
        [
            piece('{"a"', "f", index=0, id="1"),
            piece(":1}", "f", index=0, id="1"),
            piece("{}", "g", index=1, id="2"),
        ],
        [piece('{"a":1}', "f", id="1"), piece("{}", "g", id="2")],
    ],
    ids=["interleaved", "repeated names", "no index"],
)
def test_streamed_tool_calls_are_joined(client, provider, recorded, pieces):
    provider.scripts["small"] = streams(*pieces)
    list(client.chat.completions.create(**ASK, stream=True))
    joined = [(call["id"], *call["function"].values()) for call in message_of(recorded()[0])["tool_calls"]]
    assert joined == [("1", "f", '{"a":1}'), ("2", "g", "{}")]


@pytest.mark.parametrize(
    ("events", "usage"),
    [
        ([], None),
        ([{"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 1}}, LAST, delta()], USAGE),
        ([delta("stop") | {"x_groq": {"usage": USAGE}}], USAGE),
        ([{"choices": [7]}, {"choices": [{"index": 1, "delta": {"content": "Another"}}]}, LAST], USAGE),
    ],
    ids=["none", "running totals", "groq", "odd choices"],
)
def test_a_streams_usage_is_the_last_reported(client, provider, recorded, events, usage):
    provider.scripts["small"] = streams(delta(content="Hello"), *events)
    list(client.chat.completions.create(**ASK, stream=True))
    assert list(map(gist, recorded())) == [("Hello", usage, False)]


@pytest.mark.parametrize(
    "script",
    [
        streams(delta(content="Hel"), then="break"),
        streams(delta(content="Hel"), {"error": {"message": "No"}}),
    ],
)
async def test_a_broken_stream_raises_as_it_would(client, async_client, provider, recorded, script):
    provider.scripts["small"] = script
    with pytest.raises(openai.APIError) as bare:
        list(client_of(provider).chat.completions.create(**ASK, stream=True))
    with pytest.raises(bare.type):
        list(client.chat.completions.create(**ASK, stream=True))
    with pytest.raises(bare.type):
        [chunk async for chunk in await async_client.chat.completions.create(**ASK, stream=True)]
    assert list(map(gist, recorded())) == [("Hel", None, True)] * 2


async def test_a_stream_left_early_is_recorded_as_far_as_it_got(client, async_client, provider, recorded):
    provider.scripts["small"] = streams(delta(content="Hel"), then="hang")
    with client.chat.completions.create(**ASK, stream=True) as stream:
        next(stream)
    async with await async_client.chat.completions.create(**ASK, stream=True) as async_stream:
        await anext(async_stream)
    next(client.chat.completions.create(**ASK, stream=True))

    assert stream.response.is_closed
    assert async_stream.response.is_closed
    assert list(map(gist, recorded())) == [("Hel", None, False)] * 3


async def test_a_cancelled_call_stays_cancelled(async_client, provider, recorded):
    provider.scripts["small"] = after(3600, "Late")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(async_client.chat.completions.create(**ASK), 0.2)
    assert [exchange["failed"] for exchange in recorded()] == [True]


async def test_concurrent_tasks_keep_their_own_conversations(async_client, provider, recorded, fake):
    provider.scripts["small"] = after(0.02, lambda call: call.question)

    async def talk(name):
        with conversation(name):
            for _ in range(2):
                await async_client.chat.completions.create(
                    model="small", messages=[{"role": "user", "content": name}]
                )

    await asyncio.gather(*map(talk, "abcde"))
    assert [message_of(exchange)["content"] for exchange in recorded()] == fake.ids
    assert sorted(fake.ids) == sorted("abcde" * 2)


async def test_the_stream_helper_is_recorded_once(client, async_client, provider, recorded):
    provider.scripts["small"] = streams(*GREETING)
    with client.chat.completions.stream(**ASK) as stream:
        final = stream.get_final_completion()
    async with async_client.chat.completions.stream(**ASK) as stream:
        assert await stream.get_final_completion() == final
    assert list(map(gist, recorded())) == [("Grüß dich 👋", USAGE, False)] * 2


async def test_parse_is_recorded_even_when_it_refuses_the_answer(client, async_client, provider, recorded):
    answers = iter(['{"name": "Oslo"}', "{}", completion("{", finish_reason="length")])
    provider.scripts["small"] = lambda _: next(answers)
    parsed = await async_client.chat.completions.parse(**ASK, response_format=City)
    assert parsed.choices[0].message.parsed == City(name="Oslo")
    for raised in (ValidationError, openai.LengthFinishReasonError):
        with pytest.raises(raised):
            client.chat.completions.parse(**ASK, response_format=City)

    assert list(map(gist, recorded())) == [(text, USAGE, False) for text in ('{"name": "Oslo"}', "{}", "{")]
    assert recorded()[0]["request"]["response_format"]["json_schema"]["name"] == "City"


async def test_raw_responses_are_recorded_once(client, async_client, provider, recorded):
    text = '{"name": "Oslo"}'
    provider.scripts["small"] = text
    completions, async_completions = client.chat.completions, async_client.chat.completions
    completions.with_raw_response.create(**ASK)
    completions.with_raw_response.parse(**ASK, response_format=City).parse()
    (await async_completions.with_raw_response.create(**ASK)).parse()
    with completions.with_streaming_response.create(**ASK) as response:
        assert text in json.loads(b"".join(response.iter_bytes(50)))["choices"][0]["message"]["content"]
    async with async_completions.with_streaming_response.create(**ASK) as response:
        await response.parse()
    headers = {"Content-Type": "text/event-stream", "Content-Encoding": "gzip"}
    body = gzip.compress(body_of(delta(content=text), LAST))
    provider.scripts["small"] = lambda _: web.Response(body=body, headers=headers)
    list(completions.with_raw_response.create(**ASK, stream=True).parse())

    assert list(map(gist, recorded())) == [(text, USAGE, False)] * 6


def test_calls_go_on_while_duet_is_hung_down_or_misconfigured(connect, fake, provider):
    provider.scripts["small"] = "Hello"
    fake.faults.append("hang")
    for url in (fake.url, f"http://127.0.0.1:{closed_port()}", ""):
        client = connect(url=url, batch_delay=0, request_timeout=3600).wrap_openai(client_of(provider))
        for _ in range(3):
            assert client.chat.completions.create(**ASK).choices[0].message.content == "Hello"


def test_an_answer_that_is_no_completion_still_reaches_the_caller(sdk, client, provider):
    provider.scripts["small"] = lambda _: web.Response(text="Sign in first")
    assert client.chat.completions.create(**ASK) == "Sign in first"
    assert sdk.stats == Stats(dropped=1)


def test_something_else_is_handed_back_unwrapped(sdk, caplog):
    assert sdk.wrap_openai("client") == "client"
    assert "not an OpenAI client" in caplog.text


def test_a_block_may_end_in_another_context():
    def reply():
        with conversation("c"):
            yield

    replying = reply()
    for _ in range(2):
        contextvars.copy_context().run(next, replying, None)
