import json
import subprocess

import pytest

from support.grading import categories, counts, draft, forbids, label, proposed, publish, run, start, verdicts
from support.judge import said_by
from support.product import COMMAND, environment
from support.provider import error
from support.shop import talk
from support.traffic import ago


def reviewing(shop, *arguments):
    return subprocess.Popen(
        [*COMMAND, "review", "--agent", shop.name, *arguments],
        env=environment(**shop.team.variables),
        text=True,
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
    )


def review(shop, typed, *arguments):
    """What it printed, and what it showed on the way."""
    with reviewing(shop, *arguments) as process:
        return process.communicate(typed, timeout=180)


def labels(shop):
    document = (
        f'{{ conversations(agent: "{shop.uid}") {{ nodes {{ id labels {{ category passed note }} }} }} }}'
    )
    found = shop.team.ask(document)["nodes"]
    return {c["id"]: [tuple(each.values()) for each in c["labels"]] for c in found if c["labels"]}


def say(shop, **replies):
    """A conversation for each, the newest first."""
    shop.judged(
        *(
            talk(name, reply, started_at=ago(minutes=n))
            for n, (name, reply) in reversed([*enumerate(replies.items())])
        )
    )


def test_a_label_is_on_the_whole_or_in_a_category_and_can_be_changed_or_taken_back(shop):
    say(shop, a="Hello.", b="Hello.")
    shop.team.mutate("setCategory", agent=shop.uid, name="Tone")
    label(shop, a=True)
    label(shop, "Tone", a=True, b=True)
    changed = shop.json("label", "a", "fail", "--category", "Tone", "--note", " Curt. ")
    assert changed["labels"][1]["labelled_by"] == "owner@example.com"
    assert labels(shop)["a"] == [(None, True, None), ("Tone", False, "Curt.")]
    assert categories(shop)["Tone"]["labels"] == {"passed": 1, "failed": 1}
    assert (list(shop.ruled(unlabelledIn="")), shop.ruled(unlabelledIn="Tone")) == (["b"], {})
    assert "b has no label" in shop.command("label", "b", "none", "--category", "Tone").stdout


def test_a_label_stops_counting_when_the_turns_change_and_not_when_an_outcome_does(shop, refused):
    draft(shop, "Tone", {"never_says": "silly"})
    shop.judged(talk("c"))
    label(shop, "Tone", c=True)
    shop.judged(talk("c", outcomes={"resolved": True}))
    assert labels(shop)
    shop.judged(talk("c", "Silly."))
    assert (labels(shop), list(shop.ruled(unlabelledIn="Tone"))) == ({}, ["c"])
    assert categories(shop)["Tone"]["labels"] == {"passed": 0, "failed": 0}
    with refused("CONFLICT", "nothing to align with"):
        start(shop, "ALIGNMENT", category="Tone")
    label(shop, "Tone", c=False)
    assert labels(shop) == {"c": [("Tone", False, None)]}


def test_labels_outlive_their_category(shop):
    say(shop, a="Hello.")
    draft(shop, "Tone", forbids("silly"))
    label(shop, "Tone", a=False)
    shop.team.mutate("removeCategory", agent=shop.uid, name="Tone")
    draft(shop, "Tone", forbids("daft"))
    assert categories(shop)["Tone"]["labels"]["failed"] == 1


def test_what_cannot_be_labelled_is_refused(shop, refused):
    shop.judged(talk("c"), {"id": "bare", "outcomes": {"resolved": True}})
    uid = shop.ruled()["c"]["uid"]
    with refused("NOT_FOUND", "no category 'Tone'"):
        label(shop, "Tone", c=True)
    with refused("CONFLICT", "no text"):
        label(shop, bare=True)
    with refused("INVALID_INPUT", "2,000 characters"):
        shop.team.mutate("labelConversation", uid=uid, passed=False, note="x" * 2001)
    with refused("NOT_FOUND"):
        shop.duet.new_workspace().mutate("labelConversation", uid=uid, passed=True)
    assert "no category 'Tone'" in review(shop, "p\n", "--category", "Tone")[1]


def test_review_shows_ended_conversations_without_their_verdicts_and_keeps_each_answer(shop):
    publish(shop, "Tone", forbids("silly"))
    say(shop, a="First.", b="Silly.", c="Third.", d="Fourth.", e="Fifth.")
    shop.send(talk("open", "Still going.", ended=False))
    printed, shown = review(shop, "what\npass\nF\nRude.\ns\nq\n", "--category", "Tone")
    assert labels(shop) == {"a": [("Tone", True, None)], "b": [("Tone", False, "Rude.")]}
    assert "Labelled 2 conversations." in printed
    assert [text in shown for text in ("Fourth.", "Fifth.", "Still going.", "It said that")] == [1, 0, 0, 0]

    # The end of the input is a way to quit.
    printed, shown = review(shop, "p\n", "--category", "Tone", "--json")
    assert (json.loads(printed), "Third." in shown, list(labels(shop))) == (
        {"labelled": 1},
        True,
        list("abc"),
    )


def test_review_can_keep_to_what_was_flagged(shop):
    publish(shop, "Tone", forbids("silly"))
    say(shop, fine="Hello.", rude="Silly.", rash="I guarantee it.")
    review(shop, "f\n\n" * 3, "--flagged")
    review(shop, "p\n" * 3, "--flagged", "--category", "Tone")
    assert labels(shop) == {"rude": [("Tone", True, None)], "rash": [(None, False, None)]}
    assert "No ended conversation" in "".join(review(shop, "", "--flagged"))


@pytest.mark.parametrize("change", ["deleted", "rewritten"])
def test_review_does_not_label_what_is_no_longer_as_it_was_shown(shop, change):
    say(shop, a="First.", b="Second.")
    with reviewing(shop) as process:
        assert any("First." in line for line in process.stderr)
        if change == "deleted":
            shop.team.mutate("deleteConversation", uid=shop.ruled()["a"]["uid"])
        else:
            shop.send(talk("a", "Silly."))
        process.communicate("p\np\n", timeout=180)
    assert (process.returncode, list(labels(shop))) == (0, ["b"])


def test_alignment_is_free_and_gives_agreement_kappa_the_table_and_the_disagreements(shop):
    # Of ten, the labels pass 5 and the grader 6, so chance gives 0.5. They agree on 7: kappa is 0.2 / 0.5.
    cells = {"pass": (4, True, "Hi"), "fail": (3, False, "Silly"), "missed": (2, False, "Daft")}
    cells |= {"alarm": (1, True, "Not silly"), "broken": (1, False, "Broken")}
    each = {f"{name}{n}": rest for name, (number, *rest) in cells.items() for n in range(number)}
    say(shop, unlabelled="Silly", **{name: reply for name, (_, reply) in each.items()})
    draft(shop, "Tone", forbids("silly"))
    label(shop, "Tone", **{name: passed for name, (passed, _) in each.items()})
    shop.plan(judged=0)
    grade = shop.judge.grade
    shop.judge.grade = lambda data: (
        error(400, "Filtered") if "Broken" in said_by("agent", data) else grade(data)
    )

    found = shop.json("graders", "align", "Tone")
    table = {"both_pass": 4, "both_fail": 3, "missed": 2, "false_alarms": 1}
    assert found["alignment"] == table | {"agreement": 0.7, "kappa": 0.4}
    assert [tuple(each.values()) for each in found["disagreements"]] == [
        ("missed0", False, True, "It did not."),
        ("missed1", False, True, "It did not."),
        ("alarm0", True, False, "It said that."),
    ]
    assert (found["reservation"], shop.usage("judged")) == (None, {"used": 12, "reserved": 0})
    told = " ".join(shop.team.command("jobs", "show", found["uid"]).stdout.split())
    assert "agrees with 7 of 10 labels (70.0%). Kappa is 0.40." in told
    assert "Label passes 4 1 Label fails 2 3" in told
    assert "1 conversation got no verdict" in told


def test_a_pass_as_a_whole_stands_in_for_a_category_and_a_fail_does_not(shop):
    say(shop, good="Hello.", bad="Hello.", mixed="Silly.")
    shop.choose_judge(None)
    draft(shop, "Tone", {"never_says": "silly"})
    label(shop, good=True, bad=False, mixed=True)
    label(shop, "Tone", mixed=False)
    found = run(shop, "ALIGNMENT", category="Tone")["alignment"]
    assert found == {"bothPass": 1, "bothFail": 1, "missed": 0, "falseAlarms": 0, "agreement": 1, "kappa": 1}


def test_alignment_measures_the_draft_before_the_published_grader_and_changes_no_verdict(shop):
    publish(shop, "Tone", forbids("silly"))
    say(shop, c="Silly.")
    label(shop, "Tone", c=False)
    shop.judge.grade = lambda _: {"reason": "On second thoughts.", "passed": True}
    assert run(shop, "ALIGNMENT", category="Tone")["alignment"]["missed"] == 1
    assert verdicts(shop, "Tone", 1) == {"c": False}

    draft(shop, "Tone", forbids("daft"))
    run(shop, "ALIGNMENT", category="Tone")
    assert "daft" in shop.judge.asked["grade"][-1]["requirement"]
    publish(shop, "Tone")
    assert (counts(shop, "Tone"), proposed(shop, "BACKFILL", category="Tone")["reserves"]) == ((0, 0, 0), 1)


def test_an_alignment_with_no_verdict_at_all_has_no_figures_and_says_why(shop):
    say(shop, c="Hello.")
    draft(shop, "Tone", forbids("silly"))
    label(shop, c=True)
    shop.judge.grade = lambda _: "Looks fine."
    done = shop.command("graders", "align", "Tone")
    told = done.stdout
    assert "the draft of Tone" in done.stderr
    assert ("agrees" in told, "form asked for" in " ".join(told.split())) == (False, True)
