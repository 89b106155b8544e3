"""After every fault in turn, what Duet holds is compared with what its clients and its models saw."""

import json
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, Decimal

import pytest
from faults.loads import CACHED_TOKENS, OUTPUT_TOKENS, PERCENTAGE, TESTS

from duet_machines.cli.gates import STATUS
from support.billing import OPERATORS_KEY
from support.cluster import failed
from support.gateway import UPSTREAM_KEY
from support.product import eventually

# With `appendfsync everysec`, Redis may put a write off for this long while the disk is busy.
REDIS_WINDOW_SECONDS = 2


@pytest.fixture(scope="module")
def rows(run):
    return run.cluster.sql(
        "SELECT * FROM gateway_requests WHERE agent_uid = $1", run.loads.customers.agent.uid
    )


@pytest.fixture(scope="module")
def answered(rows):
    return [row for row in rows if row["outcome"] == "answered"]


def test_only_a_killed_gateway_fails_a_request(run):
    assert run.loads.customers.refusals == []
    failing = [name for name, failures in run.failed_requests.items() if failures]
    assert failing == ["kill -9 of gateway-1", "kill -9 of gateway-2"]


def test_every_answer_is_logged_once_unless_redis_lost_it(run, answered):
    attempts, stored = run.loads.customers.attempts, {row["input_tokens"]: row for row in answered}
    assert len(stored) == len(answered), "an attempt is logged twice"
    assert [
        number for number, row in stored.items() if row["conversation_id"] != attempts[number].conversation
    ] == []

    heard = {number: attempt for number, attempt in attempts.items() if attempt.answered_at}
    for number in heard.keys() & stored.keys():
        row, attempt = stored[number], heard[number]
        found = (row["uid"], row["arm"], row["cached_tokens"], row["output_tokens"])
        assert found == (attempt.uid, attempt.arm, CACHED_TOKENS, OUTPUT_TOKENS)

    lost = [heard[number] for number in heard.keys() - stored.keys()]
    emptied = [each for each in lost if each.uid in run.waiting_when_emptied]
    crashed = [each for each in lost if abs(each.answered_at - run.redis_killed_at) <= REDIS_WINDOW_SECONDS]
    assert [each for each in lost if each not in emptied + crashed] == []
    span = max((each.answered_at for each in emptied), default=0) - min(
        (e.answered_at for e in emptied), default=0
    )
    run.figures.append(
        f"Requests: {len(heard):,} answered; {len(crashed)} lost when Redis crashed; {len(emptied)} lost, "
        f"from {span:.1f} s, when it was emptied; {len(stored.keys() - heard.keys())} logged but never heard"
    )


def test_the_bill_is_for_exactly_the_candidates_logged_answers(run, answered):
    served = [row for row in answered if row["arm"] == "candidate"]
    metered = run.cluster.sql("SELECT uid, uncached_input_tokens + cached_input_tokens FROM metered_answers")
    assert sorted(map(tuple, metered)) == sorted((row["uid"], row["input_tokens"]) for row in served)

    uncached = sum(row["input_tokens"] - CACHED_TOKENS for row in served)
    at_list_price = uncached * Decimal("2.50") + len(served) * (
        CACHED_TOKENS * Decimal("1.25") + OUTPUT_TOKENS * 10
    )
    owed = at_list_price / 1_000_000 * Decimal(PERCENTAGE) / 100
    bill = run.loads.customers.agent.bill()
    (line,) = bill["lines"]
    assert (line["answers"], Decimal(line["exactAmount"])) == (len(served), owed)
    assert Decimal(bill["due"]) == owed.quantize(Decimal("0.01"), ROUND_HALF_UP) > 0
    run.figures.append(f"Meter: {len(served):,} answers, for ${owed}")


def test_conversations_and_spend_have_each_logged_answer_once(run, answered):
    agent, tried, logged = run.loads.customers.agent, Counter(), defaultdict(list)
    tried.update(attempt.conversation for attempt in run.loads.customers.attempts.values())
    for row in answered:
        logged[row["conversation_id"]].append(row["input_tokens"])
    conversations = {each["id"]: each for each in agent.conversations()}
    assert conversations.keys() == tried.keys()
    for name, conversation in conversations.items():
        assert conversation["ended"]
        assert sorted(call["tokens"]["input"] for call in conversation["modelCalls"]) == sorted(logged[name])
        if tried[name] == len(logged[name]) == 2:
            assert [turn["role"] for turn in conversation["turns"]] == ["user", "assistant"] * 2
    spent = agent.spend()["all_calls"]
    assert (spent["calls"], spent["input_tokens"]) == (len(answered), sum(map(sum, logged.values())))


def test_the_gates_count_each_logged_request_once(run, answered):
    def samples(name):
        status = run.loads.team.ask(
            f'{{ rolloutStatus(agent: "{run.loads.customers.agent.uid}") {{ {STATUS} }} }}'
        )
        (gate,) = (each for each in status["gates"] if each["name"] == name)
        return gate["current"], gate["candidate"]

    counted = [row for row in answered if row["window"] is not None]
    by_arm = Counter(row["arm"] for row in counted)
    assert [each["sample"] for each in samples("errors")] == [by_arm["incumbent"], by_arm["candidate"]]

    def accounted_for():
        return sum(arm["sample"] + sum(each["count"] for each in arm["leftOut"]) for arm in samples("cost"))

    eventually(lambda: accounted_for() == len({row["conversation_id"] for row in counted}), 30)


def test_every_conversation_that_was_sent_is_stored_and_judged_once(run):
    senders = run.loads.senders
    assert sorted(each["id"] for each in senders.agent.conversations()) == sorted(
        f"s-{n}" for n in senders.sent
    )
    assert senders.agent.spend()["all_calls"]["input_tokens"] == sum(senders.sent)
    for table in ("judgments", "issues"):
        ((stored,),) = run.cluster.sql(
            f"SELECT count(*) FROM {table} WHERE agent_uid = $1", senders.agent.uid
        )
        assert stored == len(senders.sent)

    (line,) = run.cluster.sql("SELECT * FROM ledger WHERE job_uid LIKE $1", f"judging:{senders.agent.uid}:%")
    asked = sum("No idea." in json.dumps(each["conversation"]) for each in senders.judge.asked["review"])
    assert (
        line["used"] == line["reserved"] == len(senders.sent) <= asked <= line["used"] + line["interrupted"]
    )
    run.figures.append(
        f"Sent: {len(senders.sent):,} conversations; {line['interrupted']} judgments interrupted"
    )


def test_every_check_has_its_verdict_and_the_ledger_has_its_replays(run):
    checks = run.loads.checks
    stored = run.cluster.sql(
        """SELECT checks.uid, verdict, used, interrupted, closed_at,
          (SELECT count(*) FROM replays WHERE run_uid = checks.uid) AS replays
        FROM checks JOIN ledger ON job_uid = checks.uid"""
    )
    assert {row["uid"]: row["verdict"].upper() for row in stored}.items() >= checks.expected.items()
    for row in stored:
        replays = 2 * TESTS * {"pass": 3, "regressed": 5}[row["verdict"]]
        assert (row["replays"], row["used"], bool(row["closed_at"])) == (replays, replays, True)

    used, interrupted = (sum(row[name] for row in stored) for name in ("used", "interrupted"))
    assert used <= sum(map(len, checks.provider.calls.values())) <= used + interrupted
    assert run.loads.team.simulated() == {"used": used + interrupted, "reserved": 0, "left": None}
    run.figures.append(f"Checks: {len(stored)}, of {used:,} replays; {interrupted} more interrupted")


def test_each_breach_rolled_back_once(run):
    changes = run.cluster.sql(
        "SELECT kind FROM rollout_changes WHERE agent_uid = $1 ORDER BY seq", run.loads.breaches.agent.uid
    )
    moves = [kind for (kind,) in changes if kind != "upstream_changed"]
    assert moves == ["advanced", "broke_a_limit"] * run.loads.breaches.rollbacks


def test_each_verdict_and_rollback_was_alerted_once(run):
    alerts, webhook = run.cluster.sql("SELECT uid, kind, key FROM alerts"), run.loads.webhook
    checks = sorted(uid for (uid,) in run.cluster.sql("SELECT uid FROM checks"))
    assert sorted(alert["key"] for alert in alerts if alert["kind"] == "verdict") == checks
    assert sum(alert["kind"] == "rollback" for alert in alerts) == run.loads.breaches.rollbacks

    # A worker that dies between posting and noting it posts again, under the same id.
    ids = {post.headers["webhook-id"]: json.loads(post.raw)["data"]["uid"] for post in webhook.posts}
    assert (webhook.rejected, sorted(ids.values())) == ([], sorted(alert["uid"] for alert in alerts))
    kinds = dict(Counter(alert["kind"] for alert in alerts))
    run.figures.append(f"Alerts: {kinds}; {len(webhook.posts) - len(ids)} posted again under the same id")


def test_nothing_is_stuck_and_no_process_died_by_itself(run):
    assert [copy.log.stem for copy in run.cluster.copies if copy.process.poll() is not None] == []
    results = run.cluster.doctor()
    assert failed(results) == set()
    assert {results[role]["message"] for role in ("api", "bulk_worker", "writer", "scheduler")} == {
        "2 running."
    }


def test_the_logs_are_json_without_secrets_or_text(run):
    duet, loads = run.cluster, run.loads
    logged = json.dumps([line for copy in duet.copies for line in copy.logged()])
    private = [
        "private matter",
        UPSTREAM_KEY,
        OPERATORS_KEY,
        duet.operator.key,
        loads.team.key,
        loads.customers.agent.key,
        loads.webhook.token,
        duet.variables["DUET_SECRET_KEY"],
        duet.database_url.partition("@")[0].rpartition(":")[2],
    ]
    assert "Redis is away" in logged
    assert [each for each in private if each in logged] == []


def test_every_copy_still_stops_when_asked(run):
    """Last, since it ends the run."""
    assert run.cluster.stop(*run.cluster.copies) == [0] * len(run.cluster.copies)
