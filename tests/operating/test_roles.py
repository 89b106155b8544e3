"""Each role by itself, and what `doctor`, the metrics and the logs say of them."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import redis
from upgrades.recordings import postgres

from support.cluster import Copy, failed
from support.gateway import PATH, metric
from support.product import Workspace, closed_port, command, eventually, http
from support.traffic import chat


@contextmanager
def without(duet, role):
    assert duet.stop(*duet.of(role)) == [0]
    try:
        yield
    finally:
        duet.start(*duet.of(role))


def figure(duet, name, **labels):
    return metric(duet.gateway_url, duet.operator.key, name, prefix="duet_", **labels)


def test_roles_that_start_together_on_an_empty_database_are_healthy(duet):
    results = duet.doctor()
    assert {name for name, each in results.items() if each["status"] != "ok"} == {"judge"}
    assert "appendonly is yes" in duet.command("doctor").stdout
    assert json.loads(duet.command("migrate", "--json").stdout)["from"] in results["migrations"]["message"]


def test_clients_are_sent_to_the_gateways_address(duet, team, provider):
    upstream = ("--base-url", provider.url, "--model", "current", "--price", "1,1,1", "--rpm", "60")
    connected = team.json("gateway", "connect", "--agent", "New", "--create", *upstream)
    assert f"{connected['base_url']}/chat/completions" == duet.gateway_url + PATH


def test_setup_run_again_gives_the_same_operator_another_key(duet):
    again = json.loads(duet.command("setup", "--json").stdout)
    viewer = "{ viewer { email isOperator workspace { uid } } }"
    assert again["api_key"] != duet.operator.key
    assert Workspace(duet.url, again["api_key"]).ask(viewer) == duet.operator.ask(viewer)


def test_without_a_worker_jobs_are_seen_to_wait_and_then_run(duet, team, model):
    team.apply(model("Yes"))
    with without(duet, "worker"):
        uid = team.start_check(model("Yes"))
        assert figure(duet, "jobs_waiting", queue="interactive") == 1
        assert figure(duet, "jobs_wait_seconds", queue="interactive") > 0
        assert (figure(duet, "processes", role="bulk_worker"), figure(duet, "processes")) == (0, 4)
        assert failed(duet.doctor()) == {"interactive_worker", "bulk_worker"}
    assert team.ended(uid)["verdict"] == "pass"
    eventually(lambda: figure(duet, "jobs_waiting") == figure(duet, "jobs_running") == 0)


def test_without_a_writer_its_lag_rises_and_nothing_is_lost(duet, gateway):
    with without(duet, "writer"):
        assert gateway.ask().status_code == 200
        eventually(lambda: figure(duet, "gateway_writer_lag_seconds") > 1)
        assert "serve writer" in duet.doctor()["writer"]["remedy"]
    assert gateway.row()["outcome"] == "ANSWERED"
    eventually(lambda: figure(duet, "gateway_writer_lag_seconds") == 0)


def test_a_requests_id_is_in_its_answer_and_in_the_log_of_each_job_that_it_set_going(duet, team, model):
    team.apply(model("Yes"))
    start = f'mutation {{ startCheck(agent: "Desk", model: "{model("Yes")}") {{ ... on Check {{ uid }} }} }}'
    headers = {"authorization": f"Bearer {team.key}", "x-request-id": "proxy-17"}
    answer = http.post(f"{duet.url}/graphql", json={"query": start}, headers=headers)
    assert answer.headers["duet-request-id"] == "proxy-17"

    def lines(role):
        return [line for line in duet.of(role)[0].logged() if line.get("request_id") == "proxy-17"]

    (line,) = eventually(lambda: lines("api"))
    assert (line["route"], line["status"], line["workspace"]) == ("/graphql", 200, team.uid)
    uid = answer.json()["data"]["startCheck"]["uid"]
    eventually(lambda: any(uid in each["job"] for each in lines("worker") if each["event"] == "job finished"))


def test_an_error_that_quotes_a_conversation_is_logged_without_it(duet, traffic):
    duet.sql("ALTER TABLE conversations ADD CONSTRAINT broken CHECK (id::int > 0) NOT VALID")
    try:
        answer = traffic.post("conversations", json=chat("confidential-id", "A confidential question"))
    finally:
        duet.sql("ALTER TABLE conversations DROP CONSTRAINT broken")
    (api,) = duet.of("api")
    (line,) = (each for each in api.logged() if each["level"] == "error")
    assert (answer.status_code, line["request_id"]) == (503, answer.headers["duet-request-id"])
    assert "22P02" in line["error"]
    assert any("conversations" in frame for frame in line["stack"])
    assert "confidential" not in api.log.read_text() + answer.text


def test_doctor_finds_stores_that_would_lose_what_was_acknowledged(duet):
    def configure(appendonly, policy, commit):
        with redis.Redis.from_url(duet.variables["DUET_REDIS_URL"]) as client:
            client.config_set("appendonly", appendonly, "maxmemory-policy", policy)
        duet.sql(f"ALTER DATABASE postgres SET synchronous_commit = {commit}")

    configure("no", "allkeys-lru", "off")
    try:
        assert failed(duet.doctor()) == {"persistence", "eviction", "durability"}
    finally:
        configure("yes", "noeviction", "on")


@pytest.mark.parametrize(
    ("variable", "url", "name"),
    [
        ("DUET_REDIS_URL", "redis://:hunter2@{}", "redis"),
        ("DUET_DATABASE_URL", "postgresql://a:hunter2@{}/b", "postgresql"),
    ],
)
def test_doctor_names_a_store_that_is_away_and_looks_at_the_other(duet, variable, url, name):
    results = duet.doctor(**{variable: url.format(f"127.0.0.1:{closed_port()}")})
    assert (failed(results), {"redis", "postgresql"} <= results.keys()) == ({name}, True)
    assert (variable in results[name]["message"], "hunter2" in json.dumps(results)) == (True, False)


def test_doctor_changes_nothing_in_an_empty_database(duet, stores):
    url = asyncio.run(stores.new_database())
    for _ in range(2):
        assert "no revision" in duet.doctor(DUET_DATABASE_URL=url)["migrations"]["message"]


def test_a_role_with_the_wrong_secret_key_does_not_start(duet):
    wrong = {"DUET_SECRET_KEY": "w" * 32}
    done = duet.command("serve", "worker", **wrong)
    assert (done.returncode, "another secret key" in done.stderr) == (3, True)
    assert failed(duet.doctor(**wrong)) == {"secret_key", "same_key"}


def test_a_gateway_with_the_wrong_secret_key_is_never_ready(duet, gateway, tmp_path):
    copy = Copy("gateway", tmp_path / "gateway.log")
    copy.start(duet.variables | {"DUET_SECRET_KEY": "w" * 32})
    try:
        copy.wait_until_started()
        eventually(lambda: "another secret key" in copy.log.read_text())
        gateway.server = copy.url
        assert http.get(f"{copy.url}/healthz").status_code == 503
        assert gateway.ask().json()["error"]["code"] == "gateway_not_ready"
    finally:
        duet.stop(copy)


def test_wrong_keys_for_the_metrics_take_one_connection_and_hold_up_no_scrape(duet):
    def ask(number):
        return http.get(f"{duet.gateway_url}/metrics", headers={"authorization": f"Bearer duet_key_{number}"})

    def connections():
        return duet.sql("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()")[0][0]

    assert figure(duet, "database_up") == 1
    before = connections()
    with ThreadPoolExecutor(60) as threads:
        answers = threads.map(ask, range(120))
        assert figure(duet, "database_up") == 1
        assert {401} <= {each.status_code for each in answers} <= {401, 503}
    # Another role may open one meanwhile.
    assert connections() <= before + 4


def test_a_user_who_does_not_own_the_database_is_told_so(duet, stores):
    url = asyncio.run(stores.new_database())
    postgres("psql", url, "--command", "CREATE ROLE guest LOGIN PASSWORD 'guest'")
    done = duet.command("migrate", DUET_DATABASE_URL=re.sub("//[^@]*@", "//guest:guest@", url))
    assert (done.returncode, "database's owner" in done.stderr, "Traceback" in done.stderr) == (
        3,
        True,
        False,
    )


def test_a_role_says_which_variables_it_lacks():
    done = command("serve", "writer", DUET_REDIS_URL="redis://127.0.0.1:1", DUET_SECRET_KEY="s" * 32)
    assert (done.returncode, "needs DUET_DATABASE_URL, DUET_PUBLIC_URL" in done.stderr) == (3, True)
