"""`workspaces`, `members`, `keys`, `sign-in` and `audit`."""

import json
from typing import Any

import click

from ..duetmachines import PAGE_INFO, REFUSAL, Client, Failure
from ..options import json_option, latest_option
from ..output import moment, show, table, words

MEMBER = "uid email role isOperator"
KEY = "uid name role isOperator hint createdAt revokedAt"
ROLE = click.Choice(["member", "admin", "owner"], case_sensitive=False)


def _all(client: Client, field: str, fields: str) -> list[dict[str, Any]]:
    return list(
        client.each(
            f"query($after: String) {{ {field}(after: $after) {{ nodes {{ {fields} }} {PAGE_INFO} }} }}"
        )
    )


def _rights(holder: dict[str, Any]) -> str:
    return words(holder["role"]) + (", operator" if holder["isOperator"] else "")


@click.group()
def workspaces() -> None:
    """The server's workspaces. For the operator."""


@workspaces.command("list")
@json_option
def list_workspaces() -> None:
    """List every workspace."""
    found = _all(Client.from_environment(), "workspaces", "uid name createdAt")
    rows = [[each["name"], each["uid"], moment(each["createdAt"])] for each in found]
    show({"workspaces": found}, table(["Workspace", "Uid", "Created"], rows))


@workspaces.command("create")
@click.argument("name")
@click.option("--owner", required=True, metavar="EMAIL", help="Its first member.")
@json_option
def create_workspace(name: str, owner: str) -> None:
    """Create a workspace on the starter plan, with a key and a sign-in link for its owner."""
    document = f"""mutation($name: String!, $owner: String!) {{ createWorkspace(name: $name, ownerEmail: $owner) {{
      ... on NewWorkspace {{ workspace {{ uid name }} ownerKey {{ secret }} signInLink {{ url }} }} {REFUSAL} }} }}"""
    new = Client.from_environment().ask(document, {"name": name, "owner": owner})
    workspace, secret, link = new["workspace"], new["ownerKey"]["secret"], new["signInLink"]["url"]
    show(
        {"workspace": workspace, "secret": secret, "sign_in_url": link},
        f"Created {workspace['name']} ({workspace['uid']}). Pass these to its owner. They are shown only now.",
        f"API key: {secret}",
        f"Sign in: {link}",
    )


@click.group()
def members() -> None:
    """The workspace's members. Owners and admins change them."""


@members.command("list")
@json_option
def list_members() -> None:
    """List members."""
    found = _all(Client.from_environment(), "members", MEMBER)
    show(
        {"members": found},
        table(["Member", "Role", "Uid"], [[m["email"], _rights(m), m["uid"]] for m in found]),
    )


@members.command("add")
@click.argument("email")
@click.option("--role", type=ROLE, default="member", show_default=True)
@json_option
def add_member(email: str, role: str) -> None:
    """Add a member. `duetmachines sign-in --member EMAIL` then makes their link."""
    document = f"""mutation($email: String!, $role: Role!) {{
      addMember(email: $email, role: $role) {{ ... on Member {{ {MEMBER} }} {REFUSAL} }} }}"""
    member = Client.from_environment().ask(document, {"email": email, "role": role.upper()})
    show({"member": member}, f"Added {member['email']} with the role {_rights(member)}.")


@members.command("set")
@click.argument("email")
@click.option("--role", type=ROLE, required=True)
@json_option
def set_member(email: str, role: str) -> None:
    """Change a member's role."""
    client = Client.from_environment()
    document = f"""mutation($uid: ID!, $role: Role!) {{
      setMemberRole(uid: $uid, role: $role) {{ ... on Member {{ {MEMBER} }} {REFUSAL} }} }}"""
    member = client.ask(document, {"uid": _member_uid(client, email), "role": role.upper()})
    show({"member": member}, f"{member['email']} now has the role {_rights(member)}.")


@members.command("remove")
@click.argument("email")
@json_option
def remove_member(email: str) -> None:
    """Remove a member, and revoke the keys they made."""
    client = Client.from_environment()
    document = (
        f"mutation($uid: ID!) {{ removeMember(uid: $uid) {{ ... on Member {{ {MEMBER} }} {REFUSAL} }} }}"
    )
    member = client.ask(document, {"uid": _member_uid(client, email)})
    show({"member": member}, f"Removed {member['email']}.")


def _member_uid(client: Client, reference: str) -> str:
    for member in _all(client, "members", "uid email"):
        if reference.strip().lower() in member.values():
            return str(member["uid"])
    raise Failure(
        "NOT_FOUND",
        f"There is no member {reference!r} in this workspace.",
        "See `duetmachines members list`.",
    )


@click.group()
def keys() -> None:
    """The workspace's API keys. For owners and admins."""


@keys.command("list")
@json_option
def list_keys() -> None:
    """List keys, without their secrets."""
    found = _all(Client.from_environment(), "apiKeys", KEY)
    rows = [[k["name"], k["uid"], f"…{k['hint']}", _rights(k), moment(k["revokedAt"])] for k in found]
    show({"keys": found}, table(["Key", "Uid", "Ends in", "Role", "Revoked"], rows))


@keys.command("create")
@click.argument("name")
@click.option(
    "--role",
    type=ROLE,
    default="member",
    show_default=True,
    help="A member's key is enough for the deploy gate.",
)
@click.option("--operator", is_flag=True, help="Let it change the catalog and plans.")
@json_option
def create_key(name: str, role: str, operator: bool) -> None:
    """Create a key, and show it this once."""
    document = f"""mutation($name: String!, $role: Role!, $operator: Boolean!) {{
      createApiKey(name: $name, role: $role, operator: $operator) {{
        ... on NewApiKey {{ key: apiKey {{ {KEY} }} secret }} {REFUSAL} }} }}"""
    new = Client.from_environment().ask(document, {"name": name, "role": role.upper(), "operator": operator})
    show(new, f"Created {new['key']['name']} ({new['key']['uid']}). It is shown only now:", new["secret"])


@keys.command("revoke")
@click.argument("uid")
@json_option
def revoke_key(uid: str) -> None:
    """Revoke a key. It stops working at once."""
    document = f"mutation($uid: ID!) {{ revokeApiKey(uid: $uid) {{ ... on ApiKey {{ {KEY} }} {REFUSAL} }} }}"
    key = Client.from_environment().ask(document, {"uid": uid})
    show({"key": key}, f"Revoked {key['name']}.")


@click.command()
@click.option("--member", metavar="EMAIL", help="Make it for another member. For owners and admins.")
@json_option
def sign_in(member: str | None) -> None:
    """Print a link that signs one browser in, once."""
    client = Client.from_environment()
    document = f"""mutation($member: ID) {{
      createSignInLink(member: $member) {{ ... on SignInLink {{ url expiresAt }} {REFUSAL} }} }}"""
    link = client.ask(document, {"member": None if member is None else _member_uid(client, member)})
    show(link, link["url"])


@click.command()
@latest_option()
@json_option
def audit(first: int) -> None:
    """Show who changed what, newest first. For owners and admins."""
    document = "query($first: Int!) { auditLog(first: $first) { nodes { createdAt actor action subjectUid details } } }"
    found = Client.from_environment().ask(document, {"first": first})["nodes"]
    rows = [
        [moment(e["createdAt"]), e["actor"], e["action"], json.dumps(e["details"], ensure_ascii=False)]
        for e in found
    ]
    show({"entries": found}, table(["When", "Who", "What", "Details"], rows))
