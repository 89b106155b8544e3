"""Each has a server of its own, since the catalog, the roles and the queue belong to every workspace."""

import pytest
from playwright.sync_api import expect

from support import lists
from support.console import MARKUP
from support.product import Workspace
from support.provider import uses_tools

# `dated` builds the API in this process, and Strawberry's controller uses what Litestar 3 will drop.
pytestmark = pytest.mark.filterwarnings(
    "ignore::litestar.exceptions.LitestarDeprecationWarning", "ignore:Deprecated .query"
)


def row_in(visitor, table, text):
    return visitor.main.get_by_role("table", name=table).get_by_role("row").filter(has_text=text)


def test_the_operator_keeps_the_catalog_and_its_providers(dated, provider, visit):
    offered = [lists.openai("gpt-4o"), lists.openai("small-chat", "2027-03-01"), lists.openai(MARKUP)]
    lists.ModelList(provider, "openai", offered)
    provider.scripts |= {"gpt-4o": "I cannot.", "small-chat": uses_tools}
    operator = visit(dated.operator, "/operator/catalog")
    operator.sees("The catalog is empty")
    operator.click("Add a model")
    operator.fill({"Name": "gpt-4o", "Base URL": provider.url})
    operator.click("Add to the catalog")
    operator.sees("no valid tool call", operator.dialog)
    operator.dialog.get_by_text("Price and more").click()
    operator.fill({"Skip the tool probe": True})
    operator.inspect("add-model")
    operator.click("Add to the catalog")
    large = row_in(operator, "Catalog", "gpt-4o")
    operator.sees("$2.50 in, $1.25 cached, $10.00 outPublished", large)
    provider.scripts["gpt-4o"] = uses_tools
    operator.click("Probe", large)
    operator.sees("Passed", large)
    operator.click("Prices", large)
    operator.fill({"Input": "2.125", "Output": "8"})
    operator.inspect("prices")
    operator.click("Set the price")
    operator.sees("$2.125 in, $8.00 outSet by you", large)

    operator.follow("Providers")
    own = operator.row("127.0.0.1")
    operator.click("Edit", own)
    operator.fill({"Calls at once": 2, "List of models": "OpenAI's format"})
    operator.click("Save")
    operator.click("Read its list", own)
    operator.sees("could not be read", operator.dialog)
    operator.click("Done")
    operator.sees("401", own)
    operator.inspect("providers")
    operator.click("Edit", own)
    expect(operator.dialog.get_by_label("Calls at once")).to_have_value("2")
    operator.fill({"New API key": lists.KEY})
    operator.click("Save")
    operator.sees("Stored", own)
    assert lists.KEY not in operator.page.content()
    operator.click("Read its list", own)
    operator.sees("was read", operator.dialog)
    operator.click("Done")

    operator.follow("Catalog")
    operator.click("Add", row_in(operator, "Listed models", "Shuts down Mar 1, 2027"))
    operator.click("Add to the catalog")
    small = row_in(operator, "Catalog", "small-chat")
    operator.sees("Unknown", small)
    operator.click("Serve", small)
    operator.click("Serve")
    operator.sees("Served to gateways", small)
    operator.click("Choose", row_in(operator, "Roles", "Simulator"))
    operator.fill({"Model": "small-chat"})
    operator.click("Save")
    operator.sees("small-chat", operator.section("Roles"))
    assert dated.operator.ask("{ modelRoles { judge simulator } }") == {
        "judge": None,
        "simulator": "small-chat",
    }
    operator.inspect("catalog")
    operator.click("Stop serving", small)
    operator.click("Stop serving")
    expect(small).not_to_contain_text("Served")
    operator.click("Remove", small)
    operator.click("Remove")
    operator.sees("Not in the catalog", operator.section("Roles"))
    expect(small).to_have_count(0)


def test_the_operator_creates_a_workspace_and_answers_its_request(dated, visit):
    name = f"Acme {MARKUP}"
    operator = visit(dated.operator, "/operator/plans")
    operator.sees("No request is waiting")
    operator.click("Create a workspace")
    operator.fill({"Name": name, "Owner's email": "ana@example.com"})
    operator.click("Create")
    operator.sees("The link signs ana@example.com in")
    team = Workspace(dated.url, operator.dialog.locator("pre").last.inner_text())
    team.mutate(
        "requestPlan",
        simulated={"conversations": 5000},
        inferenceBilling=True,
        invoicePriceFor="gpt-4o",
        note=MARKUP,
    )
    operator.page.reload()
    operator.sees("5,000 a month", operator.section("Waiting requests"))
    operator.inspect("plans")

    operator.click("Answer")
    operator.sees(f"A new plan for {name}", operator.dialog)
    operator.sees("in dollars per million tokens", operator.dialog)
    operator.fill(
        {
            "Percentage": "37.5",
            "Monthly minimum, in dollars": "100",
            "Input": "2.10",
            "Cached input": "1.05",
            "Output": "8.40",
        }
    )
    operator.inspect("set-plan")
    operator.click("Put in force")
    operator.sees("No request is waiting")
    plan = "{ plan { simulated judged percentage monthlyMinimum invoicePrices { model input cachedInput output } } }"
    price = {"model": "gpt-4o", "input": "2.10", "cachedInput": "1.05", "output": "8.40"}
    terms = {
        "simulated": 5000,
        "judged": 200,
        "percentage": "37.50",
        "monthlyMinimum": "100.00",
        "invoicePrices": [price],
    }
    assert team.ask(plan) == terms
    assert dated.operator.ask("{ plan { percentage } }") == {"percentage": None}

    operator.follow(name)
    operator.sees("37.5% of what", operator.section("Plan"))
    operator.sees("$36.67", operator.section("Inference bill"))
    operator.click("Change the plan")
    operator.fill({"Judged conversations": "Unlimited"})
    operator.click("Put in force")
    operator.sees("Unlimited", operator.section("Plan"))
    assert team.ask(plan) == terms | {"judged": None}
    operator.inspect("workspace-plan")
    operator.click("Change the plan")
    operator.fill({"Inference billing": False, "Take off the invoice price": True})
    operator.click("Put in force")
    expect(operator.section("Plan history").get_by_role("row")).to_have_count(4)
    assert team.ask("{ plan { percentage invoicePrices { model } } }") == {
        "percentage": None,
        "invoicePrices": [],
    }

    owner = visit(team, "/settings/billing")
    owner.sees("The operator answered your latest request")
    owner.go("/operator/plans")
    owner.sees("This is for the operator")
