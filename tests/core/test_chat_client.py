import asyncio

import pytest
from aiohttp import web
from pydantic import SecretStr

from duet_machines.core.chat.answers import tool_calls_of
from duet_machines.core.chat.client import ChatClient
from duet_machines.core.chat.endpoints import Endpoint
from duet_machines.core.chat.failures import CallFailed
from duet_machines.core.kit.runtime import Runtime
from support.product import closed_port
from support.provider import after, error, in_turn


@pytest.fixture
def complete(runtime, provider):
    async def call(script, *, on=runtime, retry=True, parameters=None, **settings):
        provider.scripts["m"] = script
        endpoint = Endpoint("The model", f"{provider.url}/chat/completions", "m", trusted=True, **settings)
        messages = [{"role": "user", "content": "Hello"}]
        return await ChatClient(on, retry=retry).complete(endpoint, messages, parameters=parameters)

    return call


async def test_a_retry_waits_as_long_as_it_is_asked_to(complete, provider):
    answered = await complete(in_turn(lambda _: error(429, headers={"Retry-After": "1"}), "Hi"))
    first, second = provider.calls["m"]
    assert second.at - first.at >= 1
    assert answered.value.message["content"] == "Hi"


@pytest.mark.parametrize(
    ("script", "attempts", "reason"),
    [
        (lambda _: error(503, "overloaded"), 4, "answered HTTP 503: overloaded"),
        (lambda _: error(429, headers={"Retry-After": "3600"}), 1, "is rate limiting"),
        (lambda _: error(401, "bad key sk-secret"), 1, r"refused the API key \(HTTP 401\): bad key \[key\]"),
        (lambda call: web.Response(status=307, headers={"Location": call.request.path}), 1, "redirect"),
        (lambda _: web.Response(body=b" " * (5 << 20)), 1, "more than 4 MiB"),
        (after(60, "Hi"), 2, "did not answer within 1 s"),
    ],
    ids=["busy", "asks for too long a wait", "bad key", "redirect", "huge", "hung"],
)
async def test_retries_are_bounded_and_the_reason_is_told(complete, provider, script, attempts, reason):
    with pytest.raises(CallFailed, match=f"The model .*{reason}"):
        await complete(script, key="sk-secret", timeout_seconds=1)
    assert len(provider.calls["m"]) == attempts


async def drips(call):
    response = web.StreamResponse()
    await response.prepare(call.request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.1)


async def hangs_up(call):
    response = web.StreamResponse(headers={"content-length": "100"})
    await response.prepare(call.request)
    await response.write(b'{"choices"')
    call.request.transport.close()
    return response


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (drips, "did not answer within 1 s"),
        (hangs_up, "closed the connection"),
        (lambda _: web.Response(text="<html>Gateway</html>"), "not JSON"),
        (lambda _: web.Response(body=b"\xff\xfe\x00"), "not UTF-8"),
        (lambda _: web.Response(text="[" * 100_000), "100 levels"),
        (lambda _: web.json_response({"choices": []}), "no choices"),
        (lambda _: error(200, "quota spent"), "quota spent"),
        ({"content": 5}, "neither text"),
        ({"tool_calls": [{"function": {}}]}, "no function name"),
    ],
)
async def test_a_broken_answer_is_a_failure_with_a_reason(complete, script, reason):
    with pytest.raises(CallFailed, match=reason):
        await complete(script, retry=False, timeout_seconds=1)


async def test_secrets_that_a_provider_echoes_are_masked_however_it_spells_them(runtime, provider):
    provider.scripts["m"] = lambda call: web.Response(
        status=400, text=f"At {call.request.rel_url} as abc\\/def"
    )
    endpoint = Endpoint(
        "It", f"{provider.url}/chat/completions?key=SEKRET123", "m", key="abc/def", trusted=True
    )
    with pytest.raises(CallFailed, match=r"key=\[key\] as \[key\]"):
        await ChatClient(runtime).complete(endpoint, [])


async def test_a_rejected_parameter_is_named_and_not_its_suggested_replacement(complete):
    message = "'max_tokens' is not supported with this model. Use 'temperature' instead."
    with pytest.raises(CallFailed) as raised:
        await complete(lambda _: error(400, message), parameters={"temperature": 0, "max_tokens": 5})
    assert raised.value.rejected_parameter == "max_tokens"


async def test_tool_calls_from_a_loose_server_get_distinct_ids_and_text_arguments(complete):
    loose = {"id": "same", "function": {"name": "track", "arguments": {"code": "P1"}}}
    first, second = tool_calls_of((await complete({"tool_calls": [loose, loose]})).value.message)
    assert first.id != second.id
    assert first.raw_arguments == '{"code": "P1"}'


async def test_a_providers_limit_holds_across_processes(complete, provider, runtime, settings):
    other = Runtime(settings)
    await asyncio.gather(*(complete(after(0.3, "Hi"), on=on, concurrency=3) for on in [runtime, other] * 5))
    await other.aclose()
    assert provider.most_open_calls == 3


async def test_calls_go_on_within_the_limit_while_redis_is_away(complete, provider, settings):
    alone = Runtime(
        settings.model_copy(update={"redis_url": SecretStr(f"redis://127.0.0.1:{closed_port()}")})
    )
    await asyncio.gather(*(complete(after(0.3, "Hi"), on=alone, concurrency=2) for _ in range(4)))
    await alone.aclose()
    assert (len(provider.calls["m"]), provider.most_open_calls) == (4, 2)
