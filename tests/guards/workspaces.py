"""Two workspaces: the recorded one, with one of every kind of object, and a stranger's."""

import secrets
from dataclasses import dataclass

from guards.arguments import EMAIL, PASSWORD
from support.product import Enum, Workspace, http
from support.traffic import Traffic

# Where each kind of object is found in the recording. The busiest agent's are preferred, since they fit together.
RECORDED = {
    "configuration": "agents JOIN configurations o ON o.uid = live_configuration_uid",
    "otherConfiguration": "configurations o WHERE NOT is_draft AND number = 1",
    "test": "tests o WHERE retired_at IS NULL",
    "conversation": "conversations o",
    "connection": "connections o",
    "finding": "findings o WHERE status = 'open'",
    "otherFinding": "findings o WHERE status = 'dismissed'",
    "check": "runs o WHERE kind = 'check'",
    "comparison": "runs o WHERE kind = 'comparison'",
    "fixProof": "runs o WHERE kind = 'fix_proof'",
    "testBuild": "runs o WHERE kind = 'test_build'",
    "stressTest": "runs o WHERE kind = 'stress_test'",
    "verification": "runs o WHERE kind = 'verification'",
    "shortlist": "(SELECT shortlist_uid uid FROM checks WHERE shortlist_uid IS NOT NULL) o",
    "replay": "replays o",
    "candidateCheck": "candidate_checks o",
    "grading": "gradings o",
    "alert": "alerts o",
    "alertChannel": "alert_channels o",
    "switch": "switches o",
    "statement": "statements o",
    "dataset": "datasets o",
    "training": "trainings o",
    "workspace": "workspaces o",
}


@dataclass
class Side:
    team: Workspace
    objects: dict
    """Uids, by the names that arguments and the table of roles give them."""
    browser: str
    """The session of someone who has a password."""


def uid_of(team, mutation, kind, **arguments):
    return team.mutate(mutation, f"... on {kind} {{ uid }}", **arguments)["uid"]


def link_token(team, member=None):
    link = team.mutate("createSignInLink", "... on SignInLink { invitationUrl }", member=member)
    return link["invitationUrl"].partition("#")[2]


def gateway_key(team, agent):
    fields = "... on NewGatewayKey { secret gatewayKey { uid } }"
    new = team.mutate("createGatewayKey", fields, agent=agent, name="A key")
    return new["secret"], new["gatewayKey"]["uid"]


def signed_in(team, member=None):
    session = http.get(f"{team.url}/sign-in", params={"token": link_token(team, member)}).cookies[
        "duet_session"
    ]
    query = f'mutation {{ setPassword(password: "{PASSWORD}") {{ __typename }} }}'
    answer = http.post(
        f"{team.url}/graphql", json={"query": query}, headers={"cookie": f"duet_session={session}"}
    )
    assert answer.json()["data"]["setPassword"] == {"__typename": "Session"}
    return session


def recorded_side(operator, database):
    (agent,) = database.column("SELECT agent_uid FROM runs GROUP BY 1 ORDER BY count(*) DESC LIMIT 1")
    objects = {"agent": agent}
    for name, rows in RECORDED.items():
        preferred = "to_jsonb(o) ->> 'agent_uid' = $1 DESC, to_jsonb(o) -> 'seq'"
        (objects[name],) = database.column(f"SELECT o.uid FROM {rows} ORDER BY {preferred} LIMIT 1", agent)
    objects |= {
        "member": uid_of(operator, "addMember", "Member", email=EMAIL),
        "owner": uid_of(operator, "addMember", "Member", email="owner@first.example", role=Enum("OWNER")),
        "apiKey": operator.with_key("MEMBER")[1],
        "ownersKey": operator.with_key("OWNER")[1],
        "gatewayKey": gateway_key(operator, agent)[1],
        "switchByHand": uid_of(operator, "addSwitch", "Switch", agent=agent, fromModel="a", toModel="b"),
        "checkOnOwnKey": unsettled_own_check(operator, database, agent),
    }
    operator.mutate("saveGraderDraft", agent=agent, grader={"category": "Tone", "expect": {"says": "a"}})
    operator.mutate("saveSignal", agent=agent, signal={"name": "Tone", "where": {"says": "a"}})
    operator.mutate("updateUpstream", agent=agent, arm=Enum("CANDIDATE"), settings={"apiKey": "sk-upstream"})
    return Side(operator, objects, signed_in(operator, objects["member"]))


def unsettled_own_check(team, database, agent):
    uid = uid_of(team, "startOwnCheck", "Check", agent=agent)
    team.mutate("cancelCheck", uid=uid)
    # No worker runs, so that nothing but the attempts changes the database.
    database.column("UPDATE checks SET verdict = 'inconclusive' WHERE uid = $1", uid)
    return uid


def strangers_side(operator, database, model):
    """It has the kinds of object that some operation takes together with another."""
    fields = "... on NewWorkspace { workspace { uid } ownerKey { secret } }"
    new = operator.mutate("createWorkspace", fields, name="Strangers", ownerEmail="owner@second.example")
    team = Workspace(operator.url, new["ownerKey"]["secret"], new["workspace"]["uid"])
    operator.mutate("setPlan", workspace=team.uid, simulated={"conversations": None})
    traffic = Traffic(team, "Own")
    traffic.send({"id": "own", "ended": True})
    live = team.apply(model, name="Own", external=True)
    variant = team.apply(model, name="Own", external=True, prompt="Be brief.", variant=True)
    objects = {
        "agent": traffic.uid,
        "configuration": live["configuration"]["uid"],
        "otherConfiguration": variant["configuration"]["uid"],
        "conversation": traffic.conversations()[0]["uid"],
        "check": uid_of(
            team, "startCheck", "Check", agent="Own", configuration=variant["configuration"]["uid"]
        ),
        "finding": new_finding(database, team, traffic.uid),
        "otherFinding": new_finding(database, team, traffic.uid),
    }
    return Side(team, objects, signed_in(team))


def new_finding(database, team, agent):
    insert = """INSERT INTO findings
      (uid, head_uid, title, key, workspace_uid, agent_uid, status, status_at, created_at)
      VALUES ($1, $1, $1, $1, $2, $3, 'open', now(), now()) RETURNING uid"""
    return database.column(insert, f"fnd_{secrets.token_hex(10)}", team.uid, agent)[0]


def operators_key(team, database):
    """The recorded workspace is the operator's own. To be an outsider to it, an operator has to belong to another."""
    key, uid = team.with_key("OWNER")
    database.column("UPDATE credentials SET is_operator = true WHERE uid = $1", uid)
    database.column("UPDATE members SET is_operator = true WHERE workspace_uid = $1", team.uid)
    return key.key
