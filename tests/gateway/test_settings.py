"""Setting a gateway up, through the commands and GraphQL."""

import httpx
import pytest

from duet_machines.core.rollouts.routing import gateway_url
from support.gateway import UPSTREAM_KEY, has
from support.product import Enum, eventually
from support.provider import completion, error
from support.stored import everything_stored

PRICE = {"input": "1", "output": "2"}


def test_connect_serves_the_next_request_and_requests_lists_it(team, provider, duet):
    provider.scripts["gpt"] = "Hello"
    upstream = [
        "--base-url",
        f"{provider.url}/",
        "--model",
        "gpt",
        "--price",
        "2.50,1.25,10",
        "--api-key-env",
        "KEY",
    ]
    made = team.json(
        "gateway", "connect", "--agent", "Desk", "--create", *upstream, "--rpm", 2, KEY="sk-mine"
    )
    assert (made["base_url"], provider.calls) == (f"{duet.url}/api/gateway/v1", {})
    for conversation in ("a", "[b]", "c"):
        headers = {"authorization": f"Bearer {made['key']}", "duet-conversation-id": conversation}
        httpx.post(
            f"{made['base_url']}/chat/completions",
            headers=headers,
            json={"messages": [{"role": "user"}]},
            trust_env=False,
        )
    assert provider.calls["gpt"][0].headers["authorization"] == "Bearer sk-mine"

    listed = eventually(
        lambda: (page := team.json("gateway", "requests", "--agent", "Desk"))["total"] == 3 and page
    )
    names = ("conversation_id", "arm", "status", "input_tokens", "output_tokens", "cost")
    assert [tuple(request[name] for name in names) for request in listed["requests"]] == [
        ("c", None, 429, None, None, None),
        ("[b]", "incumbent", 200, 1000, 100, "0.0035"),
        ("a", "incumbent", 200, 1000, 100, "0.0035"),
    ]
    shown = team.command("gateway", "requests", "--agent", "Desk", "--limit", 2).stdout
    assert all(each in shown for each in ("429 throttled", "[b]", "$0.00350", "The latest 2 of 3."))
    assert team.json("gateway", "requests", "--agent", "Desk", "--outcome", "throttled")["total"] == 1


def test_the_candidate_is_set_changed_checked_and_removed(team, gateway, provider):
    agent = ("--agent", gateway.uid)
    provider.scripts["small"] = lambda _: completion("OK", None)
    team.json(
        "rollout", "candidate", *agent, "--base-url", provider.url, "--model", "small", "--price", "1,1,2"
    )
    team.json("gateway", "set", *agent, "--candidate", "--timeout", 9, "--no-ask-usage", "--price", "1,0.5,3")
    shown = team.json("gateway", "show", *agent)
    has(shown, stage="passthrough", requests_per_minute=1_000_000)
    price = {"input": "1.00", "cached_input": "0.50", "output": "3.00"}
    has(
        shown["candidate"],
        model="small",
        has_key=False,
        timeout_seconds=9,
        idle_seconds=9,
        asks_for_usage=False,
        price=price,
    )
    assert "It reported no usage" in team.command("gateway", "check", *agent, "--candidate").stdout
    assert team.json("gateway", "check", *agent)["reports_usage"] is True
    team.json("rollout", "remove-candidate", *agent)
    assert team.json("gateway", "show", *agent)["candidate"] is None
    assert (
        "has no candidate"
        in team.json("gateway", "check", *agent, "--candidate", exits=3)["error"]["message"]
    )


def test_a_failed_check_says_why_without_the_key(team, gateway, refused):
    gateway.answers(lambda _: error(401, f"Wrong key {UPSTREAM_KEY}"))
    with refused(
        "CONNECTION_FAILED", r"The current model refused the API key \(HTTP 401\): Wrong key \[key\]"
    ):
        team.mutate("checkUpstream", agent=gateway.uid, arm=Enum("INCUMBENT"))


async def test_secrets_are_stored_sealed_or_hashed_and_never_shown_again(
    team, gateway, provider, duet_database_url
):
    gateway.set_upstream("CANDIDATE", "m", url=f"{provider.url}?api-version=2026-01-01&code=query-secret")
    second = team.json("gateway", "keys", "create", "--agent", gateway.uid, "--name", "Staging")
    team.json("gateway", "keys", "revoke", second["key_uid"])
    commands = (
        ("gateway", "show", "--agent", gateway.uid),
        ("gateway", "keys", "list", "--agent", gateway.uid),
        ("audit",),
    )
    shown, keys, audit = (team.json(*command) for command in commands)
    assert shown["candidate"]["base_url"] == f"{provider.url}?api-version=2026-01-01&code=hidden"
    assert [(key["hint"], bool(key["revoked_at"])) for key in keys["keys"]] == [
        (gateway.key[-4:], False),
        (second["key"][-4:], True),
    ]
    assert all(
        action in str(audit)
        for action in ("upstream.set", "rate_limit.set", "gateway_key.created", "gateway_key.revoked")
    )
    everywhere = await everything_stored(duet_database_url) + str([shown, keys, audit])
    assert [
        each for each in (UPSTREAM_KEY, "query-secret", gateway.key, second["key"]) if each in everywhere
    ] == []


def test_a_stored_key_stays_with_its_url_and_follows_to_no_other(team, gateway, provider):
    for url in (provider.url, f"{provider.url}/elsewhere"):
        upstream = {"baseUrl": url, "model": "current", "price": PRICE}
        team.mutate("setUpstream", agent=gateway.uid, arm=Enum("INCUMBENT"), upstream=upstream)
        gateway.settle()
        gateway.ask()
    assert [call.headers.get("authorization") for call in provider.calls["current"]] == [
        f"Bearer {UPSTREAM_KEY}",
        None,
    ]


def test_a_filter_by_time_takes_utc_and_refuses_a_year_out_of_range(gateway, refused):
    gateway.ask()
    started = gateway.row()["startedAt"].removesuffix("+00:00")
    assert (gateway.total(since=started), gateway.total(until=started)) == (1, 0)
    assert gateway.total(since="1900-01-01T00:00:00Z") == 1
    with refused("INVALID_INPUT"):
        gateway.total(since="0001-01-01T00:00:00+14:00")


def test_a_request_leads_to_its_conversation_until_that_is_deleted(gateway):
    def uids():
        listed = f'{{ gatewayRequests(agent: "{gateway.uid}") {{ nodes {{ conversationUid }} }} }}'
        return [row["conversationUid"] for row in gateway.team.ask(listed)["nodes"]]

    gateway.ask(conversation="shop/7")
    uid = gateway.conversation()["uid"]
    assert uids() == [uid]
    gateway.team.mutate("deleteConversation", uid=uid)
    assert uids() == [None]


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"baseUrl": "http://models.example/v1"}, "ADDRESS_NOT_ALLOWED"),
        ({"baseUrl": "https://127.0.0.1/v1"}, "ADDRESS_NOT_ALLOWED"),
        ({"baseUrl": "https://user:pass@models.example"}, "INVALID_INPUT"),
        ({"model": " "}, "INVALID_INPUT"),
        ({"price": {"input": "-1", "output": "1"}}, "INVALID_INPUT"),
        ({"settings": {"apiKey": "a\r\nb: c"}}, "INVALID_INPUT"),
        ({"settings": {"keyHeader": "host"}}, "INVALID_INPUT"),
        ({"settings": {"timeoutSeconds": 0}}, "INVALID_INPUT"),
        ({}, "INVALID_INPUT"),
    ],
)
def test_a_connection_that_is_refused_leaves_nothing_behind(team, traffic, refused, changes, code):
    upstream = {"baseUrl": "https://models.example/v1", "model": "m", "price": PRICE} | changes
    with refused(code):
        team.mutate(
            "connectGateway", agent=traffic.uid, upstream=upstream, requestsPerMinute=10 if changes else None
        )
    assert team.json("gateway", "show", "--agent", traffic.uid)["stage"] is None
    assert team.ask("{ gatewaySettings { requestsPerMinute } }")["requestsPerMinute"] is None


def test_the_guard_checks_the_address_that_a_name_leads_to(gateway, provider):
    # To the resolver this is the loopback address, though it is written like no address.
    gateway.set_upstream(
        "INCUMBENT", "current", url=provider.url.replace("http://127.0.0.1", "https://0x7f.1")
    )
    response = gateway.ask()
    assert (response.status_code, provider.calls) == (502, {})
    assert "not public" in response.json()["error"]["message"]


def test_a_member_reads_the_gateway_and_changes_nothing(team, gateway, refused):
    member, _ = team.with_key("MEMBER")
    agent, upstream = {"agent": gateway.uid}, gateway.upstream("m", ("1", "1", "1"))
    key = team.json("gateway", "keys", "list", "--agent", gateway.uid)["keys"][0]["uid"]
    for field, arguments in {
        "connectGateway": agent | {"upstream": upstream},
        "setUpstream": agent | {"arm": Enum("CANDIDATE"), "upstream": upstream},
        "updateUpstream": agent | {"arm": Enum("INCUMBENT"), "price": PRICE},
        "checkUpstream": agent | {"arm": Enum("INCUMBENT")},
        "removeCandidate": agent,
        "setGatewayRateLimit": {"requestsPerMinute": 1},
        "createGatewayKey": agent | {"name": "Mine"},
        "revokeGatewayKey": {"uid": key},
    }.items():
        with refused("FORBIDDEN"):
            member.mutate(field, **arguments)
    assert (
        member.json("gateway", "keys", "list", "--agent", gateway.uid, exits=3)["error"]["code"]
        == "FORBIDDEN"
    )
    assert member.json("gateway", "show", "--agent", gateway.uid)["incumbent"]["model"] == "current"
    assert member.json("gateway", "requests", "--agent", gateway.uid)["total"] == 0


def test_an_azure_host_gets_its_key_header_by_default(team, traffic):
    # It is only stored. Nothing calls it.
    upstream = {"baseUrl": "https://example.openai.azure.com/openai/v1", "model": "m", "price": PRICE}
    fields = "... on Upstream { keyHeader }"
    made = team.mutate("setUpstream", fields, agent=traffic.uid, arm=Enum("INCUMBENT"), upstream=upstream)
    assert made["keyHeader"] == "api-key"


@pytest.mark.parametrize("given", ["https://gateway.example", "https://gateway.example/api/gateway/v1"])
def test_clients_are_sent_to_the_gateways_own_address_if_it_has_one(settings, given):
    assert gateway_url(settings) == "http://duet.example/api/gateway/v1"
    assert (
        gateway_url(settings.model_copy(update={"gateway_url": given}))
        == "https://gateway.example/api/gateway/v1"
    )
