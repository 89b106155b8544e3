import json

import pytest
from playwright.sync_api import expect

from support.console import MARKUP, as_role
from support.product import case
from support.shop import PROMPT, TOOLS, errand, good_agent
from support.training import build, errands, start, trained

TESTS = [
    case("Looks up", "Where is A7?", [{"calls": "lookup_order"}], tool_results={"lookup_order": {}}),
    case(MARKUP, "Refund A8", [{"calls": "refund"}], tool_results={"refund": {}}),
]


@pytest.fixture
def untrained(shop):
    """Trainers belong to the whole server, so another test may have left this one on."""
    shop.choose_judge(None)
    shop.duet.operator.mutate("setTrainer", name="hosted", baseModels=[])
    return shop


def test_a_member_builds_reads_and_downloads_a_dataset_with_no_trainer(untrained, visit, tmp_path):
    shop = untrained
    shop.apply(
        model=shop.live,
        prompt=PROMPT,
        tools=TOOLS,
        outcomes=[{"name": "resolved", "polarity": "good"}, {"name": "escalated", "polarity": "bad"}],
        graders=[{"category": "Tone", "expect": {"never_says": "rude"}}],
    )
    member = visit(as_role(shop.team, "MEMBER"), f"/agents/{shop.uid}/models")
    member.follow("Training")
    for text in ("No trainer is enabled", "No datasets yet", "No trainings yet"):
        member.sees(text)
    member.inspect("training-empty")

    resolved = {"outcomes": {"resolved": True}}
    shop.send(*errands(30, **resolved), *errands(2, first=30), errand("odd", "rename", "A1", **resolved))
    shop.send(errand("marked", "refund", "A2", MARKUP, **resolved))
    member.click("Build a dataset")
    member.sees("It uses no allowance", member.dialog)
    member.fill({"From": "2020-01-02", "To": "2020-01-01", "resolved": "Happened", "Validation (%)": 20})
    member.inspect("dataset-build")
    member.click("Build")
    member.sees("The dates end before they begin", member.dialog)
    member.fill({"To": "", "escalated": "Did not happen"})
    member.submit("Build")

    member.sees("Examples31")
    member.sees("resolved happened", member.section("What was asked for"))
    member.sees("escalated did not happen", member.section("What was asked for"))
    left_out = member.section("What was left out")
    member.sees("2 conversations: Its outcomes are not as asked for.", left_out)
    left_out.get_by_text("1 conversation: Its tool calls are broken.").click()
    member.sees("calls a tool that was not among those offered", left_out)
    examples = member.section("Examples").get_by_role("article")
    expect(examples).to_have_count(3)
    member.inspect("dataset")
    member.click("Show more", member.section("Examples"))
    expect(examples).to_have_count(6)
    member.fill({"Split": "Validation"})
    member.sees(MARKUP, examples.first)
    member.inspect("dataset-validation")
    for name in ("Train", "Delete"):
        expect(member.main.get_by_role("button", name=name)).to_have_count(0)

    whole, train, validation = (
        [json.loads(line) for line in member.download(name, tmp_path).read_text().splitlines()]
        for name in ("All examples", "Train split", "Validation split")
    )
    assert len(whole) == len(train) + len(validation) == 31
    assert 0 < len(validation) < len(train)
    left_out.get_by_role("link").click()
    member.sees("Where is order A1?")

    shop.team.mutate("deleteConversation", uid=shop.ruled()["marked"]["uid"])
    owner = visit(shop.team, "/settings/audit")
    owner.follow("Dataset started")
    owner.sees("It has lost 1 example")
    expect(owner.main.get_by_role("button", name="Train")).to_be_disabled()
    owner.click("Delete")
    owner.submit("Delete")
    owner.sees("No datasets yet")


def test_a_model_is_trained_served_verified_checked_and_made_the_candidate(untrained, tuning, visit):
    shop = untrained
    shop.send(*errands(30))
    for test in TESTS:
        shop.team.mutate("saveTest", agent=shop.uid, test=test)
    gateway = ("--base-url", shop.provider.url, "--model", shop.live, "--price", "2,1,8", "--rpm", "60")
    shop.json("gateway", "connect", *gateway)
    shop.provider.scripts |= {"small": "I cannot.", "tuned": good_agent}

    operator = visit(shop.duet.operator, "/operator/catalog")
    operator.follow("Trainers")
    operator.click("Enable", operator.section("hosted"))
    operator.fill({"Base models": "large\n\n small "})
    operator.submit("Enable")
    operator.sees("Enabled", operator.section("hosted"))
    operator.inspect("trainers")

    owner = visit(shop.team, f"/datasets/{build(shop)['uid']}")
    owner.click("Train")
    owner.sees("may learn them by heart", owner.dialog)
    owner.dialog.get_by_text("Options").click()
    owner.fill({"Base model": "small", "Epochs": 99})
    owner.sees("The epochs cannot be 99", owner.dialog)
    owner.fill({"Epochs": 2})
    owner.sees("may learn them by heart", owner.dialog)
    owner.inspect("training-start")
    owner.submit("Start training")
    owner.sees("Tuning.")
    job = tuning.job(owner.page.url.rpartition("/")[2])
    assert (job["model"], job["epochs"]) == ("small", 2)
    job["losses"] = [2.5, 1.7, 1.9, 1.2]
    owner.sees("4 of 10 steps")
    owner.sees("Training: from 2.500 to 1.200 at step 4")
    owner.inspect("training-running")
    job.update(status="succeeded", tuned="ft:small", losses=[2.5, 1.7, 1.9, 1.2, 1, 0.8, 0.9, 0.6, 0.5, 0.5])
    owner.sees("ft:small")

    step = owner.section("Next step")
    owner.click("Say where it is served", step)
    served = {"Base URL": shop.provider.url, "Model": "tuned", "Input": "0.2", "Output": "0.8"}
    owner.fill(served | {"API key": "old-secret"})
    owner.submit("Save")
    owner.click("Verify", step)
    expect(owner.dialog.get_by_role("button", name="Start the verification")).to_be_disabled()
    owner.fill({"Base model": shop.live})
    owner.sees("20 simulated conversations", owner.dialog)
    owner.click("Cancel")
    owner.click("Change")
    owner.fill({"Base model there": "small", "API key": "tuned-secret"})
    owner.inspect("training-serve")
    owner.submit("Save")
    owner.sees("Base model theresmall")

    owner.click("Verify", step)
    owner.sees("20 simulated conversations", owner.dialog)
    owner.inspect("verification-start")
    owner.submit("Start the verification")
    owner.sees("The trained model passed 10 of 10 replays, and its base 0.")
    owner.sees("5 of 5 passedImproved", owner.row("Looks up"))
    owner.inspect("verification")
    assert shop.provider.calls["small"][0].headers["authorization"] == "Bearer tuned-secret"
    owner.follow("See a replay")
    owner.sees("Configuration 1 on small")
    owner.follow("a verification")
    owner.follow("Open the training")

    owner.click("Check against live", step)
    owner.submit("Start the check")
    owner.sees("Pass", owner.section("Verdict"))
    expect(owner.main.get_by_role("button", name="Apply as configuration")).to_have_count(0)
    owner.inspect("trained-check")
    owner.follow("Open its training")
    owner.sees("Improved", owner.section("Verifications"))
    owner.inspect("training-checked")
    owner.click("Make it the rollout's candidate", step)
    owner.submit("Make it the candidate")
    owner.sees("Qualifies")
    owner.follow("Training")
    owner.sees("tuned", owner.row("small on dataset 1"))
    owner.inspect("training-overview")
    owner.follow("small on dataset 1")
    owner.sees("It is the rollout's candidate", step)

    operator.click("Disable", operator.section("hosted"))
    operator.submit("Disable")
    operator.sees("Off", operator.section("hosted"))


def test_a_training_says_what_went_wrong_and_only_admins_stop_or_delete_it(untrained, tuning, visit):
    shop = untrained
    shop.duet.operator.mutate("setTrainer", name="hosted", baseModels=["small"])
    shop.send(*errands(30))
    dataset = build(shop, validationPercent=0)
    failing, stopped = (start(shop.team, dataset) for _ in range(2))

    member = visit(as_role(shop.team, "MEMBER"), f"/trainings/{failing}")
    member.sees("Tuning.")
    expect(member.main.get_by_role("button")).to_have_count(0)
    tuning.job(failing).update(status="failed", message=f"Line 3 is {MARKUP}.")
    member.sees(f"Line 3 is {MARKUP}.", member.main.get_by_role("alert"))
    member.inspect("training-failed")

    owner = visit(shop.team, f"/datasets/{dataset['uid']}")
    owner.click("Delete")
    owner.click("Delete")
    owner.sees("Delete that first", owner.dialog)
    owner.go(f"/trainings/{stopped}")
    owner.click("Stop")
    owner.submit("Stop it")
    owner.sees("It was stopped before it finished.")
    owner.click("Delete")
    owner.submit("Delete")
    expect(owner.row("small on dataset 1")).to_have_count(1)
    owner.go(f"/trainings/{stopped}")
    owner.sees("It may have been deleted")

    finished = trained(shop.team, tuning, dataset)
    assert shop.json("tests", "build", "--count", "4")["built"] == 4
    member.go(f"/trainings/{finished}")
    member.sees("An owner or admin can do this.", member.section("Next step"))
    member.sees("The model was trained on the customers of 4 tests.")
    expect(member.main.get_by_role("button")).to_have_count(0)
    member.inspect("training-seen")
