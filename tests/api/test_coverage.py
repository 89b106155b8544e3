import json
import threading

import pytest

from support import airline
from support.product import eventually
from support.provider import calls, error, held_until
from support.shop import PROMPT, TOOLS, errand, good_agent, talk
from support.traffic import Traffic, ago, answer, chat, needs_samples

OUTCOMES = [{"name": "resolved", "polarity": "good"}, {"name": "escalated", "polarity": "bad"}]


@pytest.fixture
def plain(shop):
    shop.choose_judge(None)
    return shop


def test_tests_in_code_are_built_and_find_a_regression_with_no_judge(plain):
    plain.send(errand("a", "lookup_order", "A1", ended=False), errand("b", "refund", "A2"))
    built = plain.json("tests", "build")
    assert (built["built"], built["reservation"]["used"], plain.usage("judged")["used"]) == (2, 4, 0)
    assert {name: test["basis"] for name, test in plain.tests().items()} == {
        "lookup_order (a)": "IMITATION",
        "refund (b)": "IMITATION",
    }

    assert plain.json("check", "--model", plain.model(good_agent))["verdict"] == "pass"
    careless = plain.model(
        lambda call: "Done." if call.last["role"] == "tool" else calls(("refund", {"order_id": "A2"}))
    )
    checked = plain.json("check", "--model", careless, exits=1)
    assert {test["name"]: test["outcome"] for test in checked["tests"]} == {
        "lookup_order (a)": "regressed",
        "refund (b)": "held",
    }


def test_only_good_conversations_are_used_and_each_test_says_why_it_was_taken_for_one(shop):
    shop.apply(outcomes=OUTCOMES, graders=[{"category": "Tone", "expect": {"never_says": "whatever"}}])
    faults = {"reply": "I guarantee it."}
    shop.judged(
        errand("judged", "refund", "A1"),
        errand("resolved", "refund", "A2", outcomes={"resolved": True}),
        errand("labelled", "refund", "A3", **faults),
        errand("unresolved", "refund", "A4", outcomes={"resolved": False}),
        errand("escalated", "refund", "A5", outcomes={"resolved": True, "escalated": True}),
        errand("issue", "refund", "A6", outcomes={"resolved": True}, **faults),
        errand("graded", "refund", "A7", "Whatever."),
        errand("labelled bad", "refund", "A8", outcomes={"resolved": True}),
    )
    shop.json("label", "labelled", "pass")
    shop.json("label", "labelled bad", "fail")
    built = shop.json("tests", "build")
    assert [(test["name"], test["basis"]) for test in built["tests"]] == [
        ("Get a refund (labelled)", "label"),
        ("Get a refund (resolved)", "outcome"),
        ("Get a refund (judged)", "judgment"),
    ]
    assert any("Left out 5 conversations" in note for note in built["notes"])


def test_a_rare_tool_gets_its_test_before_a_common_one_gets_a_second(plain):
    plain.send(
        errand("rare", "refund", "A0", started_at=ago(days=3)),
        *(errand(f"c{n}", "lookup_order", f"A{n}") for n in range(1, 60)),
    )
    assert [test["name"].split()[0] for test in plain.json("tests", "build", "--count", 2)["tests"]] == [
        "lookup_order",
        "refund",
    ]
    assert plain.json("tests", "build", "--count", 2) == {"built": 0, "tests": []}
    assert (plain.json("tests", "build", "--count", 5)["built"], len(plain.tests())) == (3, 5)


def test_the_same_question_makes_one_test(plain):
    plain.send(*(errand(f"c{n}", "refund", "A1") for n in range(5)))
    assert plain.json("tests", "build")["built"] == 1


@pytest.mark.parametrize("second", ["I would rather not.", error(400, "no")], ids=["fails", "breaks"])
def test_a_test_is_kept_only_if_live_passes_it_both_times(plain, second):
    answers = iter([good_agent, lambda _: second])
    plain.agent = lambda call: good_agent(call) if call.last["role"] == "tool" else next(answers)(call)
    plain.send(errand("a", "refund", "A1"))
    built = plain.json("tests", "build", exits=1)
    assert (built["built"], built["tests"][0]["kept"], plain.tests()) == (0, False, {})
    assert built["tests"][0]["reason"]


def test_the_preview_says_what_it_reserves_and_a_short_plan_refuses_it(plain, refused):
    plain.send(*(errand(f"c{n}", "refund", f"A{n}", outcomes={"reward": True}) for n in range(3)))
    plain.plan(simulated=5)
    assert plain.json("tests", "build", "--preview", "--count", 2)["reserves"] == 4
    assert (
        "reward, which the agent does not declare"
        in plain.command("tests", "build", "--preview", "--count", 2).stdout
    )
    with refused("ALLOWANCE_EXCEEDED", "needs 6 simulated conversations and the plan has 5"):
        plain.team.mutate("startCoverageBuild", agent=plain.uid)
    assert (plain.usage("simulated"), plain.provider.calls) == ({"used": 0, "reserved": 0}, {})


def test_nothing_to_build_from_is_explained(plain, refused):
    with refused("NOTHING_TO_BUILD", "no conversations with text"):
        plain.team.mutate("startCoverageBuild", agent=plain.uid)
    plain.apply(model=plain.live, prompt=PROMPT)
    plain.send(talk("chat"))
    with refused("NOTHING_TO_BUILD", "would need a verifier"):
        plain.team.mutate("startCoverageBuild", agent=plain.uid)


def test_no_suite_is_built_that_a_model_which_refuses_everything_would_pass(plain, refused):
    plain.json("tests", "read-only", "lookup_order")
    plain.send(talk("chat"))
    with refused("NOTHING_TO_BUILD", "refuses everything"):
        plain.team.mutate("startCoverageBuild", agent=plain.uid)
    plain.send(errand("lookup", "lookup_order", "A1"))
    plain.agent = mute = "I cannot help."
    assert "None is kept" in plain.json("tests", "build", exits=1)["notes"][-1]
    plain.agent = good_agent
    assert plain.json("tests", "build")["built"] == 2
    assert plain.json("check", "--model", plain.model(mute), exits=1)["verdict"] == "regressed"


def test_one_build_at_a_time_and_a_cancelled_one_keeps_nothing(plain, refused):
    plain.agent = held_until(released := threading.Event(), "Hm.")
    plain.send(errand("a", "refund", "A1"))
    uid = plain.json("tests", "build", "--no-wait")["uid"]
    with refused("CONFLICT", uid):
        plain.team.mutate("startCoverageBuild", agent=plain.uid)
    plain.team.json("jobs", "cancel", uid)
    released.set()
    assert (plain.tests(), plain.usage("simulated")["reserved"]) == ({}, 0)
    assert [(job["uid"], job["status"]) for job in plain.json("jobs", "list")["jobs"]] == [(uid, "cancelled")]


def test_the_judge_marks_read_only_tools_unless_the_user_has(shop):
    shop.judged(errand("a", "refund", "A1"))
    assert "may call them freely: lookup_order." in shop.command("tests", "build", "--preview").stdout
    shop.json("tests", "build")
    (test,) = shop.tests().values()
    only, rubric = test["definition"]["expect"]
    assert (only["only_calls"]["optional"], list(rubric)) == ([{"tool": "lookup_order"}], ["rubric"])

    shop.json("tests", "read-only", "--none")
    shop.judged(errand("b", "refund", "A2"))
    shop.json("tests", "build", "--code-only")
    assert shop.tests()["Get a refund (b)"]["definition"]["expect"] == [
        {"only_calls": {"required": [{"tool": "refund", "with": {"order_id": "A2"}}]}}
    ]
    assert len(shop.judge.asked["marks"]) == 1
    assert "Did you mean 'refund'" in shop.command("tests", "read-only", "refnud").stderr


def test_a_test_keeps_its_own_prompt_values_and_redacted_text_still_matches(plain):
    plain.apply(
        model=plain.live, prompt="Today is {{date}}. Sell shoes.", values={"date": "Monday"}, tools=TOOLS
    )
    using = calls(("refund", {"order_id": "jo@shoes.example"}))
    result = {"role": "tool", "tool_call_id": using["tool_calls"][0]["id"], "content": "ok"}
    plain.send(
        chat(
            "c",
            "jo@shoes.example",
            answer(None, **using),
            result,
            answer(),
            config={"prompt": "Today is Friday. Sell shoes."},
        )
    )
    plain.agent = lambda call: (
        "Done." if call.last["role"] == "tool" else calls(("refund", {"order_id": call.question}))
    )
    assert plain.json("tests", "build")["built"] == 1
    first, *_, last = plain.provider.calls[plain.live]
    assert (first.messages[0]["content"], last.last["content"]) == ("Today is Friday. Sell shoes.", "ok")
    assert "jo@shoes" not in json.dumps(plain.tests())


def test_only_the_agents_own_step_is_replayed(plain):
    plain.team.mutate("updateAgent", agent=plain.uid, step="desk")
    question, *rest = errand("c", "refund", "A1")["messages"]
    routed = [question | {"step": "router"}, answer("refunds", step="router")]
    steps = {"assistant": "desk", "tool": "tools"}
    plain.send(chat("c", *routed, *(each | {"step": steps[each["role"]]} for each in rest)))
    plain.json("tests", "build")
    (test,) = plain.tests().values()
    assert [each["result"] for each in test["definition"]["recorded_results"]] == ['{"order": "A1"}']
    assert test["definition"]["customer"] == {"prefix": [{"role": "user", "content": "Please refund A1."}]}


def test_a_verdict_says_what_its_tests_cover_and_what_they_leave(shop):
    shop.judged(
        *(errand(f"r{n}", "refund", f"A{n}") for n in range(3)),
        errand("l", "lookup_order", "A9"),
        talk("hello"),
    )
    failing = {"name": "Live fails it", "customer": {"says": "Hi"}, "expect": {"calls": "lookup_order"}}
    shop.apply(tests=[failing])
    shop.json("tests", "build", "--count", 1)
    done = shop.command("check", "--model", shop.model(good_agent))
    card = " ".join(done.stdout.replace("│", " ").split())
    assert "Covers 60% of the latest 5 conversations" in card
    assert "Tested tools: refund (3). Untested tools: lookup_order (1)." in card
    assert "Arguments that no test checks: refund(reason)." in card
    assert "Tested intents: Get a refund (3). Untested intents: Say hello (1), Track an order (1)." in card


def test_a_deleted_conversation_takes_its_text_out_of_tests_and_replays(plain):
    plain.send(errand("secret", "refund", "A7777"))
    uid = plain.json("tests", "build")["uid"]
    check = plain.json("check", "--model", plain.model("No."), exits=1)["uid"]
    plain.apply(tests=[plain.tests()["refund (secret)"]["definition"] | {"name": "Renamed"}])
    plain.json("conversations", "delete", "secret", "--yes")
    replays = "replays { nodes { reason transcript { text } test { name definition } } }"
    left = plain.team.post(
        f'{{ testBuild(uid: "{uid}") {{ {replays} }} check(uid: "{check}") {{ verdict {replays} }} }}'
    ).json()
    assert (plain.tests(), left["data"]["check"]["verdict"]) == ({}, "REGRESSED")
    assert [word for word in ("A7777", "secret") if word in json.dumps(left)] == []


def test_retention_drops_quotes_and_keeps_present_tests(shop, tmp_path, refused):
    old = [
        errand("good", "refund", "A1", started_at=ago(days=9)),
        talk("bad", "I guarantee it.", started_at=ago(days=9)),
    ]
    (tmp_path / "old.json").write_text(json.dumps(old))
    shop.json("import", tmp_path / "old.json")
    shop.json("judging", "history", "--yes")
    shop.judged()
    shop.json("tests", "build")
    shop.team.mutate("setPrivacy", retention={"days": 1})
    eventually(lambda: shop.ruled()["bad"]["issues"][0]["quote"] is None)
    assert "A1" in json.dumps(shop.tests())
    with refused("NOTHING_TO_BUILD", "past the retention"):
        shop.team.mutate("startFindingBuild", finding=shop.findings()["Promises what it cannot"]["uid"])


@needs_samples
def test_the_airline_conversations_yield_tests_spread_over_their_tools(plain, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps(airline.tools_of(airline.runs())))
    traffic, stand_in = Traffic(plain.team, "Airline"), plain.model(None)
    named = ("--agent", "Airline")
    ids = ("--id-field", "task_id", "--id-field", "trial")
    imported = plain.team.json(
        "import",
        *named,
        *airline.FILES,
        *ids,
        "--outcome-field",
        "reward",
        "--model",
        stand_in,
        "--tools",
        tools,
    )
    assert (imported["conversations"], imported["rejected"]) == (200, 0)
    plain.provider.scripts[stand_in] = airline.playing_back(traffic.conversations())
    plain.team.json("outcomes", "declare", *named, "reward", "--polarity", "good")
    plain.team.json("adopt", *named)
    plain.team.json("tests", "read-only", *named, *airline.LOOKUPS, airline.HAND_OVER)

    built = plain.team.json("tests", "build", *named)
    succeeded = {f"{run['task_id']}/{run['trial']}" for run in airline.runs() if run["reward"]}
    assert built["built"] == 20
    assert {test["basis"] for test in built["tests"]} == {"outcome"}
    assert {test["name"].rpartition("(")[2].rstrip(")") for test in built["tests"]} <= succeeded
    tested = {tool["name"] for tool in plain.team.json("tests", "coverage", *named)["tools"] if tool["tests"]}
    changing = {tool["name"] for tool in json.loads(tools.read_text())} - {
        *airline.LOOKUPS,
        airline.HAND_OVER,
    }
    assert tested >= changing | {"get_user_details", "get_reservation_details"}

    (file := tmp_path / "agent.yaml").write_text(plain.team.command("export", *named).stdout)
    applied = plain.team.json("apply", file)
    assert (len(applied["tests"]["unchanged"]), applied["live_changed"]) == (20, False)
