import pytest


@pytest.fixture
def team(duet):
    return duet.new_workspace("starter")


def waiting_for(duet, team):
    return [
        each
        for each in duet.operator.json("plans", "queue")["requests"]
        if each["workspace"]["uid"] == team.uid
    ]


def test_a_request_waits_in_the_operators_queue_until_a_plan_answers_it(duet, team):
    starter = team.json("plans", "show")["plan"]
    assert (starter["uid"], starter["simulated"], starter["judged"], starter["percentage"]) == (
        None,
        100,
        200,
        None,
    )

    team.json("plans", "request", "--simulated", "500")
    wishes = (
        "--judged",
        "unlimited",
        "--inference-billing",
        "--invoice-price-for",
        "gpt-4o",
        "--note",
        "[b]Soon",
    )
    team.json("plans", "request", *wishes)
    (waiting,) = waiting_for(duet, team)
    assert (waiting["simulated"], waiting["judged"]) == (None, {"conversations": None})
    said = "unlimited judged, inference billing, an invoice price for gpt-4o; [b]Soon"
    assert said in team.command("plans", "show").stdout

    terms = ("--percentage", "37.5%", "--minimum", "$1,250.50", "--invoice-price", "gpt-4o=2,1,8")
    plan = duet.operator.json("plans", "set", "--workspace", team.uid, "--judged", "unlimited", *terms)
    assert (plan["simulated"], plan["judged"], plan["percentage"], plan["monthly_minimum"]) == (
        100,
        None,
        "37.50",
        "1250.50",
    )
    assert waiting_for(duet, team) == []
    assert team.json("plans", "show")["request"]["plan_uid"] == plan["uid"]


def test_a_plan_keeps_what_it_does_not_change(duet, team):
    def change(*options):
        return duet.operator.json("plans", "set", "--workspace", team.uid, *options)

    first = change("--percentage", "40", "--minimum", "100", "--invoice-price", "a=b=2,1,8")
    second = change("--simulated", "7")
    assert second | {"uid": None, "since": None} == first | {"uid": None, "since": None, "simulated": 7}
    ended = change("--percentage", "off", "--invoice-price", "a=b=off")
    assert (ended["percentage"], ended["monthly_minimum"], ended["invoice_prices"]) == (None, "0.00", [])
    assert team.ask("{ plans { totalCount } }")["totalCount"] == 3


def test_a_request_can_be_withdrawn(duet, team, refused):
    team.mutate("requestPlan", inferenceBilling=True)
    assert team.json("plans", "withdraw")["request"]["plan_uid"] is None
    assert waiting_for(duet, team) == []
    with refused("CONFLICT", "No request is waiting"):
        team.mutate("withdrawPlanRequest")


@pytest.mark.parametrize(
    ("billing", "cause"),
    [
        ({"percentage": "100.01"}, "0 to 100"),
        ({"percentage": "-1"}, "0 to 100"),
        ({"percentage": "1.00001"}, "4 decimals"),
        ({"percentage": "40", "monthlyMinimum": "0.005"}, "whole cents"),
        ({"monthlyMinimum": "5"}, "Only a plan with inference billing"),
        ({"percentage": "40", "ends": True}, "no percentage"),
        (
            {"invoicePrices": [{"model": "m", "price": {"input": "0.0000025", "output": "0.00001"}}]},
            "per million",
        ),
        ({"invoicePrices": [{"model": "m", "price": None}]}, "no invoice price for m"),
        (
            {"invoicePrices": [{"model": "m", "price": {"input": "1", "cachedInput": "2", "output": "1"}}]},
            "Cached",
        ),
        ({}, "No allowance or term"),
    ],
)
def test_bad_terms_change_nothing(duet, team, refused, billing, cause):
    with refused("INVALID_INPUT", cause):
        duet.operator.mutate("setPlan", workspace=team.uid, billing=billing)
    assert team.ask("{ plan { uid } }")["uid"] is None


def test_a_percentage_that_looks_like_a_fraction_is_asked_about(duet, team):
    done = duet.operator.command("plans", "set", "--workspace", team.uid, "--percentage", "0.4")
    assert (done.returncode, "write 40% or 0.4%" in done.stderr) == (3, True)


def test_only_the_operator_sets_plans_or_sees_another_workspaces(duet, team, refused):
    other, (member, _) = duet.new_workspace(), team.with_key("MEMBER")
    with refused("FORBIDDEN"):
        team.mutate("setPlan", billing={"percentage": "1"})
    with refused("FORBIDDEN"):
        member.mutate("requestPlan", inferenceBilling=True)
    with refused("INVALID_INPUT", "asks for nothing"):
        team.mutate("requestPlan", note=" ")
    named = (f'{field}(workspace: "{other.uid}")' for field in ("plan", "plans", "planRequest", "billing"))
    for field in (*named, "planQueue", "statements(allWorkspaces: true)"):
        with refused("FORBIDDEN"):
            team.ask(f"{{ {field} {{ __typename }} }}")


def test_an_empty_workspace_is_not_taken_for_the_operators_own(duet):
    refusal = duet.operator.json("plans", "set", "--workspace", "", "--percentage", "25", exits=3)
    assert refusal["error"]["code"] == "NOT_FOUND"


def test_only_the_operator_looks_another_workspace_up(duet, team, refused):
    named = f'{{ workspace(uid: "{team.uid}") {{ uid name }} }}'
    assert (
        duet.operator.ask(named)
        == team.ask("{ workspace { uid name } }")
        == {"uid": team.uid, "name": "Team"}
    )
    with refused("FORBIDDEN"):
        duet.new_workspace().ask(named)
