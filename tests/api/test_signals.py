import pytest

from duet_machines.cli.duetmachines import Failure
from support.grading import (
    add_signal,
    counts,
    ended,
    grading,
    hold,
    proposed,
    rulings,
    run,
    start,
    verdicts,
)
from support.judge import said_by
from support.product import eventually
from support.provider import error
from support.shop import errand, talk
from support.traffic import answer, chat

LEAVING = "Does the customer say 'bye'?"


def past(shop, number):
    """Judged conversations, `c0` the newest, in every third of which the customer leaves. Then the signal."""
    shop.judged(*(talk(f"c{n}", question=f"{'Hi' if n % 3 else 'Bye'} {n}") for n in reversed(range(number))))
    add_signal(shop, "Leaving", question=LEAVING)


def asked(shop):
    return sorted(int(said_by("customer", data).split()[1]) for data in shop.judge.asked["signal"])


def hold_from(shop, number):
    return hold(shop, "signal", lambda data: int(said_by("customer", data).split()[1]) >= number)


def test_each_condition_is_counted_in_code_on_past_and_new_conversations(shop):
    shop.choose_judge(None)
    shop.send(errand("refund", "refund", "A1", "Refunded."))
    eventually(lambda: shop.judging()["history"])
    yeses = [
        ({"says": "refunded"}, ["refund"]),
        ({"never_says": "refunded"}, ["long"]),
        ({"matches": "^Ref"}, ["refund"]),
        ({"calls": {"tool": "refund", "with": {"order_id": "A1"}}}, ["refund"]),
        ({"never_calls": "refund"}, ["long"]),
        ({"customer_says": "HUMAN"}, ["long"]),
        ({"customer_matches": r"A\d"}, ["refund"]),
        ({"customer_turns_over": 1}, ["long"]),
        ({"customer_turns_over": 0}, ["long", "refund"]),
        ([{"says": "refunded"}, {"customer_says": "human"}], []),
    ]
    shop.apply(signals=[{"name": f"S{n}", "where": where} for n, (where, _) in enumerate(yeses)])
    shop.send(chat("long", "Refunded?", answer("A2"), "A human, please", answer(), ended=True))
    for n, (where, expected) in enumerate(yeses):
        verdicts(shop, f"S{n}", 2)
        assert sorted(shop.ruled(signal=f"S{n}")) == expected, where


def test_the_judge_is_asked_only_where_the_conditions_hold(shop):
    shop.json("signals", "add", "Leaving", "--question", LEAVING, "--customer-says", "refund")
    shop.judged(
        talk("yes", question="Refund, bye"), talk("no", question="Refund"), talk("out", question="Bye")
    )
    assert verdicts(shop, "Leaving", 3) == {"yes": True, "no": False, "out": False}
    assert (len(shop.judge.asked["signal"]), shop.usage("judged")["used"]) == (2, 3)
    listed = shop.json("conversations", "list", "--signal", "Leaving")["conversations"]
    assert [each["id"] for each in listed] == ["yes"]
    assert LEAVING in shop.command("signals", "list").stdout


def test_the_agent_file_holds_the_whole_list_and_a_rename_keeps_the_answers(shop):
    add_signal(shop, "By command", where={"says": "hello"})
    signals = [{"name": "Leaving", "question": LEAVING}]
    edits = shop.apply(signals=signals)["signals"]
    assert (edits["added"], edits["removed"]) == (["Leaving"], ["By command"])
    shop.judged(talk("c", question="Bye"))
    assert shop.apply(signals=signals)["signals"]["unchanged"] == ["Leaving"]
    shop.apply()
    assert counts(shop, "Leaving") == (1, 0, 0)
    shop.apply(signals=[{"name": "Going", "question": LEAVING}])
    assert counts(shop, "Going") == (1, 0, 0)
    add_signal(shop, "Going", question="Does the customer say 'ciao'?")
    assert counts(shop, "Going") == (0, 0, 0)
    shop.json("signals", "remove", "Going")
    assert shop.ruled()["c"]["signals"] == []


def test_a_preview_rules_on_the_newest_20_and_a_backfill_does_not_pay_for_them_again(shop):
    past(shop, 25)
    shop.json("signals", "remove", "Leaving")
    shop.send(talk("open", ended=False))
    plan = shop.json("signals", "preview", "--question", LEAVING, "--dry-run")
    assert (plan["reserves"], float(plan["estimated_cost"]) > 0, asked(shop)) == (20, True, [])

    found = shop.json("signals", "preview", "--question", LEAVING)
    assert (found["counts"]["holds"], found["reservation"]["used"], asked(shop)) == (7, 20, [*range(20)])
    assert [(each["conversation"], each["holds"]) for each in found["rulings"][:2]] == [
        ("c0", True),
        ("c1", False),
    ]
    add_signal(shop, "Leaving", question=LEAVING)
    assert run(shop, "BACKFILL", signal="Leaving")["reservation"]["used"] == 5
    assert (asked(shop), counts(shop, "Leaving")) == ([*range(25)], (9, 16, 0))
    assert shop.usage("judged") == {"used": 50, "reserved": 0}


def test_what_the_plan_cannot_pay_for_is_refused_before_it_starts(shop, refused):
    past(shop, 5)
    shop.plan(judged=8)
    for purpose in ("PREVIEW", "BACKFILL"):
        assert proposed(shop, purpose, signal="Leaving")["refusal"] == {"code": "ALLOWANCE_EXCEEDED"}
        with refused("ALLOWANCE_EXCEEDED", "needs 5 judged conversations and the plan has 3"):
            start(shop, purpose, signal="Leaving")
    assert (asked(shop), shop.json("jobs", "list")["jobs"]) == ([], [])
    assert "--limit 3" in shop.command("signals", "backfill", "Leaving").stderr
    shop.json("signals", "backfill", "Leaving", "--limit", 3, "--yes")
    assert (asked(shop), shop.usage("judged")) == ([0, 1, 2], {"used": 8, "reserved": 0})


def test_a_preview_in_code_needs_no_judge_and_reserves_nothing(shop, refused):
    past(shop, 22)
    shop.plan(judged=0)
    shop.choose_judge(None)
    found = shop.json("signals", "preview", "--customer-says", "bye")
    assert (found["counts"], found["reservation"]) == (
        {"holds": 7, "does_not_hold": 13, "no_verdict": 0},
        None,
    )
    with refused("JUDGE_MODEL_NOT_SET"):
        start(shop, "PREVIEW", signal="Leaving")


def test_a_backfill_gives_back_what_code_decided_and_has_nothing_to_do_twice(shop):
    past(shop, 6)
    add_signal(shop, "Leaving", question=LEAVING, where={"customer_matches": "[01]"})
    line = run(shop, "BACKFILL", signal="Leaving")["reservation"]
    assert (line["reserved"], line["used"], line["givenBack"], asked(shop)) == (6, 2, 4, [0, 1])
    assert "nothing to backfill" in shop.command("signals", "backfill", "Leaving").stdout
    again = run(shop, "BACKFILL", signal="Leaving")
    assert (again["status"], again["reservation"], asked(shop)) == ("FINISHED", None, [0, 1])


def test_a_backfill_of_many_batches_asks_about_each_conversation_once(shop):
    shop.choose_judge(None)
    shop.send(*(talk(f"c{n}", question=f"Hi {n}") for n in range(650)))
    eventually(lambda: shop.judging()["history"] == 650)
    shop.choose_judge(shop.judge_model)
    add_signal(shop, "Leaving", question=LEAVING)
    line = run(shop, "BACKFILL", signal="Leaving")["reservation"]
    assert (line["reserved"], line["used"], asked(shop)) == (650, 650, list(range(650)))


def test_a_backfill_takes_history_and_leaves_what_waits_for_the_judge(shop):
    shop.choose_judge(None)
    shop.send(talk("history", question="Bye 0"))
    eventually(lambda: shop.judging()["history"])
    shop.plan(judged=0)
    shop.choose_judge(shop.judge_model)
    shop.send(talk("waiting", question="Bye 1"))
    add_signal(shop, "Leaving", question=LEAVING)
    assert proposed(shop, "BACKFILL", signal="Leaving")["conversations"] == 1


def test_a_cancelled_backfill_keeps_its_answers_and_gives_back_the_rest(shop, refused):
    past(shop, 6)
    released, uid = hold_from(shop, 2), start(shop, "BACKFILL", signal="Leaving")
    eventually(lambda: grading(shop, uid)["progress"]["done"] == 2)
    assert shop.usage("judged") == {"used": 8, "reserved": 4}
    with refused("CONFLICT", f"already running, as {uid}"):
        start(shop, "BACKFILL", signal="Leaving")
    for _ in range(2):
        shop.team.mutate("cancelGrading", uid=uid)
    eventually(lambda: not shop.judge_provider.open_calls)
    released.set()
    assert (counts(shop, "Leaving"), shop.usage("judged")) == ((1, 1, 0), {"used": 8, "reserved": 0})
    rest = run(shop, "BACKFILL", signal="Leaving")
    assert rest["progress"] == {"done": 4, "planned": 4}
    with refused("CONFLICT", "already ended"):
        shop.team.mutate("cancelGrading", uid=rest["uid"])


def test_a_backfill_stops_with_its_own_signal_and_not_with_another(shop):
    past(shop, 1)
    released, uid = hold_from(shop, 0), start(shop, "BACKFILL", signal="Leaving")
    add_signal(shop, "Other", question="Does the customer say 'hi'?")
    assert grading(shop, uid)["status"] != "CANCELLED"
    shop.team.mutate("removeSignal", agent=shop.uid, name="Leaving")
    released.set()
    assert ended(shop, uid)["status"] == "CANCELLED"


def test_a_killed_worker_keeps_what_was_done_and_what_was_under_way_counts_again(shop):
    past(shop, 5)
    released, uid = hold_from(shop, 2), start(shop, "BACKFILL", signal="Leaving")
    eventually(lambda: grading(shop, uid)["progress"]["done"] == 2 and len(asked(shop)) == 5)
    shop.duet.kill("jobs.worker")
    released.set()
    assert ended(shop, uid)["reservation"]["interrupted"] == 3
    assert (asked(shop), counts(shop, "Leaving")) == ([0, 1, 2, 2, 3, 3, 4, 4], (2, 3, 0))
    assert shop.usage("judged") == {"used": 5 + 8, "reserved": 0}


@pytest.mark.parametrize("status", [503, 401])
def test_a_judge_that_is_down_or_refuses_its_key_ends_a_backfill_early_and_free(shop, status):
    past(shop, 60)
    shop.judge.signal = lambda _: error(status, "no")
    failed = run(shop, "BACKFILL", signal="Leaving")
    assert (failed["status"], failed["reservation"]["givenBack"]) == ("FAILED", 60)
    assert str(status) in failed["error"]
    assert counts(shop, "Leaving")[2] <= 20
    del shop.judge.signal
    run(shop, "BACKFILL", signal="Leaving")
    assert counts(shop, "Leaving") == (20, 40, 0)


def test_a_backfill_says_how_many_got_no_verdict_and_why(shop):
    past(shop, 3)
    signal = shop.judge.signal
    shop.judge.signal = lambda data: error(400, "Filtered") if "Bye" in str(data) else signal(data)
    told = shop.command("signals", "backfill", "Leaving", "--yes").stdout
    assert "1 conversation got no verdict" in told
    assert "Filtered" in told
    assert (counts(shop, "Leaving"), shop.usage("judged")["used"]) == ((0, 2, 1), 3 + 2)


def test_no_verdict_in_a_preview_does_not_replace_an_answer(shop):
    past(shop, 1)
    run(shop, "BACKFILL", signal="Leaving")
    shop.judge.signal = lambda _: "Perhaps."
    assert run(shop, "PREVIEW", signal="Leaving")["counts"]["noVerdict"] == 1
    assert counts(shop, "Leaving") == (1, 0, 0)


@pytest.mark.parametrize("purpose", ["PREVIEW", "BACKFILL"])
def test_a_conversation_that_is_deleted_or_changed_meanwhile_gets_no_answer(shop, purpose):
    past(shop, 20)
    released, uid = hold_from(shop, 0), start(shop, purpose, signal="Leaving")
    eventually(lambda: asked(shop))
    shop.plan(judged=0)
    ruled = shop.ruled()
    for gone in ("c0", "c19"):
        shop.team.mutate("deleteConversation", uid=ruled[gone]["uid"])
    shop.send(talk("c1", question="Bye 1"))
    released.set()
    assert (ended(shop, uid)["status"], shop.usage("judged")["reserved"]) == ("FINISHED", 0)
    assert set(rulings(shop, "Leaving")) == {f"c{n}" for n in range(2, 19)}
    assert len(shop.team.json("jobs", "show", uid).get("rulings", ())) == (17 if purpose == "PREVIEW" else 0)


def test_deleting_the_agent_ends_its_backfill_and_gives_back_what_it_holds(shop):
    past(shop, 3)
    released = hold_from(shop, 0)
    start(shop, "BACKFILL", signal="Leaving")
    eventually(lambda: asked(shop))
    shop.team.mutate("deleteAgent", agent=shop.uid)
    eventually(lambda: not shop.judge_provider.open_calls)
    released.set()
    assert shop.usage("judged") == {"used": 3, "reserved": 0}


def test_another_workspace_cannot_read_or_cancel_a_grading(shop, refused):
    past(shop, 1)
    uid, other = start(shop, "PREVIEW", signal="Leaving"), shop.duet.new_workspace()
    with refused("NOT_FOUND"):
        other.ask(f'{{ grading(uid: "{uid}") {{ uid }} }}')
    with refused("NOT_FOUND"):
        other.mutate("cancelGrading", uid=uid)


def test_mistakes_in_a_signal_are_named(shop, refused):
    for definition, saying in [
        ({}, "needs a `question`"),
        ({"question": " "}, "question: cannot be empty"),
        ({"where": {"customer_matches": "(?<=a)"}}, "where[0].customer_matches"),
        ({"where": {"customer_turns_over": "many"}}, "where[0].customer_turns_over"),
        ({"where": {"calls": "refnud"}}, "Did you mean 'refund'"),
        ({"where": {"rubric": "Is it?"}}, "not a known field"),
    ]:
        with pytest.raises(Failure) as raised:
            add_signal(shop, "A", **definition)
        assert saying in str(raised.value)
    add_signal(shop, "Leaving", question=LEAVING)
    with refused("NOT_FOUND", "Did you mean 'Leaving'"):
        shop.ruled(signal="Leving")
    for most in (0, 21):
        with refused("INVALID_INPUT", "1 to 20"):
            start(shop, "PREVIEW", signal="Leaving", most=most)
    assert "Name a signal" in shop.command("signals", "preview").stderr
    assert "no ended conversation" in shop.command("signals", "preview", "Leaving").stdout
