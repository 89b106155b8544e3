import asyncio
import json
from datetime import timedelta

import pytest
from pydantic import SecretStr

from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.training.building import build_dataset
from duet_machines.plugins import Record, Snapshot, Turn
from support.product import Enum, case, eventually, paused
from support.provider import calls
from support.shop import PROMPT, TOOLS, errand, talk
from support.stored import NOW, everything_stored
from support.traffic import Traffic, ago, answer, chat
from support.training import build, download, errands, examples, questions, read_dataset


def asking(name, **fields):
    return talk(name, f"About {name}.", name, **fields)


def apply(traffic, **fields):
    traffic.team.mutate("applyAgentFile", text=json.dumps({"name": traffic.name, "external": True, **fields}))


def uid_of(traffic, conversation_id):
    return next(each["uid"] for each in traffic.conversations() if each["id"] == conversation_id)


def test_an_example_is_a_chat_line_with_its_prompt_and_tools_and_ends_at_the_last_answer(traffic, team):
    sent = errand("c", "refund", "A1", reply="Done.\u2028Ünï")
    sent["messages"].append({"role": "user", "content": "Thanks"})
    traffic.send(sent)
    call = sent["messages"][1]["tool_calls"][0]
    assert examples(team, build(traffic)) == [
        {
            "messages": [
                {"role": "system", "content": PROMPT},
                {"role": "user", "content": "Please refund A1."},
                {"role": "assistant", "content": None, "tool_calls": [call]},
                {"role": "tool", "content": '{"order": "A1"}', "tool_call_id": call["id"]},
                {"role": "assistant", "content": "Done.\u2028Ünï"},
            ],
            "tools": [{"type": "function", "function": tool} for tool in TOOLS],
        }
    ]


def test_every_conversation_is_an_example_or_is_left_out_for_one_reason(traffic, team):
    apply(traffic, model="m", prompt=PROMPT, tests=[case("t", "Where is the order that I placed?")])
    unanswered, orphan, bad_arguments, unknown = errands(4)
    del unanswered["messages"][2]
    del orphan["messages"][1]
    bad_arguments["messages"][1]["tool_calls"][0]["function"]["arguments"] = '{"order_id": '
    unknown["messages"][1]["tool_calls"][0]["function"]["name"] = "invented"
    handed_over = chat("ends on a call", "A person!", answer(None, **calls(("refund", {}))), ended=True)
    traffic.send(
        *(unanswered, orphan, bad_arguments, unknown, handed_over),
        talk("first", "Hello  there.", "Hi", started_at=ago(hours=2)),
        talk("repeat", "hello there.", "HI", started_at=ago(hours=1)),
        asking("open", ended=False),
        {"id": "only an outcome", "ended": True, "outcomes": {"resolved": True}},
        chat("silence", "Anyone?", ended=True),
        talk("long", "word " * 500),
        chat(
            "leak", "where is the order that I placed?", answer("Soon."), "Good", answer("Bye."), ended=True
        ),
    )
    dataset = build(traffic, maxTokens=500)
    assert sorted(questions(team, dataset)) == ["A person!", "HI"]
    assert dataset["left_out"] == {
        **dict.fromkeys(["not_ended", "no_text", "no_answer", "too_long", "duplicate", "like_a_test"], 1),
        "broken_tool_calls": 4,
    }
    listed = team.json("dataset", "left-out", "--agent", traffic.name, "--reason", "broken_tool_calls")
    assert {each["conversation_id"]: each["explanation"] for each in listed["left_out"]} == {
        "c0": "Turn 3 comes while a call still has no result.",
        "c1": "Turn 2 is a result that answers no call.",
        "c2": "The arguments of a call in turn 2 are not a JSON object.",
        "c3": "Turn 2 calls a tool that was not among those offered.",
    }


def test_a_test_that_only_says_hello_keeps_out_only_those_who_say_no_more(traffic, team):
    apply(traffic, model="m", prompt=PROMPT, tests=[case("t", "Hi")])
    traffic.send(talk("short"), chat("longer", "Hi", answer(), "Refund me", answer("No."), ended=True))
    dataset = build(traffic)
    assert (dataset["examples"], dataset["left_out"]) == (1, {"like_a_test": 1})


def test_look_alikes_hide_neither_a_repeat_nor_a_tests_question(traffic, team):
    asked = "Refund the last order of jane@corp.test, phone 415-555-0100"
    traffic.send(
        *(talk(f"c{n}", "Done.", asked) for n in range(3)), talk("other", "Done.", "Refund order 1041")
    )
    assert build(traffic)["left_out"] == {"duplicate": 2}
    apply(traffic, model="m", prompt=PROMPT, tests=[case("t", f"{asked}?"), case("u", "Refund order 1042")])
    assert build(traffic)["left_out"] == {"like_a_test": 3}


def test_a_broken_ending_is_not_trimmed_away_and_a_picture_is_not_learned_from_its_name(traffic):
    picture = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    traffic.send(
        chat("dangling", "Refund", answer(None, **calls(("refund", {}))), "Are you there?", ended=True),
        chat("empty", "One", answer(), "Two", answer(" "), ended=True),
        chat("picture", {"role": "user", "content": picture}, answer("A shoe."), ended=True),
    )
    assert build(traffic)["left_out"] == {"broken_tool_calls": 1, "no_answer": 1, "not_text": 1}


def test_a_version_says_what_might_surprise_whoever_trains_on_it(traffic, team):
    traffic.send(*errands(3, config={"prompt": PROMPT}, outcomes={"reward": False}), talk("fine"))
    named = ("--agent", traffic.name)
    outcome, tools = team.json("dataset", "build", *named)["cautions"]
    assert outcome.startswith("In 3 examples the outcome 'reward' did not happen.")
    assert "without being defined in 3 examples" in tools
    team.mutate("setPrivacy", redactedKeys=["dob"])
    assert "added after it was built" in team.json("dataset", "show", *named)["cautions"][0]
    assert len(team.json("dataset", "build", *named, "--no-outcome", "reward")["cautions"]) == 1


def test_the_filters(traffic, team, refused):
    outcomes = [{"name": "resolved", "polarity": "good"}, {"name": "escalated", "polarity": "bad"}]
    apply(traffic, outcomes=outcomes, graders=[{"category": "Tone", "expect": {"never_says": "rude"}}])
    traffic.send(
        asking("old", started_at="2026-01-10T00:00:00Z"),
        asking("resolved", outcomes={"resolved": True}),
        asking("unresolved", outcomes={"resolved": False}),
        asking("escalated", outcomes={"escalated": True}),
        *map(asking, ["rude", "rude but praised", "faulted"]),
        chat("dated", "dated", answer(model="gpt-4o-mini-2024-07-18"), ended=True),
        chat("mixed", "mixed", answer(model="gpt-4o-mini"), "And?", answer(), ended=True),
    )
    team.mutate("labelConversation", uid=uid_of(traffic, "rude but praised"), passed=True)
    team.mutate("labelConversation", uid=uid_of(traffic, "faulted"), passed=False)
    team.mutate("labelConversation", uid=uid_of(traffic, "resolved"), category="Tone", passed=True)
    eventually(lambda: len(traffic.conversations(failedCategory="Tone")) == 2)

    def taken(**selection):
        return set(questions(team, build(traffic, **selection)))

    good = {"old", "resolved", "rude but praised", "dated", "mixed"}
    assert taken() == good
    assert taken(keepBad=True) == good | {"unresolved", "escalated", "rude", "faulted"}
    assert taken(until="2026-01-11T00:00:00Z") == {"old"}
    assert taken(since="2026-01-10T00:00:01Z") == good - {"old"}
    assert taken(model="gpt-4o-mini") == {"dated"}
    assert taken(passedGraders=["Tone"]) == good - {"rude but praised"}
    assert taken(outcomes=[{"name": "resolved"}]) == {"resolved"}
    assert taken(outcomes=[{"name": "escalated"}]) == {"escalated"}
    assert taken(outcomes=[{"name": "resolved", "happened": False}]) == good - {"resolved"} | {"unresolved"}
    assert taken(labelledGood=True) == {"rude but praised"}
    assert taken(passedLabels=["Tone"]) == {"resolved", "rude but praised"}

    for wrong, code, saying in (
        ({"passedGraders": ["tone"]}, "NOT_FOUND", "Did you mean 'Tone'"),
        ({"outcomes": [{"name": "resolvd"}]}, "NOT_FOUND", "Did you mean 'resolved'"),
        ({"validationPercent": 90}, "INVALID_INPUT", "0 to 50"),
        ({"until": "2020-01-01T00:00:00Z"}, "NOTHING_TO_BUILD", "between those dates"),
    ):
        with refused(code, saying):
            build(traffic, **wrong)


def test_repeats_are_found_across_batches_and_a_conversation_keeps_its_split(traffic, team):
    traffic.send(
        *(
            talk(f"c{n}", "Yes.", f"Question {n % 700}", started_at=ago(hours=1, seconds=n))
            for n in range(900)
        )
    )
    first = build(traffic, validationPercent=20)
    assert (first["examples"], first["left_out"]) == (700, {"duplicate": 200})
    held_out = questions(team, first, split="validation")
    assert 110 < len(held_out) == first["validation_examples"] < 170
    assert sorted(held_out + questions(team, first, split="train")) == sorted(
        f"Question {n}" for n in range(700)
    )

    newest = build(traffic, validationPercent=20, most=600)
    assert questions(team, newest) == [f"Question {n}" for n in range(600)]
    assert questions(team, newest, split="validation") == [each for each in held_out if int(each[9:]) < 600]


async def test_a_build_is_the_same_when_workers_are_lost_or_overlap_and_keeps_nothing_if_cancelled(
    duet, traffic, team, settings, duet_database_url
):
    traffic.send(*(asking(f"c{n}", started_at=ago(hours=1, seconds=n)) for n in range(1600)))
    servers = {
        "database_url": duet_database_url,
        "secret_key": (duet.folder / "secret.key").read_text().strip(),
    }
    runtime = Runtime(settings.model_copy(update={name: SecretStr(each) for name, each in servers.items()}))

    async def interrupted():
        uid = team.mutate("startDataset", "... on Dataset { uid }", agent=traffic.uid)["uid"]
        building = asyncio.create_task(build_dataset(runtime, uid))
        while not read_dataset(team, uid)["examples"]:
            assert not building.done(), building.exception()
            await asyncio.sleep(0)
        building.cancel()
        await asyncio.wait([building])
        assert read_dataset(team, uid)["status"] == "running"
        return uid

    with paused(*duet.children("jobs.worker interactive bulk")):
        resumed, cancelled = await interrupted(), await interrupted()
        team.mutate("cancelDataset", uid=cancelled)
        await asyncio.gather(*(build_dataset(runtime, uid) for uid in (resumed, resumed, cancelled)))
    await runtime.aclose()
    assert questions(team, {"uid": resumed}) == [f"c{n}" for n in range(1600)]
    assert (read_dataset(team, cancelled)["examples"], download(team, {"uid": cancelled}).status_code) == (
        0,
        409,
    )


def test_a_version_does_not_change_with_its_conversations(traffic, team):
    traffic.send(asking("one"))
    first = build(traffic)
    before = download(team, first).content
    traffic.send(talk("one", "Rewritten."), asking("two"))
    second = build(traffic)
    assert (first["number"], second["number"], second["examples"]) == (1, 2, 2)
    assert download(team, first).content == before
    team.mutate("deleteDataset", uid=second["uid"])
    assert download(team, second).status_code == 404
    assert build(traffic)["number"] == 3


def test_rules_for_redaction_that_came_after_a_conversation_apply_to_its_example(traffic, team):
    sent = errand("c", "refund", "A1", reply="Sent to kim@corp.test for MRN-77123.")
    sent["messages"][1]["tool_calls"][0]["function"]["arguments"] = '{"dob": "1961-02-17"}'
    traffic.send(sent | {"config": {"prompt": "Patient MRN-77123.", "tools": TOOLS}})
    assert "kim@" not in download(team, build(traffic)).text
    team.mutate("setPrivacy", redactedPatterns=[r"MRN-\d+"], redactedKeys=["dob"])
    (example,) = examples(team, build(traffic))
    assert not any(value in json.dumps(example) for value in ("77123", "1961-02-17", "kim@"))
    prompt, _, calling, _, reply = example["messages"]
    assert prompt["content"].removeprefix("Patient ") in reply["content"]
    assert list(json.loads(calling["tool_calls"][0]["function"]["arguments"])) == ["dob"]


async def test_deleted_and_expired_conversations_are_erased_from_every_version(
    traffic, team, duet_database_url
):
    traffic.send(
        asking("kept"),
        asking("zebra", config={"prompt": "Retrieved for the okapi."}),
    )
    then = NOW - timedelta(days=9)
    traffic.upload(Record("old", then, then, turns=[Turn("user", "tapir"), Turn("assistant", "Yes.")]))
    versions = [build(traffic), build(traffic)]
    team.mutate("deleteConversation", uid=uid_of(traffic, "zebra"))
    assert [sorted(questions(team, each)) for each in versions] == [["kept", "tapir"]] * 2
    team.mutate("setPrivacy", retention={"days": 5})
    eventually(lambda: read_dataset(team, versions[0]["uid"])["erased_examples"] == 2)
    assert [questions(team, each) for each in versions] == [["kept"]] * 2
    assert read_dataset(team, versions[1]["uid"])["examples"] == 1
    assert "okapi" not in await everything_stored(duet_database_url)


def test_an_answer_that_rested_on_another_prompt_has_no_weight_and_other_steps_are_not_taken(traffic, team):
    snapshots = [Snapshot("m", f"Context {n}", step="reply") for n in (1, 2)]
    turns = [
        Turn("user", "One", step="route"),
        Turn("assistant", "billing", step="route"),
        Turn("assistant", "First", step="reply"),
        Turn("user", "Two", step="reply"),
        Turn("assistant", "Second", step="reply", snapshot=1),
    ]
    traffic.upload(Record("c", ended=True, turns=turns, snapshots=snapshots))
    team.mutate("updateAgent", agent=traffic.uid, step="reply")
    (example,) = examples(team, build(traffic))
    assert [(each["content"], each.get("weight")) for each in example["messages"]] == [
        ("Context 2", None),
        ("One", None),
        ("First", 0),
        ("Two", None),
        ("Second", None),
    ]


def test_live_stands_in_for_a_prompt_and_tools_that_a_source_did_not_log(traffic, team):
    apply(traffic, model="m", prompt="Write to kim@corp.test", tools=TOOLS)
    traffic.send(chat("c", ended=True))
    (example,) = examples(team, build(traffic))
    assert (example["messages"][0]["content"].endswith("@example.com"), len(example["tools"])) == (True, 2)
    apply(traffic, model="m", prompt="The customer is {{name}}.", values={"name": "Ann"})
    (example,) = examples(team, build(traffic))
    assert example["messages"][0]["role"] == "user"


def test_the_export_command(traffic, team, tmp_path):
    traffic.send(*errands(40))
    named, train, held_out = ("--agent", traffic.name), tmp_path / "a" / "t.jsonl", tmp_path / "v.jsonl"
    assert team.json("dataset", "export", *named, "--out", train)["examples"] == 40
    assert len(train.read_text().splitlines()) == 40

    built = team.json("dataset", "build", *named, "--most", "30", "--validation", "50")
    team.json("dataset", "export", *named, "--out", train, "--validation-out", held_out)
    assert [len(each.read_text().splitlines()) for each in (train, held_out)] == [
        built["train_examples"],
        30 - built["train_examples"],
    ]
    assert team.json("dataset", "export", *named, "--version", "1", "--out", train)["examples"] == 40
    assert (
        team.json("dataset", "export", *named, "--version", "9", "--out", train, exits=3)["error"]["code"]
        == "NOT_FOUND"
    )
    assert [each.name for each in train.parent.iterdir()] == ["t.jsonl"]
    assert team.simulated()["used"] == 0


@pytest.mark.parametrize("role", ["MEMBER", None])
def test_an_export_is_for_its_own_workspace(duet, traffic, team, refused, role):
    traffic.send(asking("private"))
    dataset = build(traffic)
    reader = team.with_key(Enum(role))[0] if role else Traffic(duet.new_workspace()).team
    assert download(reader, dataset).status_code == (200 if role else 404)
    assert download(type(team)(team.url, "wrong"), dataset).status_code == 401
    with refused("FORBIDDEN" if role else "NOT_FOUND"):
        reader.mutate("deleteDataset", uid=dataset["uid"])
