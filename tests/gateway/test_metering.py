"""Who the operator's models may serve, at which price, and which of their answers are billed."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from support.billing import OPERATORS_KEY, Billed, using
from support.gateway import BREAK, DONE, ROLE, STOP, USAGE_EVENT, event, has, replies, streams
from support.product import Enum, case, eventually
from support.provider import completion, error, held_until
from support.traffic import answer

INVOICE = {"input": "2", "cachedInput": "1", "output": "8"}


@pytest.fixture
def agent(duet, provider_host, duet_database_url):
    with Billed(duet, provider_host, duet_database_url) as made:
        yield made


def rollout_of(agent):
    fields = "stage candidate { baseUrl operatorServed price { input } } history(first: 1) { nodes { kind reason } }"
    return agent.team.ask(f'{{ agent(agent: "{agent.uid}") {{ rollout {{ {fields} }} }} }}')["rollout"]


class TestWhoMayServe:
    def test_the_starter_plan_has_no_inference_billing(self, agent, refused):
        with refused("NOT_BILLABLE", "(?s)no inference billing.*plans request --inference-billing"):
            agent.choose()
        assert "no plan with inference billing" in agent.team.json("billing")["why_no_bill"]

    def test_a_catalog_model_is_served_only_once_the_operator_says_so(self, agent, refused):
        agent.plan("40")
        with refused("NOT_SERVED"):
            agent.team.mutate("setServedCandidate", agent=agent.uid, model=agent.current)
        with refused("FORBIDDEN"):
            agent.team.mutate("setModelServed", name=agent.current, isServed=True)

    def test_the_list_price_holds_only_at_the_providers_own_root(self, agent, provider, refused):
        agent.plan("40")
        agent.set_upstream("INCUMBENT", agent.current, url=provider.url)
        with refused("NOT_BILLABLE", "no list price in the catalog, and no invoice price"):
            agent.choose()

        agent.plan(invoicePrices=[{"model": agent.current, "price": INVOICE}])
        agent.serve()
        agent.ask()
        assert agent.amounts(1) == ["0.80"]
        assert agent.bill()["lines"][0]["price"]["origin"] == "INVOICE"

    def test_an_invoice_price_is_the_workspaces_only_one(self, agent, refused):
        agent.plan("40", invoicePrices=[{"model": "another", "price": INVOICE}])
        with refused("NOT_BILLABLE", "only ones"):
            agent.choose()
        agent.plan(invoicePrices=[{"model": "another", "price": None}])
        agent.choose()

    @pytest.mark.parametrize(
        ("take_away", "cause"),
        [
            (lambda a: a.plan(ends=True), "no inference billing"),
            (lambda a: a.operator.mutate("removeModel", name=a.current), "no list price"),
            (lambda a: a.operator.mutate("removeModel", name=a.served), "does not serve"),
            (lambda a: a.operator.mutate("setModelServed", name=a.served, isServed=False), "does not serve"),
        ],
    )
    def test_it_stops_when_it_may_not_serve_and_the_rollout_says_why(self, agent, take_away, cause, refused):
        assert agent.serve().arm() == "candidate"
        take_away(agent)
        agent.settle()
        assert agent.arm() == "incumbent"
        eventually(lambda: rollout_of(agent)["stage"] == "PASSTHROUGH")
        (change,) = rollout_of(agent)["history"]["nodes"]
        assert change["kind"] == "MAY_NOT_SERVE"
        assert cause in change["reason"]
        assert agent.team.ask("{ alerts { nodes { kind } } }")["nodes"] == [{"kind": "ROLLBACK"}]
        with refused("NOT_SERVED" if "serve" in cause else "NOT_BILLABLE"):
            agent.advance("SHADOW")
        assert agent.amounts(2) == ["1.00"]

    def test_the_workspace_cannot_set_its_price_hide_its_usage_or_promote_it(self, agent, refused):
        agent.serve()
        for change in (
            {"price": INVOICE},
            {"settings": {"asksForUsage": False}},
            {"settings": {"apiKey": "k" * 9}},
        ):
            with refused("INVALID_INPUT", "not yours to set"):
                agent.team.mutate("updateUpstream", agent=agent.uid, arm=Enum("CANDIDATE"), **change)
        with refused("CONFLICT", "Leave the rollout in full"):
            agent.team.mutate("promoteCandidate", agent=agent.uid, reason="Cheaper")
        agent.team.mutate(
            "updateUpstream", agent=agent.uid, arm=Enum("CANDIDATE"), settings={"timeoutSeconds": 9}
        )
        agent.settle()
        assert agent.arm() == "candidate"

    def test_it_is_called_on_the_operators_key_and_nothing_of_that_account_shows(self, agent):
        agent.served_answers(using(10, **{"openai-organization": "the-operator"}))
        answer = agent.serve().ask()
        (call,) = agent.hosting.calls["small"]
        assert call.headers["authorization"] == f"Bearer {OPERATORS_KEY}"
        assert "openai-organization" not in answer.headers
        shown = agent.team.command("gateway", "show", "--agent", agent.name).stdout
        assert f"{agent.served}, served by the operator" in shown
        assert "$1.00 in, $0.50 cached, $4.00 out (the plan's share" in shown
        assert "Billing price: $2.50 in, $1.25 cached, $10.00 out (catalog price of 20" in shown
        assert agent.hosting.url not in shown + json.dumps(agent.team.json("audit"))

    def test_a_check_qualifies_it(self, agent):
        file = {
            "name": agent.name,
            "external": True,
            "model": agent.current,
            "prompt": "Help.",
            "tests": [case()],
        }
        agent.team.mutate("applyAgentFile", text=json.dumps(file))
        agent.provider.scripts[agent.current] = "Yes."
        agent.plan("40")
        agent.team.json("rollout", "candidate", "--agent", agent.name, "--served", "--model", agent.served)
        assert agent.team.json("check", "--agent", agent.name, "--candidate")["verdict"] == "pass"
        assert (
            agent.team.json("rollout", "status", "--agent", agent.name)["standing"]["status"] == "qualifies"
        )
        assert agent.bill()["lines"] == []


class TestMetering:
    def test_an_answer_costs_the_plans_share_of_the_billing_price(self, agent):
        agent.served_answers(using(1000, 400, 251))
        agent.serve().ask_many(range(30))
        assert agent.amounts(30) == ["0.06612"]
        has(
            agent.bill()["lines"][0],
            answers=30,
            uncachedInputTokens=30_000,
            cachedInputTokens=12_000,
            amount="0.07",
        )
        assert {row["cost"] for row in agent.rows(30)} == {"0.002204"}

    def test_a_stream_is_billed_even_if_it_asks_for_no_usage(self, agent):
        agent.served_answers(streams(ROLE, event("Hi"), STOP, USAGE_EVENT, DONE))
        agent.serve().ask(stream=True, stream_options={"include_usage": False})
        assert agent.hosting.calls["small"][0].body["stream_options"] == {"include_usage": True}
        assert agent.amounts(1) == ["0.0014"]

    def test_a_client_that_leaves_once_it_has_the_whole_answer_is_billed(self, agent):
        agent.served_answers(streams(ROLE, event("Hi"), STOP, USAGE_EVENT, 30))
        with agent.serve().open(stream_options={"include_usage": True}) as answer:
            next(line for line in answer.iter_lines() if "prompt_tokens" in line)
        assert agent.row()["outcome"] == "CANCELLED"
        assert agent.amounts(1) == ["0.0014"]

    def test_a_new_plan_or_price_starts_a_line_and_leaves_the_earlier_ones(self, agent):
        agent.serve().ask()
        agent.plan("30")
        agent.ask()
        agent.reprice("2", "1", "8")
        agent.ask()
        assert agent.amounts(3) == ["1.00", "0.75", "0.60"]
        eventually(lambda: rollout_of(agent)["candidate"]["price"] == {"input": "0.60"})
        assert rollout_of(agent)["stage"] == "FULL"

    def test_the_plan_is_that_of_the_moment_when_it_answers(self, agent):
        released = threading.Event()
        agent.served_answers(held_until(released, "Yes."))
        with ThreadPoolExecutor() as threads:
            asked = threads.submit(agent.serve().ask)
            eventually(lambda: agent.hosting.calls["small"])
            agent.plan("20")
            released.set()
            asked.result()
        assert agent.amounts(1) == ["0.0007"]

    @pytest.mark.parametrize(
        ("script", "streamed", "arm"),
        [
            (lambda _: error(500), False, "INCUMBENT"),
            (
                replies(
                    '{"error": {"message": "no"}, "usage": {"prompt_tokens": 9, "completion_tokens": 1}}'
                ),
                False,
                "INCUMBENT",
            ),
            (lambda _: completion("Yes.", usage=None), False, "CANDIDATE"),
            (streams(ROLE, event("Hi"), USAGE_EVENT, 0.2, BREAK), True, "CANDIDATE"),
        ],
        ids=["failover", "failover with usage", "no usage", "broken stream"],
    )
    def test_only_a_whole_answer_with_usage_is_billed(self, agent, script, streamed, arm):
        agent.served_answers(script)
        agent.serve().ask(stream=streamed)
        assert agent.row()["arm"] == arm
        assert agent.row()["failoverCost"] in (None, "0.00")
        assert agent.amounts(1) == []

    def test_a_shadow_call_is_priced_for_the_gate_and_not_billed(self, agent):
        agent.serve(stage="shadow").ask()
        assert eventually(lambda: agent.row()["shadow"])["cost"] == "1.00"
        assert agent.amounts(1) == []

    def test_a_throttled_request_is_not_billed(self, agent):
        agent.team.mutate("setGatewayRateLimit", requestsPerMinute=1)
        agent.serve()
        assert [agent.ask().status_code for _ in range(2)] == [200, 429]
        assert agent.amounts(2) == ["1.00"]

    def test_a_candidate_of_the_workspaces_own_is_not_billed(self, agent):
        agent.serve().set_candidate(stage="full")
        assert agent.arm() == "candidate"
        assert agent.amounts(1) == []

    def test_savings_count_what_is_billed_and_not_the_models_list_price(self, agent):
        agent.provider.scripts[agent.current] = using(1_000_000)
        agent.ask_many(["a", "b"])
        agent.rows(2)
        agent.serve().ask_many(["c", "d", "e"])
        agent.rows(5)
        assert agent.team.json("savings")["gross"] == "4.50"

    def test_what_ran_on_the_same_model_elsewhere_keeps_its_list_price(self, agent):
        for name, days in ((agent.current, 9), (agent.served, 5)):
            started_at = (datetime.now(UTC) - timedelta(days=days)).isoformat()
            reply = answer(model=name, prompt=1_000_000)
            agent.send({"id": name, "started_at": started_at, "config": {"model": name}, "messages": [reply]})
        before = agent.team.json("savings")["gross"]
        agent.plan("40")
        agent.choose()
        assert before
        assert agent.team.json("savings")["gross"] == before

    def test_an_error_does_not_give_the_operators_host_away(self, agent):
        agent.served_answers(replies(json.dumps({"error": {"message": f"Down at {agent.hosting.url}"}})))
        agent.serve().ask()
        assert "Down at" in (cause := agent.row()["failoverCause"])
        assert "127.0.0.1" not in cause
