"""Every root field is tried from another workspace and with no key. A new one fails here until it is listed."""

import threading

import httpx
import pytest
from aiohttp import web
from graphql import build_schema

from support.product import ROOT, Enum, eventually
from support.provider import held_until
from support.shop import Shop, talk
from support.traffic import Traffic
from support.training import build, errands, serve, trained

SCHEMA = build_schema((ROOT / "schema.graphql").read_text())
CONFIGURATION = '{model: "m", prompt: "p"}'
UPSTREAM = '{baseUrl: "https://models.example/v1", model: "m", price: {input: "1", output: "1"}}'
TEST = '{name: "t", customer: {says: "a"}, expect: {says: "a"}}'
GRADING = '{purpose: PREVIEW, signal: "Tone"}'

NAMING_A_ROW = {
    "query": {
        "agent": 'agent: "<agent>"',
        "replay": 'uid: "<replay>"',
        "check": 'uid: "<check>"',
        "checkPreview": 'agent: "<agent>", model: "<model>"',
        "continuationPreview": 'uid: "<check>"',
        "shortlist": 'uid: "<shortlist>"',
        "shortlistPreview": 'agent: "<agent>", models: ["<model>"]',
        "comparison": 'uid: "<comparison>"',
        "conversations": 'agent: "<agent>"',
        "conversation": 'agent: "Own", id: "<conversation>"',
        "spend": 'agent: "<agent>"',
        "gatewayRequests": 'agent: "<agent>"',
        "adoptionPreview": 'agent: "<agent>"',
        **dict.fromkeys(["rolloutStatus", "ownCheckPreview"], 'agent: "<agent>"'),
        "agentFile": 'agent: "<agent>"',
        "test": 'uid: "<test>"',
        "judging": 'agent: "<agent>"',
        "historyPreview": 'agent: "<agent>"',
        "category": 'agent: "<agent>", name: "Tone"',
        "grading": 'uid: "<grading>"',
        "gradingPreview": f'agent: "<agent>", grading: {GRADING}',
        "findings": 'agent: "<agent>"',
        "finding": 'uid: "<finding>"',
        **dict.fromkeys(["fixProof", "freshCheckPreview"], 'uid: "<fix proof>"'),
        "fixProofPreview": 'finding: "<finding>"',
        "makeItPassPreview": 'check: "<check>"',
        "testBuild": 'uid: "<build>"',
        "coverageBuildPreview": 'agent: "<agent>"',
        "findingBuildPreview": 'finding: "<finding>"',
        "rebuildPreview": 'agent: "<agent>"',
        "stressTest": 'uid: "<stress test>"',
        "stressTestPreview": 'agent: "Own", configuration: "<configuration>"',
        "candidateCheck": 'uid: "<candidate check>"',
        "candidateCheckPreview": 'agent: "<agent>", model: "<model>"',
        **dict.fromkeys(["releaseWatch", "releaseChecks", "shutdownWarnings"], 'agent: "<agent>"'),
        **dict.fromkeys(["switches", "savings", "guardSetting"], 'agent: "<agent>"'),
        "switch": 'uid: "<switch>"',
        "billingTerms": 'agent: "<agent>"',
        # Only time closes one. Another workspace's is tried in test_statements.py.
        "statement": 'uid: "stm_none"',
        "dataset": 'uid: "<dataset>"',
        "training": 'uid: "<training>"',
        "trainingPreview": 'training: {dataset: "<dataset>"}',
        "verification": 'uid: "<verification>"',
        **dict.fromkeys(["verificationPreview", "trainedCheckPreview"], 'training: "<training>"'),
        "alerts": 'agent: "<agent>"',
        "alert": 'uid: "<alert>"',
        "alertChannel": 'uid: "<channel>"',
        "comparisonPreview": 'agent: "Own", configurations: ["<configuration>"]',
    },
    "mutation": {
        "setMemberRole": 'uid: "<member>", role: MEMBER',
        "removeMember": 'uid: "<member>"',
        "createSignInLink": 'member: "<member>"',
        "revokeApiKey": 'uid: "<key>"',
        "addConfiguration": f'agent: "<agent>", configuration: {CONFIGURATION}',
        "makeConfigurationLive": 'uid: "<configuration>"',
        "saveTest": f'agent: "<agent>", test: {TEST}',
        "removeTest": 'uid: "<test>"',
        "startCheck": 'agent: "<agent>", model: "<model>"',
        **dict.fromkeys(["cancelCheck", "continueCheck"], 'uid: "<check>"'),
        "startShortlist": 'agent: "<agent>", models: ["<model>"]',
        "cancelShortlist": 'uid: "<shortlist>"',
        "applyCheckAsConfiguration": 'uid: "<check>"',
        "startComparison": 'agent: "<agent>"',
        "cancelComparison": 'uid: "<comparison>"',
        "updateAgent": 'agent: "<agent>", idleMinutes: 5',
        "deleteAgent": 'agent: "<agent>"',
        "mapOutcome": 'agent: "<agent>", outcome: "o", rule: null',
        "importItems": 'agent: "<agent>", source: "chat", items: ""',
        "deleteConversation": 'uid: "<conversation>"',
        "adoptSnapshots": 'agent: "<agent>"',
        "createConnection": 'agent: "<agent>", connection: {connector: "none", apiKey: "k"}',
        "updateConnection": 'uid: "<connection>", intervalSeconds: 60',
        "checkConnection": 'uid: "<connection>"',
        "syncConnection": 'uid: "<connection>"',
        "removeConnection": 'uid: "<connection>"',
        "connectGateway": f'agent: "<agent>", upstream: {UPSTREAM}',
        "setUpstream": f'agent: "<agent>", arm: CANDIDATE, upstream: {UPSTREAM}',
        "updateUpstream": 'agent: "<agent>", arm: INCUMBENT',
        "checkUpstream": 'agent: "<agent>", arm: INCUMBENT',
        "setServedCandidate": 'agent: "<agent>", model: "<model>"',
        "removeCandidate": 'agent: "<agent>"',
        "createGatewayKey": 'agent: "<agent>", name: "k"',
        "moveRollout": 'agent: "<agent>", stage: PASSTHROUGH, reason: "r"',
        "promoteCandidate": 'agent: "<agent>", reason: "r"',
        "setRollout": 'agent: "<agent>", settings: {minSample: 5}',
        "startOwnCheck": 'agent: "<agent>"',
        "declareOutcome": 'agent: "<agent>", outcome: {name: "o", polarity: "good"}',
        "setReadOnlyTools": 'agent: "<agent>", tools: []',
        "labelConversation": 'uid: "<conversation>", passed: true',
        "judgeHistory": 'agent: "<agent>", most: 1',
        "markReadOnlyTools": 'agent: "<agent>"',
        "retryJudging": 'agent: "<agent>"',
        **dict.fromkeys(["setCategory", "removeCategory", "removeSignal"], 'agent: "<agent>", name: "Tone"'),
        **dict.fromkeys(["publishGrader", "discardGraderDraft"], 'agent: "<agent>", category: "Tone"'),
        "saveGraderDraft": 'agent: "<agent>", grader: {category: "c", expect: {says: "a"}}',
        "saveSignal": 'agent: "<agent>", signal: {name: "s", where: {says: "a"}}',
        "startGrading": f'agent: "<agent>", grading: {GRADING}',
        "cancelGrading": 'uid: "<grading>"',
        **dict.fromkeys(["dismissFinding", "markFindingFixed", "reopenFinding"], 'uid: "<finding>"'),
        "mergeFinding": 'uid: "<finding>", into: "<finding>"',
        **dict.fromkeys(["startCoverageBuild", "startRebuild", "startStressTest"], 'agent: "<agent>"'),
        **dict.fromkeys(["startFindingBuild", "startFixProof"], 'finding: "<finding>"'),
        "startMakeItPass": 'check: "<check>"',
        **dict.fromkeys(
            ["cancelFixProof", "startFreshCheck", "applyFixProofAsConfiguration"], 'uid: "<fix proof>"'
        ),
        "cancelTestBuild": 'uid: "<build>"',
        "cancelStressTest": 'uid: "<stress test>"',
        "startCandidateCheck": 'agent: "<agent>", model: "<model>"',
        "cancelCandidateCheck": 'uid: "<candidate check>"',
        **dict.fromkeys(
            ["updateAlertChannel", "testAlertChannel", "removeAlertChannel"], 'channel: "<channel>"'
        ),
        "setReleaseWatch": 'agent: "<agent>", isOn: true',
        "switchLive": 'check: "<check>"',
        "addSwitch": 'agent: "<agent>", fromModel: "a", toModel: "b"',
        "redateSwitch": 'uid: "<switch>", at: "2026-01-01T00:00:00Z"',
        **dict.fromkeys(["revertSwitch", "dismissSwitch", "restoreSwitch"], 'uid: "<switch>"'),
        "setGuardDays": 'agent: "<agent>", days: 1',
        "startDataset": 'agent: "<agent>"',
        **dict.fromkeys(["cancelDataset", "deleteDataset"], 'uid: "<dataset>"'),
        "startTraining": 'training: {dataset: "<dataset>"}',
        **dict.fromkeys(["cancelTraining", "deleteTraining"], 'uid: "<training>"'),
        "serveTraining": f'uid: "<training>", upstream: {UPSTREAM}',
        **dict.fromkeys(
            ["startVerification", "startTrainedCheck", "setTrainedCandidate"], 'training: "<training>"'
        ),
        "cancelVerification": 'uid: "<verification>"',
        "sendAlert": 'uid: "<alert>"',
        "revokeGatewayKey": 'uid: "<gateway key>"',
    },
    "subscription": {
        "checkProgress": 'uid: "<check>"',
        "checkVerdict": 'uid: "<check>"',
        "shortlistProgress": 'uid: "<shortlist>"',
        **dict.fromkeys(["rolloutStatus", "rolloutChanges"], 'agent: "<agent>"'),
        "fixProofProgress": 'uid: "<fix proof>"',
        "gradingProgress": 'uid: "<grading>"',
        "testBuildProgress": 'uid: "<build>"',
        "stressTestProgress": 'uid: "<stress test>"',
        "candidateCheckProgress": 'uid: "<candidate check>"',
        "datasetProgress": 'uid: "<dataset>"',
        "trainingProgress": 'uid: "<training>"',
        "verificationProgress": 'uid: "<verification>"',
        "comparisonProgress": 'uid: "<comparison>"',
    },
}
NAMING_NONE = {
    "query": dict.fromkeys(
        [
            "viewer",
            "account",
            "members",
            "apiKeys",
            "auditLog",
            "workspace",
            "workspaces",
            "models",
            "listedModels",
            "modelRoles",
            "providers",
            "usage",
            *("plan", "plans", "planRequest", "planQueue", "billing", "statements"),
            "agents",
            "checks",
            "privacy",
            "connectors",
            "alertChannels",
            "alertChannelTypes",
            "alertOptIns",
            "gatewaySettings",
            "trainers",
        ],
        "",
    ),
    "mutation": {
        "createWorkspace": 'name: "w", ownerEmail: "a@example.com"',
        "addMember": 'email: "a@example.com"',
        "createApiKey": 'name: "k"',
        "addModel": 'model: {name: "m", skipToolProbe: true}',
        "removeModel": 'name: "m"',
        "updateProvider": 'provider: "openai", settings: {}',
        "refreshCatalog": "",
        "setModelRole": "role: JUDGE, model: null",
        "setPrivacy": "retention: {days: 1}",
        "setGatewayRateLimit": "requestsPerMinute: 1",
        "addAlertChannel": 'channel: {type: "email"}',
        "setAlertOptIns": "kinds: []",
        "setPlan": "judged: {conversations: 1}",
        "requestPlan": "inferenceBilling: true",
        "withdrawPlanRequest": "",
        # A key can do none of these. Other workspaces are tried in test_sessions.py.
        "signIn": 'email: "a@example.com", password: "wrong"',
        "acceptSignInLink": 'token: "wrong"',
        "setPassword": 'password: "long enough for one"',
        "switchWorkspace": 'uid: "wsp_none"',
        "signOut": "",
        "setTrainer": 'name: "hosted", baseModels: []',
        "setModelServed": 'name: "m", isServed: true',
        "applyAgentFile": 'text: "{name: a, model: m, prompt: p}"',
        "createAgent": f'name: "a", configuration: {CONFIGURATION}',
    },
    "subscription": {},
}


async def no_calls(_):
    return web.json_response([])


def operations(*tables):
    return [
        (kind, field, given) for table in tables for kind in table for field, given in table[kind].items()
    ]


def document(kind, field, arguments, uids):
    for name, uid in uids.items():
        arguments = arguments.replace(f"<{name}>", uid)
    refusable = str(getattr(SCHEMA, f"{kind}_type").fields[field].type).endswith("Result!")
    call = f"{field}({arguments})" if arguments else field
    return f"{kind} {{ {call} {{ __typename {'... on Refusal { code }' if refusable else ''} }} }}"


def code_of(answer):
    if answer.get("errors"):
        return answer["errors"][0]["extensions"]["code"]
    return next(iter(answer["data"].values())).get("code")


@pytest.fixture(scope="module")
def duet(judged_duet):
    return judged_duet


def judged_rows(shop, model):
    shop.apply(
        graders=[{"category": "Tone", "expect": {"says": "a"}}],
        signals=[{"name": "Tone", "question": "'a'?"}],
    )
    shop.judged(talk("private", "I guarantee it."))
    (finding,) = (each["uid"] for each in shop.findings().values())

    def started(field, kind, **arguments):
        return shop.team.mutate(field, f"... on {kind} {{ uid }}", **arguments)["uid"]

    shop.team.apply(shop.model("Yes."), name="Private too")
    regressed = shop.team.check(shop.model("No."), "Private too")["uid"]
    return {
        "finding": finding,
        "fix proof": started("startMakeItPass", "Run", check=regressed),
        "grading": started(
            "startGrading", "Grading", agent=shop.uid, grading={"purpose": Enum("PREVIEW"), "signal": "Tone"}
        ),
        "build": started("startFindingBuild", "Run", finding=finding),
        "stress test": started("startStressTest", "Run", agent=shop.uid, scenarios=1),
        "shortlist": started("startShortlist", "Shortlist", agent="Private", models=[model]),
        "candidate check": started("startCandidateCheck", "CandidateCheck", agent="Private", model=model),
    }


def trained_rows(shop, tuning):
    shop.duet.operator.mutate("setTrainer", name="hosted", baseModels=["small"])
    traffic = Traffic(shop.team, "Private and trained")
    shop.team.apply(shop.model("Yes."), name=traffic.name, external=True)
    traffic.send(*errands(20))
    dataset = build(traffic)
    serve(shop.team, uid := trained(shop.team, tuning, dataset), shop.provider)
    verification = shop.team.mutate("startVerification", "... on Run { uid }", training=uid)
    return {"dataset": dataset["uid"], "training": uid, "verification": verification["uid"]}


@pytest.fixture(scope="module")
def private_shop(duet, provider_host):
    with Shop(duet, provider_host) as shop:
        yield shop


@pytest.fixture(scope="module")
def neighbours(duet, provider_host, private_shop, tuning):
    """The uids of one workspace's rows, with a check and a comparison under way, and a second workspace."""
    first, second, released = private_shop.team, duet.new_workspace(), threading.Event()
    model = duet.operator.add_model(provider_host.new_provider(), held_until(released, "Yes."))
    applied = first.apply(model, name="Private")
    second.apply(model, name="Own")
    check = first.start_check(model, "Private")
    rows = first.ask(f'{{ check(uid: "{check}") {{ replays {{ nodes {{ uid test {{ uid }} }} }} }} }}')
    traffic = Traffic(first, "Private traffic")
    traffic.send({"id": "private", "ended": True})
    service = provider_host.new_provider()
    service.routes = no_calls
    channel = first.mutate(
        "addAlertChannel",
        "... on NewAlertChannel { channel { uid } }",
        channel={"type": "slack", "name": "Private", "url": service.url},
    )["channel"]["uid"]
    uids = {
        "channel": channel,
        "alert": first.mutate("testAlertChannel", "... on Alert { uid }", channel=channel)["uid"],
        "agent": applied["agent"]["uid"],
        "configuration": applied["configuration"]["uid"],
        "check": check,
        "replay": rows["replays"]["nodes"][0]["uid"],
        "test": rows["replays"]["nodes"][0]["test"]["uid"],
        "comparison": first.mutate("startComparison", "... on Run { uid }", agent="Private")["uid"],
        "member": first.mutate("addMember", "... on Member { uid }", email="private@example.com")["uid"],
        "key": first.with_key("MEMBER")[1],
        "gateway key": first.mutate(
            "createGatewayKey", "... on NewGatewayKey { gatewayKey { uid } }", agent="Private", name="k"
        )["gatewayKey"]["uid"],
        "model": model,
        "switch": first.mutate(
            "addSwitch", "... on Switch { uid }", agent="Private", fromModel="a", toModel="private"
        )["uid"],
        "conversation": traffic.conversations()[0]["uid"],
        "connection": traffic.connect("vapi", service.url)["uid"],
        **judged_rows(private_shop, model),
        **trained_rows(private_shop, tuning),
    }
    yield uids, second
    released.set()
    assert first.ended(check)["verdict"] == "pass"
    eventually(lambda: first.simulated()["reserved"] == 0)


@pytest.mark.parametrize("kind", NAMING_A_ROW)
def test_every_root_field_is_listed_here(kind):
    assert {*NAMING_A_ROW[kind], *NAMING_NONE[kind]} == set(getattr(SCHEMA, f"{kind}_type").fields)


@pytest.mark.parametrize(("kind", "field", "arguments"), operations(NAMING_A_ROW))
def test_another_workspaces_row_does_not_exist(duet, neighbours, kind, field, arguments):
    uids, outsider = neighbours
    asked = document(kind, field, arguments, uids)
    if kind == "subscription":
        with outsider.subscribe(asked) as payloads:
            (answer,) = payloads
    else:
        answer = outsider.post(asked).json()
    assert code_of(answer) == "NOT_FOUND"


def test_lists_hold_nothing_of_another_workspace(neighbours):
    _, outsider = neighbours
    lists = """{ agents { nodes { name } } members { totalCount } apiKeys { totalCount }
      alerts { nodes { facts { value } } } alertChannels { name }
      savings { csv } checks { nodes { agent { name } } }
      auditLog { nodes { details } } usage { simulated { reserved } reservations { totalCount } } }"""
    response = outsider.post(lists)
    data = response.json()["data"]
    assert "private" not in response.text.lower()
    assert data["agents"]["nodes"] == [{"name": "Own"}]
    assert data["members"] == data["apiKeys"] == {"totalCount": 1}
    assert data["usage"] == {"simulated": {"reserved": 0}, "reservations": {"totalCount": 0}}


def test_not_even_the_operator_reads_a_workspaces_checks(duet, neighbours):
    answer = duet.operator.post(document("query", "check", 'uid: "<check>"', neighbours[0])).json()
    assert code_of(answer) == "NOT_FOUND"


@pytest.mark.parametrize(("kind", "field", "arguments"), operations(NAMING_A_ROW, NAMING_NONE))
def test_nothing_answers_without_a_key(duet, neighbours, kind, field, arguments):
    uids, outsider = neighbours
    asked = document(kind, field, arguments, uids)
    if kind == "subscription":
        with type(outsider)(duet.url, "wrong").subscribe(asked) as payloads:
            (answer,) = payloads
    else:
        answer = httpx.post(f"{duet.url}/graphql", json={"query": asked}, trust_env=False).json()
    assert code_of(answer) == "UNAUTHENTICATED"
