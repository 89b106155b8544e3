import httpx
import pytest
from graphql import get_introspection_query
from sqlalchemy import event

from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.kit.settings import Settings
from duet_machines.core.workspaces.credentials import authenticate
from duet_machines.core.workspaces.tables import CredentialKind
from duet_machines.schema.context import Transport
from duet_machines.schema.root import schema
from support.product import ROOT, case, closed_port


def test_the_committed_schema_is_current():
    assert (ROOT / "schema.graphql").read_text() == schema.as_str() + "\n", "run `make schema`"


def test_the_schema_and_graphiql_are_served_without_a_key(duet):
    with httpx.Client(base_url=duet.url, trust_env=False) as client:
        assert "GraphiQL" in client.get("/graphql", headers={"accept": "text/html"}).text
        assert "errors" not in client.post("/graphql", json={"query": get_introspection_query()}).json()
        assert client.get("/healthz").json() == {"database": True, "redis": True}


def test_pages_neither_skip_nor_repeat_when_rows_are_added_between_them(team):
    for name in "ABCDE":
        team.apply("big", name=name)
    page = """query($after: String) {
      agents(first: 2, after: $after) { nodes { name } pageInfo { hasNextPage endCursor } } }"""
    names = []
    for agent in team.client.each(page):
        names.append(agent["name"])
        team.apply("big", name="F")
    assert names == list("ABCDEF")


def test_nested_connections_page_within_each_parent(team):
    for name in "AB":
        team.apply("big", [case(f"{name}{number}") for number in range(3)], name=name)
    tests = "tests(first: 2) { totalCount edges { node { name } } pageInfo { hasNextPage } }"
    first, second = (agent["tests"] for agent in team.ask(f"{{ agents {{ nodes {{ {tests} }} }} }}")["nodes"])
    assert [edge["node"]["name"] for edge in first["edges"] + second["edges"]] == ["A0", "A1", "B0", "B1"]
    assert (second["totalCount"], second["pageInfo"]["hasNextPage"]) == (3, True)


DEEP = 'agent(agent: "a") { ' + "checks(first: 1) { nodes { agent { " * 4 + "uid" + " }" * 13
WIDE = "agents(first: $n) { nodes { checks(first: $n) { nodes { replays(first: $n) { nodes { uid } } } } } }"


@pytest.mark.parametrize(
    ("query", "code", "saying"),
    [
        (f"{{ {DEEP} }}", "LIMIT_EXCEEDED", "fields deep"),
        (f"{{ ...F }} fragment F on Query {{ {DEEP} }}", "LIMIT_EXCEEDED", "fields deep"),
        (f"query($n: Int! = 200) {{ {WIDE} }}", "LIMIT_EXCEEDED", "could cost"),
        ("{ " + " ".join(f"v{n}: viewer {{ email }}" for n in range(600)) + " }", "INVALID_INPUT", "tokens"),
        ('{ agent(agent: "' + "a" * 100_000 + '") { uid } }', "LIMIT_EXCEEDED", "as variables"),
        ("{ __schema { a: types { name } } }", "LIMIT_EXCEEDED", "could cost"),
        (
            "{ __schema { types { " + "fields { type { " * 6 + "name" + " }" * 15,
            "LIMIT_EXCEEDED",
            "could cost",
        ),
        ("{ agents(first: " + "9" * 5000 + ") { totalCount } }", "LIMIT_EXCEEDED", "digits"),
        (
            'mutation { createAgent(name: "a", configuration: '
            + "[" * 600
            + "]" * 600
            + ") { __typename } }",
            "INVALID_INPUT",
            "nested",
        ),
        ("{ agents(first: 201) { totalCount } }", "INVALID_INPUT", "0 to 200"),
        ('{ agents(after: "x") { totalCount } }', "INVALID_INPUT", "not a cursor"),
        ('{ usage(month: "May") { month } }', "INVALID_INPUT", "not a month"),
        ('{ agent(agent: "a\\u0000\' OR 1=1") { uid } }', "NOT_FOUND", "no agent"),
        ("{ ...F } fragment F on Query { ...F }", "INVALID_INPUT", "within itself"),
        ("{ a " * 1400 + "}" * 1400, "INVALID_INPUT", "nested|tokens"),
    ],
    ids=lambda value: value[:20],
)
def test_a_request_past_a_limit_or_malformed_is_refused_with_its_cause(team, refused, query, code, saying):
    with refused(code, saying):
        team.ask(query)


def test_cost_follows_the_page_size_in_a_variable(team, refused):
    assert team.ask(f"query($n: Int!) {{ {WIDE} }}", {"n": 5}) == {"nodes": []}
    with refused("LIMIT_EXCEEDED"):
        team.ask(f"query($n: Int!) {{ {WIDE} }}", {"n": 100})


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"5",
        b"null",
        b"\xff",
        b'{"query": 5}',
        b'{"query": "subscription { checkVerdict(uid: 1) { uid } }"}',
        b'{"query": "{ __typename }", "variables": 5}',
    ],
)
def test_a_malformed_body_is_the_callers_error(duet, body):
    response = httpx.post(
        f"{duet.url}/graphql", content=body, headers={"content-type": "application/json"}, trust_env=False
    )
    assert response.status_code == 400


@pytest.fixture
async def execute(settings, duet_database_url, team):
    """Runs a query in this process, where its SQL can be counted."""
    runtimes = []

    async def run(query, database_url=duet_database_url):
        runtime = Runtime(Settings.model_validate(settings.model_dump() | {"database_url": database_url}))
        runtimes.append(runtime)
        statements = []
        event.listen(
            runtime.database.engine.sync_engine,
            "before_cursor_execute",
            lambda *call: statements.append(call[2]),
        )

        async def identify():
            async with runtime.database.transaction() as session:
                return await authenticate(session, CredentialKind.API_KEY, team.key, runtime.clock())

        return await schema.execute(query, context_value={"duet": Transport(runtime, identify)}), len(
            statements
        )

    yield run
    for runtime in runtimes:
        await runtime.aclose()


async def test_the_number_of_statements_does_not_grow_with_the_rows(team, model, execute):
    query = """{ agents(first: 8) { nodes {
      liveConfiguration { model } configurations(first: 2) { nodes { number } } graders { uid } outcomes { name }
      checks(first: 2) { nodes { reasons reservation { used } progress { done }
        candidate { model { listPrice { origin } } }
        replays(first: 6) { nodes { test { name } transcript { text } } } } } } } }"""
    counts = []
    for names in ("A", "BCDEFGH"):
        for name in names:
            team.apply(model("Yes.", "1,1,1"), [case("One"), case("Two")], name=name)
            team.check(model("Yes.", "1,1,1"), name)
        result, statements = await execute(query)
        assert result.errors is None
        counts.append(statements)
    assert len(result.data["agents"]["nodes"]) == 8
    assert counts[1] == counts[0]


async def test_a_fault_is_masked(execute):
    port = closed_port()
    result, _ = await execute("{ viewer { email } }", f"postgresql://user:secret@127.0.0.1:{port}/duet")
    (error,) = result.errors
    assert (error.message, error.extensions["code"]) == ("Something went wrong on the server.", "INTERNAL")
