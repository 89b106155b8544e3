import asyncio
import json
import os
import signal
import threading

import pytest
from aiohttp import web

from support.product import case, eventually, up
from support.provider import error
from support.shop import good_agent
from support.traffic import Traffic
from support.training import build, download, ended, errands, read, serve, start, trained

TESTS = [
    case("Looks up", "Where is A7?", [{"calls": "lookup_order"}], tool_results={"lookup_order": {}}),
    case("Refunds", "Refund A8", [{"calls": "refund"}], tool_results={"refund": {}}),
]


@pytest.fixture
def dataset(shop, tuning):
    shop.choose_judge(None)
    shop.duet.operator.mutate("setTrainer", name="hosted", baseModels=["small"])
    shop.send(*errands(30))
    yield build(shop)
    tuning.on_start = tuning.on_look = None


def add_tests(shop, tests=TESTS):
    for test in tests:
        shop.team.mutate("saveTest", agent=shop.uid, test=test)


def files_of(shop, uid):
    return sorted(path.name for path in (shop.duet.folder / "trainings" / uid).glob("*"))


def test_only_the_operator_enables_a_trainer_and_only_its_base_models_are_trained(shop, dataset, refused):
    team, operator = shop.team, shop.duet.operator
    with refused("FORBIDDEN", "operator"):
        team.mutate("setTrainer", name="hosted", baseModels=["mine"])
    with refused("INVALID_INPUT", "small with hosted"):
        start(team, dataset, baseModel="/etc")
    with refused("FORBIDDEN", "admin"):
        start(team.with_key("MEMBER")[0], dataset)
    operator.json("trainers", "enable", "hosted", "--base-model", "small", "--base-model", "large")
    with refused("INVALID_INPUT", "more than one"):
        start(team, dataset)
    operator.json("trainers", "disable", "hosted")
    with refused("TRAINER_OFF", "No trainer is enabled"):
        start(team, dataset)


def test_too_few_examples_and_senseless_options_are_refused_before_the_trainer_hears(
    shop, dataset, tuning, refused
):
    before = len(tuning.jobs)
    with refused("TOO_FEW_EXAMPLES", "has 9 examples to train on"):
        start(shop.team, build(shop, most=9, validationPercent=0))
    with refused("INVALID_INPUT", "epochs cannot be 0"):
        start(shop.team, dataset, epochs=0)
    notes = shop.json("training", "start", "--version", "1", "--max-tokens", "50", "--preview")["notes"]
    assert "30 examples may be over 50 tokens" in notes[-1]
    assert len(tuning.jobs) == before


def test_a_training_reports_its_progress_and_loss_and_uses_no_allowance(shop, dataset, tuning):
    shop.plan(simulated=0, judged=0)
    team, uid = shop.team, shop.json("training", "start", "--epochs", "2", "--no-wait")["uid"]
    job = tuning.job(uid)
    assert (job["model"], job["epochs"]) == ("small", 2)
    assert [job[split] for split in ("train", "validation")] == [
        download(team, dataset, split=split).text for split in ("train", "validation")
    ]
    fields = "status progress { done planned } losses { train } model"
    with team.subscribe(f'subscription {{ trainingProgress(uid: "{uid}") {{ {fields} }} }}') as payloads:
        states = (each["data"]["trainingProgress"] for each in payloads)
        job["losses"] = [2.5, "nan", 1.5]
        going = next(each for each in states if each["losses"])
        job.update(status="succeeded", tuned="ft:small")
        *_, last = states
    assert going == {
        "status": "RUNNING",
        "progress": {"done": 3, "planned": 10},
        "losses": [{"train": 2.5}, {"train": 1.5}],
        "model": None,
    }
    assert (last["status"], last["model"]) == ("FINISHED", "ft:small")
    assert "Model: ft:small" in team.command("training", "show", uid).stdout
    eventually(lambda: files_of(shop, uid) == [])


def test_cancelling_or_deleting_stops_the_trainer(shop, dataset, tuning, refused):
    uids = [start(shop.team, dataset) for _ in range(3)]
    jobs = list(map(tuning.job, uids))
    with refused("LIMIT_EXCEEDED", "at most 3"):
        start(shop.team, dataset)
    with refused("CONFLICT", "Delete that first"):
        shop.team.mutate("deleteDataset", uid=dataset["uid"])
    tuning.on_look = lambda: web.Response(status=503)
    assert shop.team.json("training", "cancel", uids[0])["status"] == "cancelled"
    shop.team.json("training", "delete", uids[1], "--yes")
    tuning.on_look = None
    eventually(lambda: [job["status"] for job in jobs] == ["cancelled", "cancelled", "running"])
    shop.team.mutate("deleteAgent", agent=shop.uid)
    eventually(lambda: jobs[2]["status"] == "cancelled")
    eventually(lambda: not any((shop.duet.folder / "trainings" / uid).exists() for uid in uids[1:]))


def test_a_failure_has_the_trainers_cause_and_an_outage_is_no_failure(shop, dataset, tuning):
    uid = start(shop.team, dataset)
    job = tuning.job(uid)
    tuning.on_look = lambda: web.Response(status=503, text="busy.")
    eventually(lambda: read(shop.team, uid)["activity"] == "The service said: busy. Asking again.")
    tuning.on_look = lambda: web.Response(text="not JSON, which the plugin does not expect")
    eventually(lambda: read(shop.team, uid)["activity"] == "The trainer did not answer. Asking again.")
    tuning.on_look = None
    job.update(status="failed", message="Line 3 is [bold]unsafe.")
    done = shop.team.command("training", "show", uid, "--wait")
    assert (done.returncode, "Line 3 is [bold]unsafe." in done.stderr) == (3, True)

    tuning.on_start = lambda _: web.Response(status=400, text="no such model")
    assert ended(shop.team, start(shop.team, dataset))["error"] == "The service said: no such model"


def test_a_start_whose_answer_is_lost_is_found_and_not_made_again(shop, dataset, tuning):
    tuning.on_start = lambda given: (tuning.add(given), web.Response(status=502))[1]
    assert len(tuning.of(trained(shop.team, tuning, dataset))) == 1


@pytest.mark.parametrize("was_received", [True, False])
def test_a_worker_killed_as_it_starts_a_training_never_leads_to_a_second(tmp_path, tuning, was_received):
    asked = []

    async def hang(given):
        asked.append(was_received and tuning.add(given))
        await asyncio.sleep(60)

    with up(tmp_path, DUET_LEASE_SECONDS="2", **tuning.variables) as duet:
        team = duet.operator
        team.mutate("setTrainer", name="hosted", baseModels=["small"])
        (traffic := Traffic(team)).send(*errands(30))
        tuning.on_start = hang
        try:
            uid = start(team, build(traffic))
            eventually(lambda: asked)
            duet.kill("jobs.worker")
            if was_received:
                tuning.job(uid)["losses"] = [2]
                eventually(lambda: read(team, uid)["losses"])
                for pid in duet.children("jobs.worker"):
                    os.kill(pid, signal.SIGTERM)
                tuning.job(uid).update(status="succeeded", tuned="tuned")
            found = ended(team, uid)
        finally:
            tuning.on_start = None
    assert len(asked) == 1
    assert found["status"] == ("finished" if was_received else "failed")
    assert was_received or "no trace" in found["error"]


def test_verification_sets_base_against_trained_and_reserves_ten_a_test(shop, dataset, tuning, refused):
    team, uid = shop.team, trained(shop.team, tuning, dataset)
    add_tests(shop)
    with refused("NOT_SERVED", "no serving URL"):
        team.mutate("startVerification", training=uid)
    shop.provider.scripts |= {"small": "I cannot.", "tuned": good_agent}
    serve(team, uid, shop.provider, apiKey="tuned-secret")

    shop.plan(simulated=19)
    with refused("ALLOWANCE_EXCEEDED", "20"):
        team.mutate("startVerification", training=uid)
    shop.plan(simulated=None)
    verified = team.json("training", "verify", uid)
    assert (verified["improvement"], verified["p"]) == ("improved", pytest.approx(1 / 252**2))
    assert [(test["base"]["passed"], test["trained"]["passed"]) for test in verified["tests"]] == [(0, 5)] * 2
    assert shop.usage("simulated") == {"used": 20, "reserved": 0}
    assert shop.provider.calls["small"][0].headers["authorization"] == "Bearer tuned-secret"

    assert team.json("training", "verify", uid, "--base", shop.live, exits=4)["improvement"] == "not_improved"
    shop.provider.scripts["tuned"] = "No."
    assert "WORSE" in team.command("training", "verify", uid, "--base", shop.live).stdout
    shop.provider.scripts |= {"small": lambda _: error(404), "tuned": good_agent}
    assert team.json("training", "verify", uid, exits=4)["improvement"] == "inconclusive"


def test_tests_are_kept_out_of_datasets_and_what_a_model_has_seen_out_of_its_verification(
    shop, dataset, tuning, refused
):
    team, uid = shop.team, trained(shop.team, tuning, build(shop, validationPercent=0))
    shop.provider.scripts |= {"small": "I cannot.", "tuned": good_agent}
    serve(team, uid, shop.provider)
    assert shop.json("tests", "build", "--count", "4")["built"] == 4
    later = build(shop)
    assert (later["examples"], later["left_out"]) == (26, {"in_a_test": 4})

    for starting in ("startVerification", "startTrainedCheck"):
        with refused("NO_TESTS", "was trained on"):
            team.mutate(starting, training=uid)
    team.json("training", "candidate", uid)
    with refused("NO_TESTS", "was trained on"):
        team.mutate("startOwnCheck", agent=shop.uid)
    add_tests(shop)
    verified = team.json("training", "verify", uid)
    assert (len(verified["tests"]), len(verified["left_out"])) == (2, 4)
    for checked in (team.json("training", "check", uid), shop.json("check", "--candidate")):
        assert "trained on the customers of 4 of the 6 tests" in checked["reasons"][-1]


def test_a_test_written_later_that_asks_what_the_model_was_taught_is_seen_too(shop, dataset, tuning):
    uid = trained(shop.team, tuning, build(shop, validationPercent=0))
    add_tests(shop, [*TESTS, case("Copied", ["Hello!", "please refund A101"], [{"says": "Here"}])])
    assert read(shop.team, uid)["seen_tests"] == [{"name": "Copied"}]


def test_a_served_model_is_checked_against_live_and_qualifies_as_the_candidate(
    shop, dataset, tuning, refused
):
    team, uid = shop.team, trained(shop.team, tuning, dataset)
    add_tests(shop)
    shop.provider.scripts["tuned"] = good_agent
    with refused("ADDRESS_NOT_ALLOWED"):
        team.mutate(
            "serveTraining",
            uid=uid,
            upstream={
                "baseUrl": "http://localhost:1/v1",
                "model": "m",
                "price": {"input": "1", "output": "1"},
            },
        )
    serve(team, uid, shop.provider, apiKey="tuned-secret")
    shop.json(
        "gateway",
        "connect",
        "--base-url",
        shop.provider.url,
        "--model",
        shop.live,
        "--price",
        "2,1,8",
        "--rpm",
        "60",
    )
    candidate = team.json("training", "candidate", uid)
    assert (candidate["model"], candidate["has_key"], candidate["price"]["output"]) == ("tuned", True, "0.80")
    assert shop.json("rollout", "status")["standing"]["status"] == "not_proven"

    checked = team.json("training", "check", uid)
    assert (checked["verdict"], checked["cost_ratio"]) == ("pass", pytest.approx(0.1))
    assert shop.json("rollout", "status")["standing"]["status"] == "qualifies"
    assert read(team, uid)["check"]["uid"] == checked["uid"]
    assert "tuned-secret" not in json.dumps([read(team, uid), team.json("audit")])

    # The next model must not inherit that pass.
    with refused("CONFLICT", "name of its own"):
        serve(team, trained(team, tuning, dataset), shop.provider)


def test_an_inconclusive_check_of_a_trained_model_can_be_settled_without_a_rollout(shop, dataset, tuning):
    team, uid, has_slipped = shop.team, trained(shop.team, tuning, dataset), threading.Lock()
    add_tests(shop, TESTS[:1])
    shop.provider.scripts["tuned"] = lambda call: "No." if has_slipped.acquire(False) else good_agent(call)
    serve(team, uid, shop.provider)
    first = team.json("training", "check", uid, exits=4)
    assert team.json("checks", "continue", first["uid"], "--margin", "20")["verdict"] == "pass"
