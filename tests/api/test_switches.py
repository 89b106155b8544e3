from datetime import UTC, datetime, timedelta

import httpx
import pytest
from aiohttp import web

from duet_machines.core.chat.usage import Usage
from duet_machines.core.conversations.values import ModelCall, Record
from duet_machines.core.switches.guard import look_at_switches
from duet_machines.core.switches.names import Names
from duet_machines.plugins import Snapshot
from support.product import case, eventually
from support.provider import in_turn
from support.savings import Switching


def ago(**time):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(**time)


@pytest.fixture
def agent(team, model):
    return Switching(team, model)


def moves(agent):
    return [(each["from_model"], each["to_model"], each["status"]) for each in agent.switches()]


def live_model(team):
    return team.ask('{ agent(agent: "Desk") { liveConfiguration { model } } }')["liveConfiguration"]["model"]


class TestSwitchLive:
    def test_it_runs_the_agent_on_the_candidate_until_it_is_reverted(self, team, model):
        live, cheap = model("Yes."), model("Yes.")
        team.apply(live)
        check = team.check(cheap)["uid"]
        assert f"duetmachines switches live {check}" in team.command("checks", "show", check).stdout
        switch = team.json("switches", "live", check)
        assert (switch["status"], switch["verified_by"]["uid"], live_model(team)) == ("live", check, cheap)
        assert not team.ended(check)["offers_switch_live"]
        assert team.json("switches", "revert", switch["uid"])["status"] == "reverted"
        assert live_model(team) == live
        assert team.json("switches", "revert", switch["uid"], exits=3)["error"]["code"] == "CONFLICT"

    def test_it_is_refused_where_it_would_move_no_traffic(self, team, model, provider, refused):
        live, cheap = model("Yes."), model("Yes.")
        team.apply(live)
        check = team.check(cheap)["uid"]
        made = team.json("switches", "add", "--agent=Desk", "--from", live, "--to", cheap)["uid"]
        with refused("CONFLICT", "has already switched"):
            team.mutate("switchLive", check=check)
        team.json("switches", "dismiss", made)
        assert team.ended(check)["offers_switch_live"]
        upstream = ("--base-url", provider.url, "--model", live, "--price=1,1,1", "--rpm=60")
        team.json("gateway", "connect", "--agent=Desk", *upstream)
        with refused("CONFLICT", "The gateway chooses"):
            team.mutate("switchLive", check=check)
        assert (team.ended(check)["offers_switch_live"], live_model(team)) == (False, live)

    def test_the_route_switches_once(self, duet, team, model):
        agent = team.apply(model("Yes."))["agent"]["uid"]
        team.apply(model("Yes."), name="Other")
        body = {"check": team.check(cheap := model("Yes."))["uid"]}

        def post(to=agent, key=team.key, **sent):
            headers = {"authorization": f"Bearer {key}"}
            return httpx.post(
                f"{team.url}/api/agents/{to}/switches", headers=headers, trust_env=False, **sent
            )

        assert post(key="wrong", json=body).status_code == 401
        assert post(key=duet.new_workspace().key, json=body).status_code == 404
        assert post("Other", json=body).status_code == 404
        assert post(content=b"\xff{").status_code == post(json={}).status_code == 400
        made, again = post(json=body), post(json=body)
        assert (made.status_code, made.json()["to_model"]) == (201, cheap)
        assert (again.status_code, again.json()["error"]["code"]) == (409, "NOT_QUALIFIED")

    def test_it_is_refused_without_a_pass_that_still_stands(self, team, model, refused):
        live = model("Yes.")
        team.apply(live)

        def refuses(check, saying, code="NOT_QUALIFIED"):
            with refused(code, saying):
                team.mutate("switchLive", check=check["uid"])

        refuses(team.check(model("No.")), "gave regressed")
        refuses(team.check(live), "one model on both sides", "CONFLICT")
        lucky = team.check(fading := model(in_turn(*["Yes."] * 3, "No.")))
        team.check(fading)
        refuses(lucky, "has since regressed")
        stale = team.check(model("Yes."))
        team.apply(model("No."))
        refuses(stale, "no longer live")
        refuses(team.check(model("No.")), "proves nothing")
        assert team.ask("{ alerts(first: 1) { nodes { title } } }")["nodes"][0]["title"].endswith(
            "proves nothing"
        )
        listed = team.ask("{ agents { nodes { checks { nodes { provesNothing } } } } }")["nodes"][0]["checks"]
        assert [check["provesNothing"] for check in listed["nodes"]] == [True] + [False] * 5

    def test_later_edits_are_not_reverted_and_another_model_ends_it(self, team, model, refused):
        live, cheap = model("Yes."), model("Yes.")
        team.apply(live)
        uid = team.json("switches", "live", team.check(cheap)["uid"])["uid"]
        team.apply(cheap, prompt="Be brief.")
        with refused("CONFLICT", "would undo that too"):
            team.mutate("revertSwitch", uid=uid)
        team.apply(live, prompt="Be brief.")
        assert team.json("switches", "show", uid)["status"] == "reverted"


class TestDetection:
    def test_the_order_of_arrival_makes_no_difference(self, agent):
        agent.talk("b", 20, ago(days=3))
        assert moves(agent) == []
        agent.talk("a", 20, ago(days=9))
        assert moves(agent) == [("a", "b", "live")]
        agent.talk("b", 1, first := ago(days=5))
        assert datetime.fromisoformat(agent.switches()[0]["switched_at"]) == first
        agent.talk("b", 20, ago(days=12))
        assert moves(agent) == [("b", "a", "live")]

    @pytest.mark.parametrize(
        ("first", "second"),
        [
            ("gpt-4o", "gpt-4o-2024-08-06"),
            ("claude-3-5-haiku-latest", "anthropic/claude-3-5-haiku@20241022"),
            ("gpt-4-0613", "GPT-4"),
        ],
    )
    def test_another_name_for_the_same_model_is_no_switch(self, agent, first, second):
        agent.talk(first, 2, ago(days=9))
        agent.talk(second, 2, ago(days=8))
        agent.talk("gpt-4o-mini", 2, ago(days=7))
        assert [to for _, to, _ in moves(agent)] == ["gpt-4o-mini"]

    def test_a_stray_model_is_provisional_and_ends_nothing(self, agent):
        agent.talk(agent.dear, 20, ago(days=9))
        agent.talk(agent.cheap, 20, ago(days=8))
        agent.talk("stray", 1, ago(days=7))
        agent.talk(agent.cheap, 20, ago(days=6))
        assert moves(agent) == [(agent.dear, agent.cheap, "live"), (agent.cheap, "stray", "provisional")]
        assert sum(line["actual"]["conversations"] for line in agent.lines()) == 41
        agent.talk("stray", 20, ago(days=4))
        assert [status for *_, status in moves(agent)] == ["superseded", "live"]

    def test_a_burst_on_a_quiet_day_ends_nothing(self, agent):
        agent.talk(agent.dear, 20, ago(days=9))
        agent.talk(agent.cheap, 20, ago(days=8))
        agent.talk("burst", 15, ago(days=6))
        for days in (4, 3, 2):
            agent.talk(agent.cheap, 100, ago(days=days))
        assert [status for *_, status in moves(agent)] == ["live", "provisional"]
        assert (
            "the guard sends no alert"
            in agent.team.command("switches", "show", agent.switches()[1]["uid"]).stdout
        )

    def test_going_back_without_saying_so_is_pointed_out(self, agent):
        agent.talk(agent.dear, 20, ago(days=9))
        agent.talk(agent.cheap, 40, ago(days=5))
        (switch,) = agent.switches()
        assert agent.team.json("switches", "show", switch["uid"])["warnings"] == []
        agent.talk(agent.dear, 60, ago(days=2))
        (warning,) = agent.team.json("switches", "show", switch["uid"])["warnings"]
        assert warning.startswith("Only 40 of 100 conversations")

    def test_it_follows_the_step_that_was_costliest_though_the_switch_made_it_cheap(self, agent, model):
        def talk(name, router, answerer, days):
            steps = {"router": router, "answer": answerer}
            calls = [ModelCall(each, Usage(1000, 100), step=step) for step, each in steps.items()]
            snapshots = [Snapshot(each, step=step) for step, each in steps.items()]
            agent.upload(Record(name, ago(days=days), calls=calls, snapshots=snapshots))

        cheapest = model("Yes.", "0.1,0.1,0.1")
        talk("1", agent.cheap, agent.dear, 9)
        talk("2", agent.cheap, cheapest, 8)
        assert moves(agent) == [(agent.dear, cheapest, "live")]
        for number in range(9):
            talk(f"later {number}", agent.cheap, cheapest, 7)
        talk("other router", "another", cheapest, 6)
        assert moves(agent) == [(agent.dear, cheapest, "live")]

    def test_it_is_verified_by_a_pass_from_before_it_and_not_by_one_from_after(self, agent, model):
        agent.apply(model=agent.dear, prompt="Be helpful.", tests=[case()])
        agent.talk(agent.dear, 1, ago(days=9))
        agent.talk(early := model("Yes."), 20, ago(days=8))
        agent.team.check(early, agent.name)
        check = agent.team.check(agent.cheap, agent.name)["uid"]
        agent.talk(agent.cheap, 1, datetime.now(UTC))
        assert [each["verified_by"] and each["verified_by"]["uid"] for each in agent.switches()] == [
            None,
            check,
        ]

    def test_admins_can_redate_dismiss_and_add(self, agent, refused):
        team = agent.team
        agent.talk("a", 2, ago(days=9))
        agent.talk("b", 2, ago(days=5))
        (uid,) = (each["uid"] for each in agent.switches())
        with refused("FORBIDDEN"):
            team.with_key("MEMBER")[0].mutate("dismissSwitch", uid=uid)
        with refused("INVALID_INPUT", "cannot be dated"):
            team.mutate("redateSwitch", uid=uid, at=ago(days=-1).isoformat())
        team.json("switches", "redate", uid, "--at", (corrected := ago(days=4)).isoformat())
        agent.talk("b", 1, ago(days=6))
        agent.talk("b", 1, ago(days=3))
        assert datetime.fromisoformat(agent.switches()[0]["switched_at"]) == corrected
        assert agent.json("switches", "add", "--from=a", "--to=b", exits=3)["error"]["code"] == "CONFLICT"
        snapshot = agent.json("switches", "add", "--from=b", "--to=b-2024-08-06", exits=3)
        assert "names of one model" in snapshot["error"]["message"]
        team.json("switches", "dismiss", uid)
        assert (moves(agent), agent.lines()) == ([("a", "b", "dismissed")], [])
        team.json("switches", "restore", uid)
        agent.json("switches", "add", "--from=b", "--to=a", "--at", ago(days=1).isoformat())
        assert moves(agent) == [("a", "b", "superseded"), ("b", "a", "live")]


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        ("command-r", "command-r-08-2024", True),
        ("gemini-2.5-flash-preview-05-20", "gemini-2.5-flash-preview-09-2025", True),
        ("gpt-4-1106-preview", "gpt-4-0125-preview", True),
        ("gpt-4o ", "openai:gpt-4o", True),
        ("claude-3-5-haiku-20241022", "us.anthropic.claude-3-5-haiku-20241022-v1:0", True),
        ("anthropic.claude-3-5-sonnet-20240620-v1:0", "anthropic.claude-3-5-sonnet-20241022-v2:0", True),
        ("llama3:8b", "qwen3:8b", False),
        ("llama3:8b", "llama3:70b", False),
        ("claude-sonnet-4", "claude-sonnet-4-5", False),
        ("gpt-4.1", "gpt-4", False),
        ("deepseek-v2", "deepseek-v3", False),
        ("gpt-4o", "ft:gpt-4o:shop::a1", False),
    ],
)
def test_which_names_are_of_one_model(first, second, are_one):
    assert (len(Names({}).models([first, second])) == 1) is are_one


def alerts_of(team):
    return team.ask("{ alerts(kind: OUTCOME_GUARD) { nodes { title text status } } }")["nodes"]


class TestGuard:
    def test_a_loss_alerts_once_and_reaches_a_channel_that_is_added_later(self, agent, provider):
        agent.talk(agent.dear, 200, ago(days=9), resolved=120)
        agent.talk(agent.cheap, 200, ago(days=2), resolved=80)
        (alert,) = eventually(lambda: alerts_of(agent.team))
        assert alert["title"] == f"Support: resolved fell from 60.0% to 40.0% (p = 9.2e-05) on {agent.cheap}"
        assert f"For your coding agent: On {ago(days=2):%Y-%m-%d}" in alert["text"]
        listed = agent.team.ask('{ switches(agent: "Support") { nodes { guardAlert { title } } } }')
        assert listed["nodes"] == [{"guardAlert": {"title": alert["title"]}}]
        (switch,) = agent.switches()
        shown = agent.team.command("switches", "show", switch["uid"]).stdout
        assert (switch["status"], "is not delivered" in shown, "significantly worse" in shown) == (
            "live",
            True,
            True,
        )

        received = []

        async def take(request):
            received.append(await request.json())
            return web.Response(text="ok")

        provider.routes = take
        agent.team.mutate("addAlertChannel", channel={"type": "slack", "url": provider.url})
        agent.talk(agent.cheap, 600, ago(days=1), resolved=0)
        eventually(lambda: alerts_of(agent.team)[0]["status"] == "DELIVERED")
        assert (len(received), len(alerts_of(agent.team))) == (1, 1)

    def test_chance_a_gain_and_a_loss_past_the_window_send_nothing(self, team, model):
        for name, days, resolved in (("Chance", 2, 96), ("Gain", 2, 180), ("Past", 20, 20), ("Loss", 2, 20)):
            agent = Switching(team, model, name)
            agent.talk(agent.dear, 200, ago(days=days + 5), resolved=120)
            agent.talk(agent.cheap, 200, ago(days=days), resolved=resolved)
            (switch,) = agent.switches()
            if name == "Chance":
                rate, issues = team.json("switches", "show", switch["uid"])["guard"]["rates"]
                assert (0.01 < rate["p"] < 0.05, rate["is_significant"]) == (True, False)
                assert "has been judged" in issues["why_not_compared"]
        assert [each["title"][:4] for each in eventually(lambda: alerts_of(team))] == ["Loss"]
        team.json("switches", "guard", "--agent=Past", "--days=30")
        eventually(lambda: len(alerts_of(team)) > 1)
        assert sorted(each["title"][:4] for each in alerts_of(team)) == ["Loss", "Past"]

    def test_a_trial_long_before_does_not_use_up_the_window(self, agent):
        agent.talk(agent.dear, 200, ago(days=30), resolved=120)
        agent.talk(agent.cheap, 1, ago(days=25), resolved=1)
        agent.talk(agent.dear, 200, ago(days=20), resolved=120)
        agent.talk(agent.cheap, 200, ago(days=2), resolved=40)
        (alert,) = eventually(lambda: alerts_of(agent.team))
        assert "resolved fell from 60.0% to 20.0%" in alert["title"]
        assert "took over on" in agent.team.command("switches", "show", agent.switches()[0]["uid"]).stdout

    def test_a_good_outcome_that_is_no_longer_sent_at_all_is_a_loss(self, agent):
        agent.talk(agent.dear, 60, ago(days=9), resolved=60)
        agent.talk(agent.dear, 40, ago(days=8))
        agent.talk(agent.cheap, 100, ago(days=2))
        (alert,) = eventually(lambda: alerts_of(agent.team))
        assert "resolved fell from 60.0% to 0.0%" in alert["title"]
        assert agent.json("savings")["net"] == "-117.00"

    def test_a_later_date_begins_the_looks_again(self, dated):
        start = dated.now
        agent = Switching(dated.new_workspace(), lambda _, price: price)
        dated.now = start + timedelta(days=14, hours=5)
        agent.talk(agent.dear, 200, start - timedelta(days=5), resolved=120)
        agent.talk(agent.dear, 200, start + timedelta(days=5), resolved=120)
        uid = agent.json(
            "switches", "add", "--from", agent.dear, "--to", agent.cheap, "--at", start.isoformat()
        )["uid"]
        dated.run(look_at_switches(dated.runtime))
        agent.team.json("switches", "redate", uid, "--at", f"{start + timedelta(days=13):%Y-%m-%d %H:%M} UTC")
        agent.talk(agent.cheap, 100, start + timedelta(days=13), resolved=20)
        dated.run(look_at_switches(dated.runtime))
        assert len(alerts_of(agent.team)) == 1

    @pytest.mark.parametrize("days", [0, 91])
    def test_its_days_are_from_1_to_90(self, agent, days):
        assert agent.json("switches", "guard", f"--days={days}", exits=3)["error"]["code"] == "INVALID_INPUT"
        assert agent.json("switches", "guard") == {"days": 14}
