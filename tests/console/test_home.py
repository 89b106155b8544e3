import json
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from support.console import MARKUP, as_role, paste
from support.lists import KEY, ModelList, openai
from support.product import Enum, eventually
from support.provider import error
from support.savings import LAST_MONTH, Switching
from support.shop import errand, good_agent
from support.traffic import Traffic


@pytest.fixture
def shop(shop):
    """Home goes by the catalog, so this one holds the live model alone."""
    shop.choose_judge(None)
    for model in shop.duet.operator.ask("{ models(first: 200) { nodes { name } } }")["nodes"]:
        if model["name"] != shop.live:
            shop.duet.operator.mutate("removeModel", name=model["name"])
    return shop


def next_step(visitor):
    return visitor.main.locator("[aria-current=step]")


def test_a_new_workspace_gets_its_first_verdict_by_pasting_what_home_shows(shop, visit, tmp_path):
    shop.agent, team = "We open at 8.", shop.duet.new_workspace()
    operator = visit(shop.duet.operator)
    operator.sees("duetmachines models add", next_step(operator))
    operator.inspect("home-operator")
    owner = visit(team)
    owner.sees("Only the operator", next_step(owner))

    cheap = shop.model("At 8.", "0.1,0.1,0.4")
    owner.sees("Add your agent", next_step(owner))
    owner.inspect("home-new")
    sample = owner.snippet("sample agent")
    owner.click("Create a key", next_step(owner))
    expect(owner.dialog).to_be_visible()
    paste(f"{owner.snippet('Paste this')}\n{sample}", tmp_path)
    owner.click("Done")
    owner.sees("Pass", owner.row(cheap))
    expect(owner.section("Get your first verdict")).to_have_count(0)


def test_a_member_takes_an_agents_traces_to_a_verdict(shop, visit, tmp_path):
    cheap, team = shop.model(good_agent, "0.1,0.1,0.4"), as_role(shop.duet.new_workspace(), "MEMBER")
    traffic = Traffic(team, "Bob's desk")
    member = visit(team)
    step = next_step(member)
    member.sees("Give it traffic or tests", step)
    member.inspect("home-agent")
    shell = member.snippet("Once, in your shell", step).replace("your-key", team.key)
    command = member.snippet("file of traces", step)

    logged = json.loads(json.dumps(errand("c1", "refund", "A1")).replace("gpt-4o", shop.live))
    logged["config"]["model"] = shop.live
    (tmp_path / "traces.jsonl").write_text(json.dumps(logged))
    traffic.send(logged)
    member.sees("Check a model for Bob's desk", step)
    paste(f"{shell}\n{command} --yes", tmp_path)
    member.sees("Pass", member.row(cheap))


def test_home_sums_up_a_workspace_of_fifty_agents(duet, team, trial, model, provider_host, visit):
    billing = Switching(team, model, "Billing")
    switched = LAST_MONTH + timedelta(days=10)
    billing.talk(billing.dear, 40, switched - timedelta(days=2), resolved=30)
    billing.talk(billing.cheap, 200, switched, resolved=150)
    for number in range(47):
        team.mutate("createAgent", name=f"Agent {number}")
    trial.move("split", 80)
    team.mutate("moveRollout", agent=trial.uid, stage=Enum("SPLIT"), share="50", reason="Slow")
    trial.settle()
    trial.candidate_answers(lambda _: error(503))
    trial.talk(60)

    listed = provider_host.new_provider()
    doomed = duet.operator.add_model(listed, "Yes.", apiKey=KEY)
    ModelList(listed, "openai", [openai(doomed, "2099-01-14")])
    team.apply(doomed, name=MARKUP)
    team.check(billing.cheap, MARKUP)
    try:
        duet.operator.mutate("updateProvider", provider=listed.url, settings={"listFormat": Enum("OPENAI")})
        duet.operator.mutate("refreshCatalog", provider=listed.url)
        team.mutate("setReleaseWatch", agent=MARKUP, isOn=True, monthlyChecks=1)
        worse = model("No.")
        eventually(lambda: team.ask("{ checks(withVerdict: true) { totalCount } }")["totalCount"] == 2)
        passed_over = model("Yes.")

        owner = visit(team)
        owner.sees(f"{MARKUP} runs {doomed}, whose shutdown date is Jan 14, 2099")
        owner.sees("Net, in all$6.00", owner.section("Savings"))
        for text in ("Release watch", "Regressed"):
            owner.sees(text, owner.row(worse))
        owner.sees("Not checked", owner.row(passed_over))
        for text in ("Split at 50%", "Failing: errors"):
            owner.sees(text, owner.section("Rollouts"))
        owner.inspect("home")
        owner.follow("Support: cheap was rolled back")
        owner.sees("Slow", owner.section("History"))
    finally:
        # The server is shared, and both would reach into later tests.
        team.mutate("setReleaseWatch", agent=MARKUP, isOn=False)
        duet.operator.mutate("updateProvider", provider=listed.url, settings={"listFormat": Enum("NONE")})
