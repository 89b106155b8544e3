"""Who is turned away, and how."""

import asyncio
import json

import asyncpg
import httpx
import pytest

from duet_machines.gateway.admission import Admission, Throttled
from duet_machines.gateway.recorder import THROTTLED_ROWS_A_MINUTE
from duet_machines.gateway.redis_line import RedisState
from support.gateway import PATH, Connected, has, metric
from support.product import eventually

KEY = "... on NewGatewayKey { secret gatewayKey { uid } }"


def refusal(response, status, code):
    error = response.json()["error"]
    assert (response.status_code, error["code"], error.keys()) == (
        status,
        code,
        {"message", "type", "param", "code"},
    )
    assert "duet-arm" not in response.headers
    return error["message"]


def test_only_a_gateway_key_is_let_in(gateway, team, provider):
    for key in (team.key, gateway.key[:-1], "duet_gw_"):
        refusal(gateway.ask(key=key), 401, "invalid_api_key")
    refusal(gateway.http.post(team.url + PATH, json={}), 401, "invalid_api_key")
    assert not provider.calls
    assert gateway.ask(headers={"authorization": f"bearer  {gateway.key}"}).status_code == 200
    assert gateway.ask(headers={"api-key": "another service's"}).status_code == 200
    assert gateway.ask(key="other", headers={"api-key": gateway.key}).status_code == 200


def test_a_gateway_key_opens_nothing_else(gateway, team):
    assert type(team)(team.url, gateway.key).post("{ viewer { email } }").status_code == 401


def test_a_new_key_works_at_once_and_a_revoked_one_stops(gateway, team):
    made = team.mutate("createGatewayKey", KEY, agent=gateway.uid, name="Second")
    assert gateway.ask(key=made["secret"]).status_code == 200
    team.mutate("revokeGatewayKey", uid=made["gatewayKey"]["uid"])
    eventually(lambda: gateway.ask(key=made["secret"]).status_code == 401, 10)
    assert gateway.ask().status_code == 200


async def test_a_change_is_noticed_when_its_notice_is_lost(gateway, duet_database_url):
    connection = await asyncpg.connect(duet_database_url)
    async with connection.transaction():
        await connection.execute(
            "UPDATE gateway_keys SET revoked_at = now() WHERE agent_uid = $1", gateway.uid
        )
        assert gateway.ask().status_code == 200
        await connection.execute(
            "UPDATE rollouts SET revision = revision + 1 WHERE agent_uid = $1", gateway.uid
        )
    await connection.close()
    eventually(lambda: gateway.ask().status_code == 401, 10)


def test_deleting_the_agent_closes_its_gateway(gateway, team):
    gateway.ask()
    team.mutate("deleteAgent", agent=gateway.uid)
    eventually(lambda: gateway.ask().status_code == 401, 10)


def test_nothing_is_served_before_the_limit_and_the_current_model_are_set(duet, traffic, team):
    key = team.mutate("createGatewayKey", KEY, agent=traffic.uid, name="Early")["secret"]

    def ask():
        headers = {"authorization": f"Bearer {key}", "duet-conversation-id": "c"}
        return httpx.post(
            duet.url + PATH, headers=headers, json={"messages": [{"role": "user"}]}, trust_env=False
        )

    assert "gateway limit" in refusal(ask(), 503, "rate_limit_not_set")
    team.mutate("setGatewayRateLimit", requestsPerMinute=10)
    assert "gateway connect" in refusal(ask(), 409, "current_model_not_set")


@pytest.mark.parametrize(
    ("header", "code"),
    [
        (None, "missing"),
        (b"", "missing"),
        (b"x" * 257, "invalid"),
        (b"caf\xe9", "invalid"),
        (b"a\tb", "invalid"),
    ],
)
def test_a_request_needs_a_conversation_id_that_can_be_stored(gateway, provider, header, code):
    headers = {} if header is None else {"duet-conversation-id": header}
    assert "Duet-Conversation-Id" in refusal(
        gateway.ask(conversation=None, headers=headers), 400, f"conversation_id_{code}"
    )
    assert not provider.calls


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "not JSON"),
        ('{"messages": [', "not JSON"),
        ("[]", "not a JSON object"),
        ('{"input": "Hi"}', "no `messages`"),
        ('{"messages": []}', "no `messages`"),
        ('{"messages": "Hi"}', "`messages` is wrong"),
        ('{"messages": [{"content": "Hi"}]}', "role"),
        ('{"messages": [{"role": "user", "content": [1]}]}', "`messages` is wrong"),
        ('{"messages": [{"role": "user"}], "stream": "yes"}', "`stream` is wrong"),
        (
            '{"messages": [{"role": "user"}], "stream": true, "stream_options": 1}',
            "`stream_options` is wrong",
        ),
        ('{"model": "a", "messages": [{"role": "user"}], "model": "a"}', "a field twice"),
        ('{"model": 1, "mod\\u0065l": 12, "messages": [{"role": "user"}]}', "a field twice"),
        ('{"messages": [{"role": "user"}]}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_body_that_is_not_chat_completions_is_a_400_with_its_cause(gateway, provider, body, cause):
    assert cause in refusal(gateway.ask(content=body), 400, "invalid_request")
    assert not provider.calls


@pytest.mark.parametrize(
    "filler", ["[" * 100_000 + "]" * 100_000, json.dumps([[]] * 3_000_000)], ids=["deep", "wide"]
)
def test_a_body_that_would_unfold_too_far_is_refused(gateway, filler):
    refusal(
        gateway.ask(content=f'{{"messages": [{{"role": "user"}}], "a": {filler}}}'), 413, "request_too_large"
    )


def test_other_routes_and_methods_are_refused_in_the_same_shape(gateway, duet):
    refusal(gateway.http.post(f"{duet.url}/api/gateway/v1/responses"), 404, "unknown_url")
    refusal(gateway.http.get(duet.url + PATH), 405, "method_not_allowed")


def test_the_limit_covers_all_of_a_workspaces_agents_and_no_other_workspace(duet, team, provider, gateway):
    with (
        Connected(team, provider, name="Second", rpm=5) as second,
        Connected(duet.new_workspace(), provider, rpm=5) as other,
    ):
        gateway.settle()
        assert [each.ask().status_code for each in (gateway, second) * 3] == [200] * 5 + [429]
        throttled = gateway.ask(conversation="late")
        assert "5 requests a minute" in refusal(throttled, 429, "rate_limit_exceeded")
        assert 1 <= int(throttled.headers["retry-after"]) <= 60
        assert (len(provider.calls["current"]), other.ask().status_code) == (5, 200)
    has(
        gateway.rows(4)[-1],
        conversationId="late",
        status=429,
        outcome="THROTTLED",
        arm=None,
        cost=None,
        count=1,
    )
    assert [conversation["id"] for conversation in gateway.conversations()] == ["c-1"]


def test_a_flood_is_held_to_the_limit_and_recorded_as_counts(team, gateway):
    team.mutate("setGatewayRateLimit", requestsPerMinute=20)
    gateway.settle()
    statuses = [response.status_code for response in gateway.ask_many(range(600), 32)]
    assert (statuses.count(200), statuses.count(429)) == (20, 580)
    eventually(lambda: gateway.total() >= 600)
    rows = gateway.rows(580, outcome="THROTTLED")
    # The flood may straddle two minutes.
    assert (
        THROTTLED_ROWS_A_MINUTE
        <= sum(row["conversationId"] is not None for row in rows)
        <= 2 * THROTTLED_ROWS_A_MINUTE
    )
    assert len(rows) < 300


async def test_a_request_leaves_the_window_a_minute_after_it_came(runtime):
    admission, window = (
        Admission(runtime.settings.redis_url.get_secret_value(), RedisState()),
        "duet:gateway:{w}:window",
    )
    running = asyncio.create_task(admission.run())
    second, _ = await runtime.redis.time()
    await runtime.redis.hset(window, mapping={second - 62: 9000, second - 50: 2000, second - 20: 1000})

    async def wait_at(limit):
        with pytest.raises(Throttled) as throttled:
            await admission.admit("w", limit, None)
        return throttled.value.retry_after

    assert await admission.admit("w", 4, None) is False
    # With a lower limit, more has to leave first.
    assert [await wait_at(limit) for limit in (4, 3, 2, 1)] == pytest.approx([10, 10, 40, 60], abs=3)
    assert await runtime.redis.hlen(window) == 3
    running.cancel()
    await asyncio.wait([running])


def test_metrics_are_the_operators_and_count_what_happened(duet, team, gateway):
    for key, status in ((None, 401), (gateway.key, 401), (team.key, 403)):
        headers = {"authorization": f"Bearer {key}"} if key else {}
        assert gateway.http.get(f"{duet.url}/metrics", headers=headers).status_code == status

    def counts():
        return [
            metric(duet.url, duet.operator.key, name, **labels)
            for name, labels in (
                ("requests_total", {"arm": "incumbent", "outcome": "answered"}),
                ("latency_seconds_count", {"arm": "incumbent"}),
                ("refusals_total", {"code": "conversation_id_missing"}),
            )
        ]

    before = counts()
    gateway.ask_many(range(3))
    gateway.ask(conversation=None)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [3, 3, 1]
