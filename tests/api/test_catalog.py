import secrets
from contextlib import suppress

import asyncpg
import pytest

from duet_machines.cli.duetmachines import PAGE_INFO, Failure
from support.provider import error, uses_tools

MODEL = "... on Model { uid probedAt listPrice { origin tiers { input cachedInput output } } priceHistory { origin } }"


@pytest.fixture
def name(duet):
    """Its model is removed afterwards, since its price could otherwise reach other tests' traffic."""
    yield (made := f"model-{secrets.token_hex(4)}")
    with suppress(Failure):
        duet.operator.mutate("removeModel", name=made)


def add(duet, name, **fields):
    return duet.operator.mutate("addModel", MODEL, model={"name": name, **fields})


def catalog(workspace):
    document = f"""query($after: String) {{
      models(after: $after) {{ nodes {{ name provider {{ name }} }} {PAGE_INFO} }} }}"""
    return {model["name"]: model for model in workspace.client.each(document)}


def test_a_model_is_admitted_once_it_has_called_a_tool_and_taken_the_result(duet, team, provider, name):
    provider.scripts[name] = uses_tools
    added = add(duet, name, baseUrl=f"{provider.url}/chat/completions/")
    assert added["probedAt"]
    assert added["listPrice"] is None
    assert [call.last["role"] for call in provider.calls[name]] == ["user", "tool"]
    assert provider.calls[name][0].request.path.endswith("/v1/chat/completions")
    assert catalog(team)[name] == {"name": name, "provider": None}


@pytest.mark.parametrize(
    ("script", "saying"),
    [("I cannot.", "no valid tool call.*I cannot"), (lambda _: error(400, "no tools here"), "no tools here")],
)
def test_a_model_that_fails_the_probe_is_not_added(duet, provider, name, refused, script, saying):
    provider.scripts[name] = script
    with refused("TOOL_PROBE_FAILED", saying):
        add(duet, name, baseUrl=provider.url)
    assert name not in catalog(duet.operator)
    assert add(duet, name, baseUrl=provider.url, skipToolProbe=True)["probedAt"] is None


def test_a_published_price_applies_until_the_operator_sets_one_and_history_is_kept(duet, provider, name):
    same = {"baseUrl": provider.url, "servedAs": "gpt-4o", "skipToolProbe": True}
    published = add(duet, name, **same)
    assert published["listPrice"] == {
        "origin": "PUBLISHED",
        "tiers": [{"input": "2.50", "cachedInput": "1.25", "output": "10.00"}],
    }
    for _ in range(2):
        own = add(duet, name, price={"input": "0.0000001", "output": "3"}, **same)
    assert (own["uid"], own["listPrice"]["tiers"][0]["input"]) == (published["uid"], "0.0000001")
    assert own["priceHistory"] == [{"origin": "PUBLISHED"}, {"origin": "OPERATOR"}]
    repeated, repriced = duet.operator.json("audit", "--limit", "2")["entries"]
    assert ("price" in repeated["details"], repriced["details"]["price"][0]["output"]) == (False, "3")


def test_the_same_name_at_another_url_is_another_model_with_no_inherited_price(duet, provider_host, name):
    first = add(
        duet,
        name,
        baseUrl=provider_host.new_provider().url,
        skipToolProbe=True,
        price={"input": "1", "output": "1"},
    )
    second = add(duet, name, baseUrl=provider_host.new_provider().url, skipToolProbe=True)
    assert (second["uid"] != first["uid"], second["listPrice"]) == (True, None)


def test_a_provider_known_by_name_is_off_without_its_key(duet, name, refused):
    known = duet.operator.ask("{ providers(first: 4) { nodes { name isOn keyVariable } } }")["nodes"]
    assert {provider["name"]: provider["isOn"] for provider in known} == dict.fromkeys(
        ["openai", "google", "anthropic", "together"], False
    )
    with refused("PROVIDER_OFF", "OPENAI_API_KEY"):
        add(duet, name, provider="openai", skipToolProbe=True)


def test_a_second_key_at_one_url_does_not_change_how_the_first_model_is_called(team, model, provider):
    live, candidate = model("Yes.", apiKey="sk-one"), model("Yes.", apiKey="sk-two")
    team.apply(live)
    team.check(candidate)
    assert [provider.calls[name][0].headers["authorization"] for name in (live, candidate)] == [
        "Bearer sk-one",
        "Bearer sk-two",
    ]


async def test_no_key_is_stored_in_the_clear(duet_database_url, team, model, provider):
    model("Yes.", apiKey="sk-provider-secret")
    team.apply(name="Findable", endpoint=provider.url, key="sk-endpoint-secret")
    connection = await asyncpg.connect(duet_database_url)
    everything = await connection.fetchval("SELECT schema_to_xml('public', false, false, '')::text")
    await connection.close()
    assert "Findable" in everything
    assert [
        secret for secret in ("sk-provider-secret", "sk-endpoint-secret", team.key) if secret in everything
    ] == []


def test_a_removed_model_cannot_be_checked_and_past_checks_keep_it(duet, team, model, refused):
    team.apply(model("Yes."))
    candidate = model("Yes.")
    uid = team.check(candidate)["uid"]
    duet.operator.mutate("removeModel", name=candidate)
    assert team.ended(uid)["candidate"]["model"]["name"] == candidate
    with refused("MODEL_NOT_IN_CATALOG"):
        team.start_check(candidate)
