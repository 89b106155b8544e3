import httpx
import pytest

from support.product import Enum, Workspace

MEMBER = "... on Member { uid role }"
OWNER, ADMIN = Enum("OWNER"), Enum("ADMIN")


def signed_in(duet, team, member_uid):
    """A function that asks GraphQL as that member's browser would."""
    link = team.mutate("createSignInLink", "... on SignInLink { url }", member=member_uid)["url"]
    cookies = httpx.get(link, trust_env=False).cookies

    def post(query, **headers):
        return httpx.post(
            f"{duet.url}/graphql", json={"query": query}, cookies=cookies, headers=headers, trust_env=False
        ).json()

    return post


def test_the_first_workspace_is_unlimited_and_later_ones_start_on_the_starter_plan(duet):
    limits = "{ usage { simulated { limit } judged { limit } } }"
    assert duet.operator.ask("{ viewer { role isOperator } }") == {"role": "OWNER", "isOperator": True}
    assert duet.operator.ask(limits) == {"simulated": {"limit": None}, "judged": {"limit": None}}
    assert duet.new_workspace("starter").ask(limits) == {
        "simulated": {"limit": 100},
        "judged": {"limit": 200},
    }


def test_a_revoked_key_stops_working_at_once(team):
    holder, uid = team.with_key("MEMBER")
    assert holder.ask("{ viewer { role } }") == {"role": "MEMBER"}
    assert (
        holder.key not in team.post("{ apiKeys { nodes { name hint } } auditLog { nodes { details } } }").text
    )
    team.mutate("revokeApiKey", uid=uid)
    response = holder.post("{ viewer { role } }")
    assert (response.status_code, response.json()["errors"][0]["extensions"]["code"]) == (
        401,
        "UNAUTHENTICATED",
    )


@pytest.mark.parametrize(
    ("role", "mutation", "arguments"),
    [
        ("MEMBER", "addMember", {"email": "new@example.com"}),
        ("MEMBER", "createApiKey", {"name": "More"}),
        ("ADMIN", "addMember", {"email": "new@example.com", "role": OWNER}),
        ("ADMIN", "createApiKey", {"name": "More", "role": OWNER}),
        ("OWNER", "createApiKey", {"name": "More", "operator": True}),
        ("OWNER", "createWorkspace", {"name": "More", "ownerEmail": "new@example.com"}),
        ("OWNER", "setPlan", {"simulated": {"conversations": None}}),
        ("OWNER", "addModel", {"model": {"name": "m", "provider": "openai", "skipToolProbe": True}}),
        ("OWNER", "removeModel", {"name": "m"}),
        ("OWNER", "updateProvider", {"provider": "openai", "settings": {"concurrency": 1}}),
        ("OWNER", "setModelRole", {"role": Enum("JUDGE"), "model": None}),
    ],
)
def test_what_a_role_may_not_change(duet, refused, role, mutation, arguments):
    # The keys are the operator's own, so this also shows that a key has only the rights it was given.
    holder, _ = duet.operator.with_key(role)
    with refused("FORBIDDEN"):
        holder.mutate(mutation, **arguments)


@pytest.mark.parametrize(
    ("role", "field"),
    [("MEMBER", "auditLog"), ("MEMBER", "apiKeys"), ("OWNER", "workspaces"), ("OWNER", "providers")],
)
def test_what_a_role_may_not_read(team, refused, role, field):
    with refused("FORBIDDEN"):
        team.with_key(role)[0].ask(f"{{ {field} {{ totalCount }} }}")


def test_a_workspace_always_keeps_an_owner(team, refused):
    me = team.ask("{ viewer { memberUid } }")["memberUid"]
    with refused("CONFLICT", "only owner"):
        team.mutate("removeMember", uid=me)
    with refused("CONFLICT", "only owner"):
        team.mutate("setMemberRole", uid=me, role=ADMIN)
    team.mutate("addMember", email="second@example.com", role=OWNER)
    team.mutate("setMemberRole", uid=me, role=ADMIN)
    assert team.ask("{ viewer { role } }") == {"role": "ADMIN"}


def test_removing_a_member_ends_their_session_and_their_keys(duet, team, refused):
    uid = team.mutate("addMember", MEMBER, email="admin@example.com", role=ADMIN)["uid"]
    post = signed_in(duet, team, uid)
    made = post('mutation { createApiKey(name: "Theirs") { ... on NewApiKey { secret } } }')
    theirs = Workspace(duet.url, made["data"]["createApiKey"]["secret"])
    assert theirs.ask("{ viewer { email } }") == {"email": "admin@example.com"}
    team.mutate("removeMember", uid=uid)
    assert post("{ viewer { email } }")["data"] is None
    with refused("UNAUTHENTICATED"):
        theirs.ask("{ viewer { email } }")


def test_a_session_is_not_accepted_on_behalf_of_another_site(duet, team):
    post = signed_in(duet, team, None)
    assert post("{ viewer { role } }", origin=duet.url)["data"] == {"viewer": {"role": "OWNER"}}
    assert post("{ viewer { role } }", origin="http://127.0.0.1:1")["data"] is None


def test_a_sign_in_link_has_no_more_rights_than_the_key_that_made_it(duet):
    post = signed_in(duet, duet.operator.with_key("MEMBER")[0], None)
    assert post("{ viewer { role isOperator } }")["data"]["viewer"] == {"role": "MEMBER", "isOperator": False}


def test_a_member_is_added_once_whatever_the_case_of_the_address(team, refused):
    team.mutate("addMember", email="Twice@Example.com")
    with refused("CONFLICT"):
        team.mutate("addMember", email=" twice@example.com")
    with refused("INVALID_INPUT"):
        team.mutate("addMember", email="no address")


def test_the_audit_log_says_who_did_what_newest_first(team, model):
    name = model("Yes.")
    team.apply(name)
    team.check(name)
    team.mutate("revokeApiKey", uid=team.with_key("MEMBER")[1])
    entries = [
        (entry["actor"], entry["action"])
        for entry in team.ask("{ auditLog { nodes { actor action } } }")["nodes"]
    ]
    assert entries[:3] == [
        ("owner@example.com", action) for action in ("api_key.revoked", "api_key.created", "check.started")
    ]
    assert entries[-2:] == [("operator@localhost", "plan.set"), ("operator@localhost", "workspace.created")]


def test_revoking_a_key_ends_the_sessions_that_came_from_it(duet, team):
    holder, uid = team.with_key("ADMIN")
    first = signed_in(duet, holder, None)
    link = first("mutation { createSignInLink { ... on SignInLink { url } } }")["data"]["createSignInLink"][
        "url"
    ]
    team.mutate("revokeApiKey", uid=uid)
    assert first("{ viewer { role } }")["data"] is None
    assert httpx.get(link, trust_env=False).status_code == 401
