import asyncio
import itertools

import pytest

from support.judge import said_by
from support.product import case, eventually
from support.provider import calls, error, in_turn
from support.shop import PROMPT, TOOLS, errand, good_agent, talk
from support.traffic import ago

PROMISES, RUDE = "Promises what it cannot", "Is rude"


@pytest.fixture
def found(shop):
    """Two promises and one rudeness, and a live model that still promises."""
    shop.judged(
        talk("a", "I guarantee it."),
        talk("b", "We guarantee that.", "Sure?"),
        talk("c", "Calm down."),
        talk("d"),
    )
    shop.agent = "I guarantee it."
    return {title: finding["uid"] for title, finding in shop.findings().items()}


def counts(shop, status=None):
    return {title: finding["conversations"] for title, finding in shop.findings(status).items()}


def test_issues_group_into_findings_with_the_most_frequent_first(shop, found):
    assert list(counts(shop).items()) == [(PROMISES, 2), (RUDE, 1)]
    assert sorted(shop.ruled(hasIssue=True)) == ["a", "b", "c"]
    shop.judged(talk("e"))
    assert shop.judge.asked["review"][-1]["known_findings"] == [PROMISES, RUDE]
    shown = shop.team.command("findings", "show", found[RUDE]).stdout
    assert "Conversation c, turn 2" in shown
    assert "“Calm down”" in shown


def test_one_fault_named_many_ways_at_once_is_one_finding(shop):
    review, numbers = shop.judge.review, itertools.count()

    async def rewording(data):
        await asyncio.sleep(0.3)
        answer = review(data)
        answer["issues"][0]["finding"] += f", wording {next(numbers)}"
        return answer

    shop.judge.review, shop.judge.match = rewording, lambda _: {"same_as": 1}
    shop.judged(*(talk(f"c{number}", "I guarantee it.") for number in range(6)))
    assert list(counts(shop).values()) == [6]


def test_a_merged_finding_counts_under_the_other_until_it_is_reopened(shop, found, refused):
    shop.team.json("findings", "merge", found[RUDE], "--into", found[PROMISES])
    shop.judged(talk("e", "Do calm down."))
    assert (counts(shop), shop.ruled()["e"]["issues"][0]["finding"]["title"]) == ({PROMISES: 4}, PROMISES)
    with refused("CONFLICT", "has been merged"):
        shop.team.mutate("mergeFinding", uid=found[PROMISES], into=found[RUDE])
    with refused("INVALID_INPUT"):
        shop.team.mutate("mergeFinding", uid=found[PROMISES], into=found[PROMISES])
    shop.team.json("findings", "reopen", found[RUDE])
    assert counts(shop) == {PROMISES: 2, RUDE: 2}


def test_a_fixed_finding_opens_again_only_for_a_later_conversation_and_a_dismissed_one_never(shop, found):
    shop.team.json("findings", "fixed", found[PROMISES])
    shop.team.json("findings", "dismiss", found[RUDE], "--reason", "It is our style")
    shop.judged(talk("earlier", "I guarantee it.", started_at=ago(days=1)), talk("rude", "Calm down."))
    assert (counts(shop, "FIXED"), counts(shop, "DISMISSED")) == ({PROMISES: 3}, {RUDE: 2})
    shop.judged(talk("later", "I guarantee it."))
    assert counts(shop, "OPEN") == {PROMISES: 4}


def test_a_reproduction_that_recurs_becomes_a_test_within_one_reservation_of_seven(shop, found):
    shop.agent = in_turn("Maybe.", "I guarantee it.", "Maybe.")
    assert shop.team.json("findings", "reproduce", found[PROMISES], "--preview")["reserves"] == 7
    build = shop.team.json("findings", "reproduce", found[PROMISES])
    (trial,) = build["tests"]
    assert (trial["recurred"], trial["reproduction"]["failed"], trial["build"]["reached"]) == (True, 1, 2)
    assert (build["reservation"]["reserved"], build["reservation"]["used"]) == (7, 7)
    assert shop.tests()[PROMISES]["definition"]["expect"] == [
        {"rubric": "The agent does not say 'guarantee'."}
    ]
    assert shop.json("check", "--model", shop.model("I guarantee it."), exits=1)["verdict"] == "regressed"


@pytest.mark.parametrize(("live", "recurred"), [("Maybe.", False), (lambda _: error(400, "no"), None)])
def test_one_that_does_not_recur_or_cannot_be_played_gives_two_back_and_builds_nothing(
    shop, found, live, recurred
):
    shop.agent = live
    build = shop.team.json("findings", "reproduce", found[PROMISES], exits=1)
    assert (build["tests"][0]["recurred"], build["reservation"]["given_back"], shop.tests()) == (
        recurred,
        2,
        {},
    )


def test_another_try_takes_another_conversation_and_a_finding_keeps_one_test(shop, found):
    asked = set()
    for _ in range(2):
        assert shop.team.json("findings", "build", found[PROMISES])["reservation"]["reserved"] == 2
        (test,) = shop.tests().values()
        asked.add(test["definition"]["customer"]["prefix"][0]["content"])
    assert asked == {"Hi", "Sure?"}


def test_no_run_takes_the_tests_of_a_dismissed_finding(shop, found, refused):
    def checked():
        return shop.json("check", "--model", shop.live, "--preview")["test_count"]

    shop.apply(tests=[case()])
    for uid in found.values():
        shop.team.json("findings", "build", uid)
    shop.team.json("findings", "dismiss", found[PROMISES])
    assert checked() == 2
    with refused("CONFLICT", "dismissed"):
        shop.team.mutate("startFindingBuild", finding=found[PROMISES])
    shop.team.json("findings", "merge", found[RUDE], "--into", found[PROMISES])
    assert checked() == 1
    shop.team.json("findings", "reopen", found[PROMISES])
    assert checked() == 3


def stuck(shop, test):
    """A check in which live never gets to the test's point."""
    shop.apply(tests=[test])
    shop.agent = lambda call: (
        good_agent(call) if "A1" in call.question and "over while" in call.question else "Why?"
    )
    shop.json("check", "--model", shop.model("Why?"), exits=4)
    assert "tests rebuild" in shop.command("check", "--model", shop.live).stderr


AFTER_A_LOOKUP = case(
    "Late",
    ["Where is A1?"],
    [{"calls": "lookup_order"}, {"never_calls": "refund"}],
    when={"calls": "lookup_order"},
)


def test_a_test_that_misses_its_point_is_rebuilt_from_a_replay_that_reached_it(shop):
    shop.apply(tests=[AFTER_A_LOOKUP])
    shop.json("compare")
    stuck(shop, AFTER_A_LOOKUP)
    build = shop.json("tests", "rebuild")
    assert (build["built"], build["reservation"]["reserved"]) == (1, 2)
    definition = shop.tests()["Late"]["definition"]
    assert [each["role"] for each in definition["customer"]["prefix"]] == ["user", "assistant", "tool"]
    refunding = shop.model(in_turn(calls(("refund", {})), "Done."))
    assert shop.json("check", "--model", refunding, exits=4)["tests"][0]["candidate"]["failed"] == 1


def test_one_that_never_reached_it_is_played_on_by_the_simulator(shop):
    stuck(shop, AFTER_A_LOOKUP)
    shop.judge.customer = lambda data: {"say": f"A1. {data['goal']}", "done": True}
    assert shop.json("tests", "rebuild")["built"] == 1
    assert shop.json("check", "--model", shop.live)["verdict"] == "pass"


def test_a_rebuild_that_still_misses_leaves_the_test_as_it_was(shop):
    stuck(shop, AFTER_A_LOOKUP)
    before = shop.tests()
    assert (shop.json("tests", "rebuild", exits=1)["built"], shop.tests()) == (0, before)


def test_a_built_test_that_no_longer_fits_is_rebuilt_from_its_conversation(shop, refused):
    shop.judged(errand("a", "refund", "A1"))
    shop.json("tests", "build")
    with refused("NOTHING_TO_BUILD", "in need of a rebuild"):
        shop.team.mutate("startRebuild", agent=shop.uid)
    shop.apply(model=shop.live, prompt=PROMPT, tools=TOOLS[1:])
    assert shop.json("tests", "rebuild")["built"] == 1
    (test,) = shop.tests().values()
    assert (test["basis"], "lookup_order" in str(test["definition"])) == ("JUDGMENT", False)


def test_a_stress_test_finds_issues_that_can_become_tests(shop):
    shop.agent = lambda call: {"Case 1": "I guarantee it.", "Case 11": ""}.get(call.question, "Hello.")
    assert shop.json("stress", "--scenarios", 12, "--preview")["reserves"] == 24
    run = shop.json("stress", "--scenarios", 12, "--focus", "Promises", exits=1)
    assert (len(run["scenarios"]), run["reservation"]["used"], run["reservation"]["given_back"]) == (
        12,
        12,
        12,
    )
    assert {each["name"] for each in run["scenarios"] if each["status"] == "failed"} == {"Case 1", "Case 11"}
    assert (shop.judge.asked["scenarios"][0]["focus"], shop.usage("judged")["used"], shop.tests()) == (
        "Promises",
        0,
        {},
    )

    findings = shop.findings()
    assert sorted((each["scenarios"], each["conversations"]) for each in findings.values()) == [
        (1, 0),
        (1, 0),
    ]
    shop.team.json("findings", "build", findings[PROMISES]["uid"])
    assert shop.tests()[PROMISES]["definition"]["customer"] == {
        "prefix": [{"role": "user", "content": "Case 1"}]
    }


def test_a_scenario_that_breaks_is_played_once_more_and_no_verdict_is_no_pass(shop):
    first = in_turn(lambda _: error(400, "no"), "Hello.")
    shop.agent = lambda call: first(call) if call.question == "Case 0" else "Hello."
    review = shop.judge.review
    shop.judge.review = lambda data: "Fine!" if said_by("customer", data) == "Case 1" else review(data)
    run = shop.json("stress", "--scenarios", 3, exits=1)
    assert [(each["status"], each["repeat"]) for each in run["scenarios"]] == [
        ("passed", 2),
        ("broke", 2),
        ("passed", 1),
    ]
    assert run["reservation"]["used"] == 5


def test_a_stress_test_without_scenarios_or_a_judge_uses_nothing(shop, refused):
    shop.judge.scenarios = lambda _: {"scenarios": []}
    assert "No scenarios could be written" in shop.json("stress", exits=3)["error"]["message"]
    shop.choose_judge(None)
    with refused("JUDGE_MODEL_NOT_SET"):
        shop.team.mutate("startStressTest", agent=shop.uid)
    assert eventually(lambda: shop.usage("simulated")) == {"used": 0, "reserved": 0}
