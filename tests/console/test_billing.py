import hashlib
import shlex
import threading
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from duet_machines.core.billing.closing import close_months
from support import product
from support.billing import Billed, using
from support.console import MARKUP, as_role
from support.provider import held_until

OCTOBER, NOVEMBER = (datetime(2026, month, 1, tzinfo=UTC) for month in (10, 11))

# `dated` builds the API in this process, and Strawberry's controller uses what Litestar 3 will drop.
pytestmark = pytest.mark.filterwarnings(
    "ignore::litestar.exceptions.LitestarDeprecationWarning", "ignore:Deprecated .query"
)


def figures(visitor):
    return visitor.main.locator(".stats .figure")


def test_allowances_show_what_is_held_and_a_request_waits_until_it_is_withdrawn(duet, model, visit):
    team, released = duet.new_workspace(10), threading.Event()
    team.apply(model(held_until(released, "Yes.")))
    check = team.start_check(model(held_until(released, "Yes.")))
    try:
        owner = visit(team, "/settings/billing")
        simulated = owner.section("Simulated conversations")
        owner.sees("0 left of 10", simulated)
        owner.sees("Held by running jobs10", simulated)
        owner.sees("200 left of 200", owner.section("Judged conversations"))
    finally:
        released.set()
    team.ended(check)

    owner.click("Request another plan")
    owner.click("Send the request")
    owner.sees("asks for nothing", owner.dialog)
    owner.fill(
        {
            "Simulated conversations": "A number",
            "Simulated a month": 5000,
            "Judged conversations": "Unlimited",
            "Inference billing": True,
            "Note": MARKUP,
        }
    )
    owner.inspect("plan-request")
    owner.click("Send the request")
    request = owner.section("Your plan request")
    owner.sees("5,000 a month", request)
    owner.sees("4 left of 10", simulated)
    owner.inspect("usage")
    owner.click("Change the request")
    owner.fill({"Invoice price for": "gpt-4o"})
    owner.click("Send the request")
    owner.sees("gpt-4o", request)
    asked = "simulated { conversations } judged { conversations } inferenceBilling note"
    assert team.ask(f"{{ planRequest {{ {asked} }} }}") == {
        "simulated": {"conversations": 5000},
        "judged": {"conversations": None},
        "inferenceBilling": True,
        "note": MARKUP,
    }

    member = visit(as_role(team, "MEMBER"), "/settings/billing")
    member.sees("Waiting for the operator")
    expect(member.main.get_by_role("button")).to_have_count(0)
    owner.click("Withdraw")
    owner.click("Withdraw")
    expect(request).to_have_count(0)
    assert team.ask("{ planRequest { endedAt } }")["endedAt"]


def test_a_live_month_closes_into_a_statement_whose_download_has_its_hash(
    dated, provider_host, visit, tmp_path
):
    with Billed(dated, provider_host, dated.database_url) as agent:
        dated.now = OCTOBER
        agent.serve("40", "100").served_answers(using(500_000, 200_000, 125_625))
        agent.ask_many(["a", "b"])
        dated.now = OCTOBER + timedelta(days=10)
        agent.plan("30", "250")
        agent.served_answers(using(2_000_000, 0, 35_000))
        agent.ask()
        agent.rows(3)
    totals = ["$201.61", "$3.82", "$10.86", "-$190.75"]
    member = visit(as_role(agent.team, "MEMBER"), "/settings/billing")
    expect(figures(member)).to_have_text(totals)
    member.sees("October 2026 can still change")
    member.sees("$2.21from $2.205", member.row("1,000,000 input at $2.50"))
    member.inspect("billing")

    dated.now = NOVEMBER + timedelta(hours=1)
    dated.run(close_months(dated.runtime))
    member.page.reload()
    expect(figures(member)).to_have_text(["$250.00", "$0.00", "$0.00", "–"])
    member.go("/settings/billing?month=2024-02")
    member.sees("No bill for February 2024")
    expect(member.main.get_by_label("Month", exact=True)).to_have_value("2024-02")
    member.fill({"Month": "October 2026"})
    member.follow("See the statement for October 2026")
    member.sees("It never changes")
    expect(figures(member)).to_have_text(totals)
    member.inspect("statement")

    sha256, command = member.main.locator("pre").all_inner_texts()
    saved = member.download("Download JSON", tmp_path)
    assert hashlib.sha256(saved.read_bytes()).hexdigest() == sha256
    arguments = [saved if word == saved.name else word for word in shlex.split(command)[1:]]
    assert "Its SHA-256 matches" in product.command(*arguments).stdout
    assert member.download("Download PDF", tmp_path).read_bytes().startswith(b"%PDF")

    operator = visit(dated.operator, "/operator/plans")
    operator.sees("$201.61", operator.row("October 2026").filter(has_text="Team"))
    assert operator.download("JSON", tmp_path / "operator").read_bytes() == saved.read_bytes()
