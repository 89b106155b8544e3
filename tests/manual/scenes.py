"""For each page, what it takes for granted, what happens between its steps, and what it says will come of them.

The steps that a scene does not reach are taken after it. Each starts with no agent, and gpt-4o and gpt-4o-mini in
the catalog.
"""

import json
import os
import re
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from aiohttp import web
from manual import stand_ins
from manual.givens import HELLO, connect, desk, finding, judge, proven_support, slip_once, support
from manual.pages import blocks_of
from manual.stand_ins import errands, good_model, rude_until_patched, write_lines
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from duet_machines.core.billing.closing import close_months
from support import langsmith
from support.lists import KEY, ModelList, openai
from support.product import eventually, http
from support.receivers import Slack, WebhookReceiver
from support.shop import PROMPT, TOOLS
from support.traffic import ago

SCENES = {}


def scene(*pages):
    return lambda play: SCENES.update(dict.fromkeys(pages, play))


def stored(traffic):
    return {each["id"] for each in traffic.conversations()}


@scene("README.md")
def readme(reader, host):
    for model in ("gpt-4o", "gpt-4o-mini"):
        reader.aside(f"models remove {model}")
    assert "PASS" in reader.through("duetmachines check")
    write_lines("traces.jsonl", *errands(4))
    assert "PASS" in reader.through("duetmachines try")


@scene("docs/agent-file.md")
def agent_file(reader, host):
    assert reader.step()["warnings"] == []
    judge(reader)
    assert reader.aside('run --agent "Bike hire desk"')["passed"] == 2


@scene("docs/alerts.md")
def alerts(reader, host):
    slack, webhook = Slack(host), WebhookReceiver(host)
    reader.fillings["https://hooks.slack.com/services/…"] = slack.url
    reader.through("duetmachines channels test")
    assert len(slack.received) == 1
    reader.until("from standardwebhooks")

    os.environ["HOOK"] = webhook.url
    webhook.secret = re.search(
        r"whsec_\S+", reader.command("channels", "add", "webhook", "--url-env", "HOOK")
    )[0]
    desk(reader)
    reader.aside('check --agent "Bike hire desk" --model gpt-4o-mini')
    (post,) = eventually(lambda: webhook.posts)
    reader.names.update(secret=webhook.secret, raw_body=post.raw, headers=post.headers)
    reader.step()
    (shown,) = (json.loads(each.text) for each in blocks_of("docs/alerts.md") if each.language == "json")
    sent = reader.names["payload"]
    assert (sent["type"], sent.keys(), sent["data"].keys()) == (
        shown["type"],
        shown.keys(),
        shown["data"].keys(),
    )


def billing(reader, dated):
    """Not in `SCENES`, since it needs a server whose month can end."""
    reader.provider.scripts["qwen3-8b"] = good_model
    reader.aside(f"models add qwen3-8b --base-url {reader.provider.url} --price 0.05,0.05,0.40")
    reader.aside("workspaces list")
    dated.now = datetime(2026, 11, 1, tzinfo=UTC)
    connect(reader)
    assert "$100.00" in reader.through("duetmachines billing")

    dated.now = datetime(2026, 12, 1, 2, tzinfo=UTC)
    dated.run(close_months(dated.runtime))
    reader.through("duetmachines statements list")
    reader.fillings["3f9a…"] = reader.aside(f"statements show {reader.uids['stm']}")["sha256"]
    assert "SHA-256 matches" in reader.through("duetmachines statements verify")


def connection(reader, host, service, routes, key="a-key"):
    """Add it, as the page's first step does, and see it sync."""
    fake = host.new_provider()
    fake.routes, os.environ[f"{service.upper()}_API_KEY"] = routes, key
    reader.fillings[f"connections add {service}"] = f"connections add {service} --url {fake.url}"
    traffic = support(reader)
    reader.step()
    eventually(lambda: reader.aside("connections list --agent Support")["connections"][0]["last_success_at"])
    return traffic


@scene("docs/braintrust.md")
def braintrust(reader, host):
    traffic = connection(reader, host, "braintrust", stand_ins.quiet_braintrust)
    span = {"id": "s", "span_id": "s", "root_span_id": "s", "created": ago(hours=1), "input": HELLO}
    write_lines(
        "logs.jsonl", span | {"span_attributes": {"type": "llm"}, "metadata": {"thread_id": "thread"}}
    )
    reader.finish()
    assert stored(traffic) == {"thread"}


@scene("docs/langsmith.md")
def langsmith_page(reader, host):
    service, exported = langsmith.FakeLangSmith(), langsmith.FakeLangSmith()
    service.trace("synced", langsmith.HOUR)
    exported.trace("exported", langsmith.HOUR)

    def routes(request):
        return service.handle(request, request.path.partition("/v1")[2])

    traffic = connection(reader, host, "langsmith", routes, langsmith.KEY)
    Path("runs.jsonl").write_text("\n".join(json.dumps(run, default=str) for run in exported.runs.values()))
    reader.finish()
    assert stored(traffic) == {"synced", "exported"}


@scene("docs/vapi.md")
def vapi(reader, host):
    traffic = connection(reader, host, "vapi", stand_ins.quiet_vapi)
    call = {"id": "call", "orgId": "org", "status": "ended", "endedReason": "customer-ended-call"}
    said = {"createdAt": ago(hours=1), "artifact": {"messages": [{"role": "user", "message": "Hi"}]}}
    write_lines("calls.json", call | said)
    reader.finish()
    assert stored(traffic) == {"call"}


@scene("docs/opentelemetry.md")
def opentelemetry(reader, host):
    traffic = support(reader)
    reader.finish()
    tracing = TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 9}
    tracing.get_tracer("shop").start_span("chat", attributes=call | {"duet.conversation.id": "traced"}).end()
    tracing.shutdown()
    assert stored(traffic) == {"traced"}


@scene("docs/sdk.md")
def sdk(reader, host):
    traffic = support(reader)
    os.environ["OPENAI_BASE_URL"] = reader.provider.url
    reader.finish()
    assert reader.names["duet"].close(30)
    assert {each["id"]: each["turnCount"] for each in traffic.conversations()} == {"c-1": 2, "c-2": 2}


@scene("docs/conversations.md")
def conversations(reader, host):
    write_lines("traces.jsonl", *errands(4))
    assert reader.through("curl")["stored"] == 1
    assert "c3" in reader.through("duetmachines conversations list")
    assert "At 8." in reader.step()


@scene("docs/building-tests.md")
def building_tests(reader, host):
    write_lines("traces.jsonl", *errands(4))
    assert "PASS" in reader.through("duetmachines try")
    write_lines("more.jsonl", *errands(2, first=4))
    reader.aside("import more.jsonl --agent Support")
    reader.through("duetmachines tests build")
    judge(reader)
    reader.through("duetmachines stress")

    reader.aside("agents delete --agent Support --yes")
    finding(reader)
    assert "PASS" in reader.through("duetmachines check")
    reader.through("duetmachines export")
    assert not any(reader.aside("apply agent.yaml")["tests"][how] for how in ("added", "changed", "removed"))


@scene("docs/catalog.md")
def catalog(reader, host):
    reader.provider.scripts["qwen3-8b"] = good_model
    assert "qwen3-8b" in reader.through("duetmachines models list")


@scene("docs/checks.md")
def checks(reader, host):
    desk(reader)
    Path("shorter-prompt.yaml").write_text(
        Path("examples/agent.yaml").read_text().replace(" of Canal Cycles", "")
    )
    assert "PASS" in reader.step()
    gate = reader.through("python3 duetmachines.py run")
    (shown,) = (each.text for each in blocks_of("docs/checks.md") if each.language == "console")
    assert gate.keys() == json.loads(shown.splitlines()[-1]).keys()
    assert Path("reports/duet.xml").read_text().count("<testcase") == gate["passed"] == 3
    reader.until("python3 duetmachines.py check --continue")
    slip_once(reader)
    assert reader.step()["verdict"] == "pass"


@scene("docs/decisive.md")
def decisive(reader, host):
    desk(reader)
    assert "5-point margin" in reader.step()
    slip_once(reader)


@scene("docs/datasets.md")
def datasets(reader, host):
    tone = {"category": "Tone", "expect": {"never_says": "calm down"}}
    support(reader, *errands(40), model="gpt-4o", prompt=PROMPT, tools=TOOLS, graders=[tone])
    reader.step()
    graded = '{ conversations(agent: "Support") { nodes { grades { isRuled } } } }'
    eventually(
        lambda: all(each["grades"] == [{"isRuled": True}] for each in reader.team.ask(graded)["nodes"])
    )
    reader.finish()
    lines = Path("train.jsonl").read_text().splitlines() + Path("validation.jsonl").read_text().splitlines()
    # The newest 20 became tests, and a quarter of the rest were not resolved.
    assert len(lines) == 15


@scene("docs/fixes.md")
def fixes(reader, host):
    finding(reader)
    reader.aside(f"findings build {reader.uids['fnd']}")
    reader.step()
    reader.provider.scripts |= {"gpt-4o": good_model, "gpt-4o-mini": rude_until_patched}
    reader.aside("check --agent Support --model gpt-4o-mini", exits=1)
    assert "PASS" in reader.step()
    reader.finish()
    assert "Rule 1." in Path("agent.yaml").read_text()


@scene("docs/gateway.md")
def gateway(reader, host):
    os.environ["DUET_GATEWAY_KEY"] = re.search(r"duet_gw_[\w-]+", reader.step())[0]
    reader.finish()
    eventually(lambda: "ticket-88" in reader.command("gateway", "requests", "--agent", "Support"))


@scene("docs/graders.md")
def graders(reader, host):
    support(reader, *errands(2))
    judge(reader)
    # The stand-in judge goes by what a rubric quotes.
    reader.fillings["blames the customer"] = "says 'your fault'"
    assert "Labelled 2" in reader.through("duetmachines review", typed="p\np\n")
    assert "100" in reader.through("duetmachines graders align")


@scene("docs/graphql.md")
def graphql(reader, host):
    proven_support(reader)
    reader.aside(
        f"rollout candidate --agent Support --base-url {reader.provider.url} --model gpt-4o-mini --price 1,1,1"
    )
    reader.aside(f"switches add --agent Support --from gpt-4o --to gpt-4o-mini --at {ago(minutes=1)}")
    assert [each["name"] for each in reader.step()["nodes"]] == ["Support"]
    assert len(reader.step()["tests"]["added"]) == 3
    assert reader.through("subscription")["verdict"] == "PASS"
    assert len(reader.through("{\n  conversations")["nodes"]) == 6
    assert Decimal(reader.through("{\n  spend")["total"]) > 0
    window = reader.team.ask('{ rolloutStatus(agent: "Support") { window } }')["window"]
    reader.fillings["fromWindow: 2"] = f"fromWindow: {window}"
    assert reader.through("mutation {\n  moveRollout")["stage"] == "SHADOW"
    assert reader.through("{\n  savings")["months"]

    for key, status in (({}, 200), ({"authorization": "Bearer wrong"}, 401)):
        answer = http.post(
            f"{reader.team.url}/graphql",
            json={"query": "{ agents { totalCount } }"},
            headers={"x-request-id": "a:1", **key},
        )
        assert (answer.status_code, answer.headers["duet-request-id"]) == (status, "a:1")
        assert answer.json()["errors"][0]["extensions"]["code"] == "UNAUTHENTICATED"


@scene("docs/judging.md")
def judging(reader, host):
    finding(reader)
    assert "Is rude" in reader.through("duetmachines findings show")


@scene("docs/plugins.md")
def plugins(reader, host):
    """The server has the page's Python as a plugin. Its trainer is the one in the scene for training."""
    ticket = {"ticket": 7, "opened": ago(hours=1), "lines": ["Where is my parcel?", "It comes on Friday."]}
    write_lines("tickets.jsonl", ticket)
    assert "1 conversation" in reader.step()
    paged = []

    async def routes(request):
        if request.method == "POST":
            paged.append(await request.json())
        return web.json_response(
            {"tickets": [] if request.query.get("after") == "7" else [ticket], "next": "7"}
        )

    service, traffic = host.new_provider(), support(reader)
    service.routes, os.environ["PAGER"] = routes, f"{service.url}/inbox"
    traffic.connect("tickets", service.url, queue="shop")
    assert stored(traffic) == {"ticket-7"}
    reader.aside("channels add pager --url-env PAGER")
    reader.aside("channels test pager")
    assert [each.keys() for each in paged] == [{"summary", "body"}]


@scene("docs/releases.md")
def releases(reader, host):
    desk(reader)
    listing = ModelList(host.new_provider(), "openai", [openai("gpt-5.2"), openai("gpt-4o", "2099-01-01")])
    listing.provider.scripts |= {"gpt-4o": good_model, "gpt-5.2": good_model}
    os.environ["LIST_KEY"] = KEY
    reader.aside(f"models add gpt-4o --base-url {listing.url} --api-key-env LIST_KEY")
    reader.aside(f"providers set {listing.url} --list-format openai")
    reader.aside("models refresh")
    assert "gpt-5.2" in reader.through("duetmachines models listed")
    reader.step()
    eventually(lambda: "pass" in reader.command("releases", "list"))
    assert "2099" in reader.through("duetmachines releases shutdowns")
    reader.aside(f"providers set {listing.url} --list-format none")


@scene("docs/rollouts.md")
def rollouts(reader, host):
    ask = proven_support(reader)
    # A busy machine must not fail the latency gate.
    reader.aside("rollout set --agent Support --min-sample 10 --latency-margin-ms 60000")
    assert "shadow" in reader.through("duetmachines rollout watch").lower()
    for number in range(12):
        ask(f"shadowed-{number}")
    eventually(
        lambda: (
            {each["status"] for each in reader.aside("rollout status --agent Support")["gates"]} == {"pass"}
        )
    )
    reader.finish()
    assert reader.aside("rollout status --agent Support")["stage"] == "split"


@scene("docs/savings.md")
def savings(reader, host):
    support(reader, *errands(2))
    desk(reader)
    reader.aside('check --agent "Bike hire desk" --model gpt-4o-mini')
    reader.fillings["2026-11"] = f"{datetime.now(UTC):%Y-%m}"
    reader.finish()
    assert reader.aside('switches list --agent "Bike hire desk"')["switches"][0]["to_model"] == "gpt-4o-mini"
    assert Path("savings.csv").read_text()


@scene("docs/spend.md")
def spend(reader, host):
    prompt = f"{PROMPT} Complaints go to help@shop.test."
    support(reader, *(each | {"config": each["config"] | {"prompt": prompt}} for each in errands(4)))
    assert "gpt-4o-mini" in reader.step()
    assert "PASS" in reader.through("duetmachines check")
    assert "help@example.com" in reader.provider.calls["gpt-4o-mini"][-1].messages[0]["content"]


@scene("docs/training.md")
def training(reader, host):
    # The lora trainer needs PyTorch and a model's weights. tests/plugins/test_lora.py runs it.
    reader.fillings["enable lora"] = "enable tuner"
    proven_support(reader)
    reader.provider.scripts |= {"smol-360m": "No idea.", "support-1": good_model}
    reader.aside(f"models add smol-360m --base-url {reader.provider.url} --skip-tool-probe")
    reader.aside("dataset build --agent Support")
    assert "PASS" in reader.through("duetmachines training check")
    reader.finish()
    assert reader.aside("rollout status --agent Support")["standing"]["status"] == "qualifies"


@scene("docs/workspaces.md")
def workspaces(reader, host):
    # So that the plan of the workspace which every page uses stays unlimited.
    reader.until("duetmachines plans set")
    reader.aside("workspaces create Other --owner owner@example.com")
