"""Lists, releases and shutdowns as people meet them, through the command and a running server."""

import secrets
from datetime import UTC, datetime, timedelta

import pytest

from support.gateway import Connected
from support.lists import KEY, ModelList, openai, together
from support.product import Enum, eventually
from support.provider import uses_tools


@pytest.fixture
def name():
    return f"listed-{secrets.token_hex(4)}"


@pytest.fixture
def listing(duet, model, provider):
    """The server is shared, so the list is turned off again afterwards."""

    def start(format_, *models):
        made = ModelList(provider, format_, models)
        model("Yes.", apiKey=KEY)
        changed = duet.operator.json("providers", "set", made.url, "--list-format", format_)
        assert changed["provider"]["list_format"] == format_
        return made

    yield start
    duet.operator.mutate("updateProvider", provider=provider.url, settings={"listFormat": Enum("NONE")})


@pytest.fixture
def watching(team, model):
    """Left on, the watch would check the models of every later test."""
    team.apply(model("Yes."))
    yield
    team.mutate("setReleaseWatch", agent="Desk", isOn=False)


def settled_releases(team, number):
    def settled():
        found = team.ask("{ releaseChecks { nodes { status check { endedAt } } } }")["nodes"]
        ended = [r for r in found if r["status"] == "NOT_CHECKED" or (r["check"] and r["check"]["endedAt"])]
        return len(ended) == number

    eventually(settled)
    return team.json("releases", "list", "--agent", "Desk")["releases"]


def test_a_listed_model_is_shown_cannot_be_checked_and_is_added_by_name(duet, team, listing, model, name):
    made = listing("together", together(name, (0.2, 0.1, 0.6)))
    assert "No published price changed." in duet.operator.command("models", "refresh").stdout
    seen = team.json("models", "listed")
    (shown,) = seen["models"]
    assert (shown["name"], shown["price"]["output"]) == (name, "0.60")
    assert (shown["provider_name"], seen["providers"]) == (None, None)
    assert f"{made.url}: read 20" in duet.operator.command("models", "listed").stdout

    team.apply(model("Yes."))
    error = team.json("check", "--agent", "Desk", "--model", name, exits=3)["error"]
    assert "cannot be checked or used until it is added" in error["message"]

    made.provider.scripts[name] = uses_tools
    assert "0.20, 0.10, 0.60" in duet.operator.command("models", "add", name).stdout
    assert team.json("models", "listed")["models"] == []
    made.models = [together(name, (0.1, 0.1, 0.5))]
    refreshed = duet.operator.command("models", "refresh", "--provider", made.url)
    assert "is 0.10, 0.10, 0.50 (was 0.20, 0.10, 0.60)" in refreshed.stdout
    duet.operator.mutate("removeModel", name=name)


def test_a_worker_reads_a_list_unasked_and_a_failure_is_shown_to_the_operator(duet, team, listing, name):
    made = listing("openai", openai(name, "2027-01-14"))
    eventually(lambda: team.ask("{ listedModels { totalCount } }")["totalCount"], pause=0.5)
    made.models = []
    assert "listed no chat models" in duet.operator.json("models", "refresh", exits=3)["error"]["message"]
    shown = duet.operator.command("models", "listed").stdout
    assert [each for each in (name, "2027-01-14", "listed no chat models") if each not in shown] == []
    assert team.json("models", "refresh", exits=3)["error"]["code"] == "FORBIDDEN"


def test_a_known_provider_without_a_key_is_not_asked(duet, refused):
    with refused("PROVIDER_OFF"):
        duet.operator.mutate("refreshCatalog", provider="openai")


@pytest.mark.usefixtures("watching")
def test_a_release_is_checked_and_its_verdict_reaches_the_channels(duet, team, model, receivers):
    assert team.json("releases", "status", "--agent", "Desk")["is_on"] is False
    started = team.command("releases", "watch", "--agent", "Desk", "--budget", "1")
    assert "at most 10 simulated conversations" in started.stdout
    worse = model("No.")
    alert, _ = receivers.one_each("VERDICT")
    passed_over = model("Yes.")

    later, first = settled_releases(team, 2)
    assert (first["model"]["name"], first["check"]["verdict"]) == (worse, "regressed")
    assert alert["subjectUid"] == first["check"]["uid"]
    assert (later["model"]["name"], later["status"]) == (passed_over, "not_checked")
    assert "not checked: The watch" in team.command("releases", "list").stdout
    assert "Raise the budget" in team.command("releases", "status", "--agent", "Desk").stdout
    assert duet.new_workspace().json("releases", "list") == {"releases": []}
    assert team.json("releases", "unwatch", "--agent", "Desk")["is_on"] is False


@pytest.mark.usefixtures("watching")
def test_a_watch_is_for_admins_and_says_what_stands_in_its_way(team, provider, refused):
    member, admin = (team.with_key(role)[0] for role in ("MEMBER", "ADMIN"))
    for is_on in (True, False):
        with refused("FORBIDDEN"):
            member.mutate("setReleaseWatch", agent="Desk", isOn=is_on)
    with refused("INVALID_INPUT", "1 to 1,000"):
        admin.mutate("setReleaseWatch", agent="Desk", isOn=True, monthlyChecks=0)
    team.apply(name="Remote", endpoint=provider.url)
    with refused("ENDPOINT_AGENT"):
        admin.mutate("setReleaseWatch", agent="Remote", isOn=True)
    team.apply("unheard-of")
    assert "would not be checked. The model" in admin.command("releases", "watch", "--agent", "Desk").stdout


def test_a_shutdown_names_the_candidates_in_one_alert_and_on_the_agent(duet, team, listing, model, receivers):
    live, doomed_too = model("Yes."), model("Yes.", "0.01,0.01,0.01")
    regressed, cheap = model("No.", "0.02,0.02,0.02"), model("Yes.", "1,1,1")
    dear, passed = model("Yes.", "5,5,5"), model("Yes.", "9,9,9")
    team.apply(live)
    assert [team.check(each)["verdict"] for each in (regressed, passed)] == ["regressed", "pass"]
    listing("openai", openai(live, "2099-01-14"), openai(doomed_too, "2099-06-01"))
    for _ in range(2):
        duet.operator.mutate("refreshCatalog")

    alert, _ = receivers.one_each("SHUTDOWN")
    advice = f"Candidates to check: {passed}, {cheap}, {dear}."
    assert alert["text"] == f"Desk runs on {live}, which shuts down on 2099-01-14.\n{advice}"
    assert advice in team.command("agents", "list").stdout
    (warning,) = team.json("releases", "shutdowns", "--agent", "Desk")["shutdowns"]
    assert (warning["model"], warning["shutdown_date"]) == (live, "2099-01-14")
    assert duet.new_workspace().json("releases", "shutdowns") == {"shutdowns": []}


def test_recent_traffic_and_the_gateway_say_what_an_agent_runs(duet, team, traffic, listing, provider, name):
    def called(model, days_ago):
        started = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
        reply = {"role": "assistant", "content": "Hello", "model": model}
        return {"id": model, "started_at": started, "messages": [{"role": "user", "content": "Hi"}, reply]}

    snapshot, former = f"{name}-2024-07-18", f"{name}-former"
    traffic.send(called(name, 0), called(snapshot, 1), called(former, 9))
    with Connected(team, provider, name="Routed") as gateway:
        gateway.set_upstream("INCUMBENT", former)
    listing("openai", *(openai(each, "2099-01-14") for each in (name, snapshot, former)))
    duet.operator.mutate("refreshCatalog")
    found = team.json("releases", "shutdowns")["shutdowns"]
    assert [(each["agent"]["name"], each["model"]) for each in found] == [
        ("Support", name),
        ("Routed", former),
    ]
