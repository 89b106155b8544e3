"""Dated months through the gateway, the writer, GraphQL, the routes and the commands."""

import asyncio
import hashlib
import io
import json
from datetime import UTC, datetime, timedelta

import asyncpg
import httpx
import pytest
from pypdf import PdfReader

from duet_machines.core.billing.closing import close_months
from duet_machines.core.rollouts import backlog
from support import product
from support.billing import Billed, using
from support.gateway import has
from support.product import Workspace, eventually

OCTOBER, NOVEMBER, DECEMBER = (datetime(2026, month, 1, tzinfo=UTC) for month in (10, 11, 12))
DAY, HOUR, SECOND = timedelta(days=1), timedelta(hours=1), timedelta(seconds=1)

# The API is built in this process here, and Strawberry's controller uses what Litestar 3 will drop.
pytestmark = pytest.mark.filterwarnings(
    "ignore::litestar.exceptions.LitestarDeprecationWarning", "ignore:Deprecated .query"
)


@pytest.fixture
def agent(dated, provider_host):
    with Billed(dated, provider_host, dated.database_url) as made:
        dated.now = OCTOBER
        yield made


def close(dated, at):
    dated.now = at
    dated.run(close_months(dated.runtime))


def statements_of(team):
    """Oldest first."""
    fields = (
        "uid month sha256 jsonUrl pdfUrl bill { metered minimum due saved lines { lateFrom answers amount } }"
    )
    return team.ask(f"{{ statements {{ nodes {{ {fields} }} }} }}")["nodes"][::-1]


def fetch(url, key):
    return httpx.get(url, headers={"authorization": f"Bearer {key}"}, trust_env=False, timeout=60)


def entries(dated):
    return dated.run(dated.runtime.redis.xrange(backlog.STREAM))


def test_two_plans_in_a_month_come_out_to_the_cent(dated, agent, tmp_path):
    agent.serve("40", "100").served_answers(using(500_000, 200_000, 125_625))
    agent.ask_many(["a", "b"])
    dated.now = OCTOBER + 10 * DAY
    agent.plan("30", "250")
    agent.served_answers(using(2_000_000, 0, 35_000))
    agent.ask()
    assert agent.amounts(3) == ["2.205", "1.605"]
    live = agent.bill()
    assert [line["amount"] for line in live["lines"]] == ["2.21", "1.61"]
    has(live, metered="3.82", minimum="201.61", due="201.61", currentModelsCost="10.86", saved="-190.75")

    close(dated, NOVEMBER + HOUR - SECOND)
    assert statements_of(agent.team) == []
    close(dated, NOVEMBER + HOUR)
    (statement,) = statements_of(agent.team)
    assert agent.bill("2026-10") == live
    assert (
        "Metered $3.82. Minimum $201.61. Due $201.61."
        in agent.team.command("statements", "show", statement["uid"]).stdout
    )

    saved = agent.team.json("statements", "download", statement["uid"], "--to", tmp_path)
    content = (tmp_path / saved["json"]).read_bytes()
    assert hashlib.sha256(content).hexdigest() == statement["sha256"]
    offline = product.command("statements", "verify", saved["json"], "--sha256", statement["sha256"])
    assert (offline.returncode, "$201.61 is due" in offline.stdout) == (0, True)
    (tmp_path / "cheaper.json").write_bytes(content.replace(b'"2.21"', b'"2.20"'))
    altered = product.command("statements", "verify", tmp_path / "cheaper.json")
    assert (altered.returncode, "`amount` is 2.20, and works out to 2.21" in altered.stdout) == (1, True)

    pdf = PdfReader(saved["pdf"])
    (page,) = (" ".join(each.extract_text().split()) for each in pdf.pages)
    for printed in (
        "October 2026",
        "Example Hosting Ltd",
        "$2.21",
        "$1.61",
        "$3.82",
        "$201.61",
        statement["sha256"],
    ):
        assert printed in page
    assert list(pdf.attachments.values()) == [[content]]
    assert fetch(statement["pdfUrl"], agent.team.key).content == (tmp_path / saved["pdf"]).read_bytes()


def test_an_answer_belongs_to_the_month_in_which_it_is_given(dated, agent):
    def at_midnight(call):
        dated.now = NOVEMBER
        return using(2_000_000)(call)

    agent.serve()
    dated.now = NOVEMBER - SECOND
    agent.ask()
    agent.served_answers(at_midnight)
    agent.ask()
    agent.rows(2)
    assert [agent.bill(month)["metered"] for month in ("2026-10", "2026-11")] == ["1.00", "2.00"]


def test_a_month_waits_for_the_writer_and_bills_an_agent_that_is_gone(dated, agent):
    dated.run(dated.stop_writer())
    agent.serve().ask()
    agent.team.mutate("deleteAgent", agent=agent.uid)
    close(dated, NOVEMBER + HOUR)
    assert statements_of(agent.team) == []

    dated.run(dated.start_writer())
    eventually(lambda: not entries(dated))
    close(dated, NOVEMBER + HOUR)
    assert statements_of(agent.team)[0]["bill"]["due"] == "1.00"
    assert agent.bill("2026-10")["lines"][0]["agent"] == "Support"


def test_late_and_repeated_records_leave_a_statement_alone_and_bill_once(dated, agent):
    def deliver(*held):
        for _, fields in held:
            dated.run(dated.runtime.redis.xadd(backlog.STREAM, fields))
        eventually(lambda: not entries(dated))

    dated.run(dated.stop_writer())
    agent.serve().ask()
    agent.ask()
    on_time, late = entries(dated)
    dated.run(dated.runtime.redis.delete(backlog.STREAM))
    dated.run(dated.start_writer())
    deliver(on_time, on_time)
    close(dated, NOVEMBER + HOUR)
    (october,) = statements_of(agent.team)
    content = fetch(october["jsonUrl"], agent.team.key).content

    deliver(on_time, late, late)
    agent.ask()
    agent.rows(3)
    close(dated, DECEMBER + HOUR)
    deliver(on_time, late)
    first, second = statements_of(agent.team)
    assert (first, fetch(first["jsonUrl"], agent.team.key).content) == (october, content)
    assert first["bill"]["lines"] == [{"lateFrom": None, "answers": 1, "amount": "1.00"}]
    assert second["bill"]["lines"] == [
        *first["bill"]["lines"],
        {"lateFrom": "2026-10", "answers": 1, "amount": "1.00"},
    ]
    assert agent.bill()["lines"] == []


def test_missed_months_are_caught_up_once_and_only_those_with_billing(dated, agent):
    starter = dated.new_workspace()
    agent.plan("40", "300")
    dated.now = NOVEMBER + 10 * DAY
    agent.plan(ends=True)

    async def close_together():
        await asyncio.gather(*(close_months(dated.runtime) for _ in range(4)))

    dated.now = DECEMBER + 100 * DAY
    dated.run(close_together())
    closed = statements_of(agent.team)
    assert [(s["month"], s["bill"]["due"], s["bill"]["saved"]) for s in closed] == [
        ("2026-10", "300.00", None),
        ("2026-11", "100.00", None),
    ]
    assert "No answer was metered" in agent.team.command("billing", "--month", "2026-11").stdout
    pdf = PdfReader(io.BytesIO(fetch(closed[1]["pdfUrl"], agent.team.key).content))
    assert "No answer was metered" in pdf.pages[0].extract_text()
    assert "has no bill" in agent.team.json("billing", "--month", "2026-12")["why_no_bill"]
    assert statements_of(starter) == []
    assert len(dated.operator.json("statements", "list", "--all", "--month", "2026-11")["statements"]) == 1


def test_a_statement_is_its_workspaces_and_the_operators_and_the_database_keeps_it(dated, agent, refused):
    agent.plan("40", "300")
    close(dated, NOVEMBER + HOUR)
    (statement,), outsider = statements_of(agent.team), dated.new_workspace()
    for url in (statement["jsonUrl"], statement["pdfUrl"]):
        keys = (agent.team.key, dated.operator.key, outsider.key, "wrong")
        assert [fetch(url, key).status_code for key in keys] == [200, 200, 404, 401]
    with refused("NOT_FOUND"):
        outsider.ask(f'{{ statement(uid: "{statement["uid"]}") {{ sha256 }} }}')

    async def execute(sql):
        connection = await asyncpg.connect(dated.database_url)
        try:
            await connection.execute(sql)
        finally:
            await connection.close()

    for sql in (
        "UPDATE statements SET month = '2026-09-01'",
        "DELETE FROM statements",
        "TRUNCATE statements",
    ):
        with pytest.raises(asyncpg.RestrictViolationError, match="never changes"):
            dated.run(execute(sql))


def test_the_files_hold_names_as_text(dated, provider_host):
    name = '#panic("x") *株式会社* "Ünï" \\ Привет'
    new = dated.operator.mutate(
        "createWorkspace",
        "... on NewWorkspace { workspace { uid } ownerKey { secret } }",
        name=name,
        ownerEmail="a@example.com",
    )
    team = Workspace(dated.url, new["ownerKey"]["secret"], new["workspace"]["uid"])
    with Billed(dated, provider_host, dated.database_url, team, "고객 지원 $x$") as agent:
        agent.serve().ask()
        agent.rows(1)
    close(dated, OCTOBER + HOUR)
    (statement,) = statements_of(team)
    assert json.loads(fetch(statement["jsonUrl"], team.key).content)["workspace"] == name
    page = "".join(
        PdfReader(io.BytesIO(fetch(statement["pdfUrl"], team.key).content)).pages[0].extract_text().split()
    )
    assert name.replace(" ", "") in page
    assert "고객지원$x$" in page
