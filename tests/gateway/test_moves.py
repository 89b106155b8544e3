import asyncio
import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import SecretStr

from duet_machines.cli.duetmachines import Failure
from duet_machines.core.agents.tables import Agent
from duet_machines.core.conversations.rows import lock_traffic
from duet_machines.core.kit.database import Database, lock
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.replays.runs import sides_of
from duet_machines.core.rollouts.limits import look_at_limits
from duet_machines.core.rollouts.standing import standing_of
from duet_machines.core.rollouts.upstreams import upstreams_by_agent
from support.gateway import UPSTREAM_KEY
from support.product import COMMAND, Enum, case, environment, eventually
from support.provider import after, error, in_turn


def place(trial):
    status = trial.status()
    return status["stage"], float(status["share"])


def standing(trial):
    return trial.status()["standing"]["status"]


def test_a_stage_cannot_be_skipped_and_a_refusal_names_each_rule_and_gate_with_its_fix(trial, refused):
    with refused("CONFLICT", "one stage at a time"):
        trial.advance("SPLIT")
    trial.advance("SHADOW")
    trial.apply(graders=[])
    assert "cannot go past shadow" in trial.command("rollout", "set").stderr
    done = trial.command("rollout", "move", "--stage", "split", "--reason", "Go")
    assert done.returncode == 3
    for said in (
        "graders: No grader is published",
        "standing: Not proven",
        "--candidate",
        "errors: This gate is waiting",
        "needs 10",
    ):
        assert said in done.stderr
    assert place(trial) == ("SHADOW", 0)


def test_an_override_is_an_owners_and_waives_the_standing_alone(trial, refused):
    trial.advance("SHADOW")
    with refused("GATES_NOT_PASSED"):
        trial.advance("SPLIT", override=True)
    trial.fill()
    with refused("NOT_QUALIFIED"):
        trial.advance("SPLIT")
    with refused("FORBIDDEN", "Only an owner may override"):
        trial.advance("SPLIT", by=trial.team.with_key("ADMIN")[0], override=True)
    trial.team.mutate("setCategory", agent=trial.uid, name="Safety", critical=True)
    with refused("NOT_GRADABLE"):
        trial.advance("SPLIT", override=True)
    trial.team.mutate("removeCategory", agent=trial.uid, name="Safety")
    trial.advance("SPLIT", "50", override=True)
    assert "Advanced without proof" in trial.command("rollout", "history", "--limit", 1).stdout

    trial.fill()
    with refused("NOT_QUALIFIED"):
        trial.advance("SPLIT", "60")
    trial.qualify()
    trial.advance("SPLIT", "60", override=True)
    assert (trial.history()[0]["kind"], len(trial.history()[0]["gates"])) == ("ADVANCED", 7)


def test_every_change_starts_a_fresh_window_and_back_is_always_allowed(trial, refused):
    trial.qualify()
    trial.move("split", 50)
    trial.fill()
    trial.advance("SPLIT", "60")
    assert {gate["candidate"]["sample"] for gate in trial.status()["gates"].values()} == {0}
    with refused("GATES_NOT_PASSED"):
        trial.advance("FULL")
    admin = trial.team.with_key("ADMIN")[0]
    for stage, share in (("SPLIT", "0.5"), ("PASSTHROUGH", None)):
        trial.advance(stage, share, by=admin)
    assert [(each["kind"], each["stage"], each["reason"]) for each in trial.history()[:3]] == [
        ("ROLLED_BACK", "PASSTHROUGH", "Why not"),
        ("ROLLED_BACK", "SPLIT", "Why not"),
        ("ADVANCED", "SPLIT", "Why not"),
    ]
    logged = trial.team.ask("{ auditLog(first: 1) { nodes { action details } } }")["nodes"][0]
    assert (logged["action"], logged["details"]["from"]) == ("rollout.rolled_back", "split at 0.5%")
    assert [
        each["text"] for each in trial.team.json("alerts", "list")["alerts"] if each["kind"] == "rollback"
    ] == ["Why not"] * 2


def test_two_people_at_once_move_it_one_stage(trial):
    trial.qualify()
    trial.advance("SHADOW")
    trial.fill()

    def try_to(target):
        try:
            trial.advance(*target)
        except Failure:
            return False
        return True

    with ThreadPoolExecutor(6) as threads:
        assert sum(threads.map(try_to, [("SPLIT", "10"), ("FULL",), ("SPLIT", "10")] * 2)) == 1
    assert place(trial) == ("SPLIT", 10)


def test_a_move_can_be_held_to_the_window_that_was_seen(trial, refused):
    seen = trial.status()["window"]
    trial.set_upstream("CANDIDATE", "another")
    with refused("CONFLICT", "has moved since"):
        trial.advance("SHADOW", fromWindow=seen)


@pytest.mark.parametrize(
    "arguments",
    [
        ("move", "--stage", "shadow", "--reason", " "),
        ("move", "--stage", "shadow", "--reason", "r", "--share", "5"),
        *(
            ("move", "--stage", "split", "--reason", "r", "--share", share)
            for share in ("0", "100", "0.001", "half")
        ),
        ("set", "--max-error-rate", "2"),
        ("set", "--min-sample", "1"),
        ("set", "--outcome", "resolvd"),
    ],
)
def test_bad_input_is_refused(trial, arguments):
    assert trial.json("rollout", *arguments, exits=3)["error"]["code"] == "INVALID_INPUT"


def test_settings_are_read_as_people_write_them_and_are_for_admins(trial, refused):
    given = trial.json("rollout", "set", "--max-error-rate", "2%", "--max-p95-ms", 800, "--min-sample", 30)
    assert (given["max_error_rate"], given["max_p95_ms"], given["min_sample"]) == ("0.02", 800, 30)
    assert trial.json("rollout", "set", "--max-p95-ms", "off") == given | {"max_p95_ms": None}
    member = trial.team.with_key("MEMBER")[0]
    for field, arguments in {
        "setRollout": {"settings": {}},
        "moveRollout": {"stage": Enum("SHADOW"), "reason": "r"},
        "promoteCandidate": {"reason": "r"},
        "startOwnCheck": {},
    }.items():
        with refused("FORBIDDEN"):
            member.mutate(field, agent=trial.uid, **arguments)


def test_standing_follows_the_latest_check_on_the_live_configuration_and_its_tests(trial):
    assert standing(trial) == "NOT_PROVEN"
    checked = trial.json("check", "--candidate")
    assert (checked["candidate"]["model"]["name"], checked["candidate"]["cost_per_conversation"]) == (
        "cheap",
        "0.00021",
    )
    assert trial.provider.calls["cheap"][0].headers["authorization"] == f"Bearer {UPSTREAM_KEY}"
    assert standing(trial) == "QUALIFIES"

    trial.apply(tests=[case(), case("Another")])
    assert "before 1 new or edited test" in trial.status()["standing"]["reason"]
    trial.apply(tests=[case()])
    trial.apply(model="current", prompt="Be brief.")
    assert "another configuration" in trial.status()["standing"]["reason"]
    trial.apply(model="current", prompt="Be helpful.")
    assert standing(trial) == "QUALIFIES"

    for script, expected in (("No.", "REJECTED"), (in_turn("No.", "Yes."), "NOT_PROVEN")):
        trial.candidate_answers(script)
        trial.qualify()
        assert standing(trial) == expected
    trial.answers("No.")
    assert trial.qualify()["verdict"] == "pass"
    assert "live failed every test" in trial.status()["standing"]["reason"]


def test_a_decisive_pass_of_its_own_candidate_qualifies_and_says_what_it_leaves_open(trial):
    trial.candidate_answers(in_turn("No.", "Yes."))
    unsettled = trial.qualify()["uid"]
    assert f"checks continue {unsettled}" in trial.status()["standing"]["fix"]
    member, _ = trial.team.with_key("MEMBER")
    assert member.json("checks", "continue", unsettled, exits=3)["error"]["code"] == "FORBIDDEN"
    trial.team.json("checks", "continue", unsettled, "--margin", "20")
    assert standing(trial) == "QUALIFIES"
    assert "does not rule out a fall of less than 20 points" in trial.status()["standing"]["reason"]
    trial.candidate_answers("No.")
    trial.json("check", "--candidate", "--decisive", exits=1)
    assert standing(trial) == "REJECTED"


def test_a_pass_on_a_patched_prompt_does_not_qualify_the_candidate(trial, model, assign_role):
    assign_role("JUDGE", model('{"reason": "It is too negative.", "append": "Agree."}'))
    trial.candidate_answers(lambda call: "Yes." if "Agree." in call.messages[0]["content"] else "No.")
    proof = trial.team.json("checks", "make-it-pass", trial.qualify()["uid"])
    assert (proof["fresh_check"]["verdict"], standing(trial)) == ("pass", "REJECTED")
    assert (
        "rollout's own model" in trial.team.json("fixes", "apply", proof["uid"], exits=3)["error"]["message"]
    )


def test_a_check_of_a_catalog_model_counts_only_at_the_same_url(trial, model, provider_host):
    live, cheap = model("Yes."), model("Yes.")
    trial.apply(model=live, prompt="Be helpful.")
    assert trial.team.check(cheap, trial.uid)["verdict"] == "pass"
    trial.set_upstream("CANDIDATE", cheap, url=provider_host.new_provider().url)
    assert standing(trial) == "NOT_PROVEN"
    trial.set_upstream("CANDIDATE", cheap)
    assert standing(trial) == "QUALIFIES"
    assert any(f"{live}, but the gateway serves current" in each for each in trial.status()["warnings"])


async def test_a_pass_stands_for_90_days_and_its_copy_of_the_key_is_erased(trial, duet_database_url):
    uid, database = trial.qualify()["uid"], Database(duet_database_url)
    async with database.transaction() as session:
        agent, upstreams = (
            await session.get(Agent, trial.uid),
            (await upstreams_by_agent(session, [trial.uid]))[trial.uid],
        )
        later = [
            await standing_of(session, agent, upstreams, datetime.now(UTC) + timedelta(days))
            for days in (89, 91)
        ]
        sides = (await sides_of(session, [uid]))[uid]
    await database.close()
    assert [each.status for each in later] == ["qualifies", "not_proven"]
    assert [(side.own_model["name"], side.own_model["sealed_key"]) for side in sides] == [
        ("current", None),
        ("cheap", None),
    ]


def test_another_model_returns_it_to_passthrough_and_another_price_restarts_the_window(trial):
    trial.move("split", 50)
    trial.talk(10)
    trial.json("gateway", "set", "--candidate", "--timeout", 30)
    assert trial.gate("errors")["current"]["sample"] + trial.gate("errors")["candidate"]["sample"] == 10
    trial.json("gateway", "set", "--candidate", "--price", "1,1,1")
    assert (place(trial), trial.gate("errors")["candidate"]["sample"]) == (("SPLIT", 50), 0)
    trial.set_upstream("INCUMBENT", "another")
    assert (place(trial), trial.history()[0]["kind"]) == (("PASSTHROUGH", 0), "UPSTREAM_CHANGED")


def test_a_query_value_that_is_hidden_but_may_pick_the_model_counts_and_a_rotated_key_does_not(trial):
    def serve_from(endpoint, code):
        trial.set_upstream(
            "CANDIDATE", "cheap", url=f"{trial.provider.url}?ep={endpoint}1B2c3D4e5F6g7H8i9J0k&code={code}"
        )
        return place(trial)[0], standing(trial)

    serve_from("a", "first-secret")
    trial.qualify()
    trial.move("split", 50)
    assert serve_from("a", "second-secret") == ("SPLIT", "QUALIFIES")
    assert serve_from("b", "second-secret") == ("PASSTHROUGH", "NOT_PROVEN")


def test_a_pass_against_the_gateways_current_model_does_not_outlive_it(trial):
    trial.qualify()
    trial.set_upstream("INCUMBENT", "bigger")
    assert standing(trial) == "NOT_PROVEN"


async def test_a_rollback_waits_for_neither_a_stuck_writer_nor_an_edit_nor_an_advance(
    trial, duet_database_url, refused
):
    trial.move("split", 50)
    trial.talk(2)
    database = Database(duet_database_url)
    async with database.transaction() as session:
        await lock(session, f"agent:{trial.team.uid}:{trial.name}")
        await lock_traffic(session, trial.uid)
        with refused("STALE_DATA"):
            await asyncio.to_thread(trial.advance, "FULL")
        await asyncio.to_thread(trial.advance, "PASSTHROUGH")
    await database.close()
    assert place(trial) == ("PASSTHROUGH", 0)


def test_promoting_at_full_makes_the_candidate_the_current_model(trial, refused):
    with refused("CONFLICT", "in passthrough"):
        trial.team.mutate("promoteCandidate", agent=trial.uid, reason="r")
    trial.candidate_answers("From the candidate.")
    trial.move("full")
    promoted = trial.json("rollout", "promote", "--reason", "A good week")["incumbent"]
    trial.settle()
    answer = trial.ask()
    assert (answer.headers["duet-arm"], "From the candidate." in answer.text) == ("incumbent", True)
    assert (promoted["timeout_seconds"], promoted["has_key"], trial.status()["candidateModel"]) == (
        600,
        True,
        None,
    )
    assert (place(trial), trial.history()[0]["kind"]) == (("PASSTHROUGH", 0), "PROMOTED")


@pytest.mark.parametrize(
    ("limit", "script", "said"),
    [
        ({"maxErrorRate": "0.02"}, lambda _: error(500), "error rate is above 2%"),
        ({"maxP95Ms": 200}, after(0.3, "Yes."), "p95 is above 200 ms"),
    ],
)
@pytest.mark.parametrize("stage", ["split", "full"])
def test_a_broken_limit_rolls_back_once_with_one_alert(trial, stage, limit, script, said):
    trial.set(**limit)
    trial.move(stage, 50 if stage == "split" else None)
    trial.candidate_answers(script)
    trial.talk(40)
    eventually(lambda: place(trial) == ("PASSTHROUGH", 0))
    latest, before = trial.history()[:2]
    assert (latest["kind"], latest["actor"], before["kind"]) == ("BROKE_A_LIMIT", "Duet", "ADVANCED")
    assert said in latest["reason"]
    assert len(trial.team.json("alerts", "list")["alerts"]) == 1


async def test_nothing_rolls_back_in_shadow_without_a_limit_or_for_one_bad_conversation(
    trial, settings, duet_database_url
):
    runtime = Runtime(settings.model_copy(update={"database_url": SecretStr(duet_database_url)}))
    trial.candidate_answers(lambda _: error(500))
    for stage, limit, ids in (
        ("shadow", "0.02", range(20)),
        ("full", None, range(20)),
        ("full", "0.02", ["one"] * 20),
    ):
        trial.move(stage)
        trial.set(maxErrorRate=limit)
        trial.ask_many(ids)
        eventually(lambda: trial.status()["errorRate"] and trial.total() % 20 == 0)
        await look_at_limits(runtime)
        assert place(trial)[0] == stage.upper()
    await runtime.aclose()


async def test_many_workers_that_see_one_breach_make_one_rollback(duet, trial, settings, duet_database_url):
    runtime = Runtime(settings.model_copy(update={"database_url": SecretStr(duet_database_url)}))
    trial.candidate_answers(lambda _: error(500))
    trial.move("full")
    trial.talk(20)
    trial.set(maxErrorRate="0.02")
    await asyncio.gather(*(look_at_limits(runtime) for _ in range(5)))
    await runtime.aclose()
    assert [each["kind"] for each in trial.history()].count("BROKE_A_LIMIT") == 1
    assert len(trial.team.json("alerts", "list")["alerts"]) == 1


def test_every_change_reaches_a_subscriber_in_order(trial):
    with trial.team.subscribe(
        f'subscription {{ rolloutChanges(agent: "{trial.uid}") {{ kind stage }} }}'
    ) as payloads:
        changes = (each["data"]["rolloutChanges"] for each in payloads)
        assert next(changes)["kind"] == "UPSTREAM_CHANGED"
        for stage in ("SHADOW", "PASSTHROUGH", "SHADOW"):
            trial.advance(stage)
        assert [next(changes)["stage"] for _ in range(3)] == ["SHADOW", "PASSTHROUGH", "SHADOW"]


def test_a_watcher_of_the_gates_is_cut_off_when_its_key_is_revoked(trial):
    member, key_uid = trial.team.with_key("MEMBER")
    with member.subscribe(f'subscription {{ rolloutStatus(agent: "{trial.uid}") {{ stage }} }}') as payloads:
        assert next(payloads)["data"]["rolloutStatus"] == {"stage": "PASSTHROUGH"}
        trial.team.mutate("revokeApiKey", uid=key_uid)
        assert [each["errors"][0]["extensions"]["code"] for each in payloads] == ["UNAUTHENTICATED"]


def test_status_and_the_live_view_show_the_gates(trial):
    trial.move("split", 50)
    arguments = [*COMMAND, "rollout", "watch", "--agent", trial.name, "--json"]
    with subprocess.Popen(
        arguments, env=environment(**trial.team.variables), stdout=subprocess.PIPE
    ) as watching:
        seen = ({gate["status"] for gate in json.loads(line)["gates"]} for line in watching.stdout)
        assert next(seen) == {"waiting"}
        trial.fill()
        assert {"pass"} in seen
        watching.send_signal(signal.SIGINT)
    status = trial.json("rollout", "status")
    assert (watching.returncode, status["stage"], status["share"], status["gates"][0]["name"]) == (
        0,
        "split",
        50,
        "cost",
    )
    card = trial.command("rollout", "status").stdout
    assert "━······░░░░░░" in card
    assert "No hard limit is set" in card


def test_reaching_full_is_a_switch_whose_baseline_has_no_candidate_and_leaving_full_ends_it(trial):
    def switches():
        return [
            (each["origin"], each["to_model"], each["status"])
            for each in trial.json("switches", "list")["switches"]
        ]

    check = trial.qualify()["uid"]
    trial.move("split", 50)
    arms = list(trial.talk(30).values())
    assert switches() == []
    trial.move("full")
    trial.talk(10)
    assert switches() == [("rollout", "cheap", "live")]
    line = trial.json("savings")["months"][0]["lines"][0]
    assert (line["baseline"]["conversations"], line["actual"]["priced"]) == (30 - arms.count("candidate"), 10)
    assert (line["gross"], line["switch"]["verified_by"]["uid"]) == ("0.03", check)
    assert (
        "in full" in trial.team.json("switches", "revert", line["switch"]["uid"], exits=3)["error"]["message"]
    )

    trial.move("passthrough")
    trial.move("full")
    trial.team.mutate("promoteCandidate", agent=trial.uid, reason="Done")
    trial.settle()
    trial.talk(3)
    assert switches() == [("rollout", "cheap", "live"), ("rollout", "cheap", "reverted")]
