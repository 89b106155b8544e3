"""An API with no worker behind it, everyone who calls on it, and what each attempt leaves behind."""

import re
from dataclasses import dataclass

from aiohttp import web
from upgrades.recordings import load_answers

from duet_machines.api.console import BUILT
from duet_machines.core.kit.sealing import SEALED, Sealer
from guards.database import RECORDING, SECRET_KEY
from guards.least_roles import TABLES, is_below
from guards.workspaces import gateway_key, link_token, operators_key, recorded_side, strangers_side
from support.product import Workspace
from support.provider import completion

UID = re.compile(r"\b[a-z]{3}_[0-9a-f]{20}\b")
OPERATORS_PATH = "/known-to-the-operator"
CATALOG = "SELECT uid FROM models UNION SELECT uid FROM listed_models UNION SELECT uid FROM providers"
WORDS = """SELECT name FROM agents UNION SELECT title FROM findings UNION SELECT title FROM alerts
  UNION SELECT name FROM alert_channels UNION SELECT email FROM members WHERE NOT is_operator"""
HASHES = """SELECT digest FROM credentials UNION SELECT digest FROM gateway_keys
  UNION SELECT password_hash FROM accounts"""


class Service:
    """Every outside service at once: a list that is empty, or a model that says yes."""

    def __init__(self, provider_host):
        provider = provider_host.new_provider()
        provider.routes, self.url, self.calls = self._answer, provider.url, 0

    async def _answer(self, request):
        self.calls += 1
        return web.json_response([]) if request.method == "GET" else completion("Yes.")


@dataclass
class Attempt:
    code: str | None
    text: str
    changes: list
    outside_calls: int


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def cookie(session, **more):
    return {"cookie": f"duet_session={session}", **more}


class Server:
    def __init__(self, client, database, service):
        self.client, self._database, self._service = client, database, service
        recording = load_answers(RECORDING)
        operator = Workspace(str(client.base_url), recording["api_key"])
        # The recording's workspace uses the same URLs for upstreams of its own, which it may see.
        database.column(
            "UPDATE providers SET base_url = base_url || $2, name = name || $2 WHERE starts_with(base_url, $1)",
            service.url,
            OPERATORS_PATH,
        )
        self.first = recorded_side(operator, database)
        self._facts = self._find_facts() | {"service": service.url, "recorded at": recording["at"]}
        self.has_console = self._facts["asset"] is not None
        self.callers = self._first_callers()
        # The key that made the second workspace is named in its audit log.
        shared = database.column(CATALOG) + database.column("SELECT uid FROM credentials ORDER BY seq")[:1]
        self._firsts_uids = set(UID.findall(database.text())) - set(shared)
        self._firsts_words = database.column(WORDS)
        self.second = strangers_side(operator, database, self._facts["model"])
        self.callers |= {
            "stranger": bearer(self.second.team.key),
            "stranger's browser": cookie(self.second.browser),
            "operator from elsewhere": bearer(operators_key(self.second.team, database)),
        }
        self._secrets = self._find_secrets()
        self._uids_in = {table: set(database.column(f"SELECT uid FROM {table}")) for table in TABLES}
        database.watch()

    def _find_facts(self):
        def first(query, *values):
            return self._database.column(query, *values)[0]

        return {
            "model": first("SELECT name FROM models WHERE operator_served"),
            "provider": first("SELECT provider_uid FROM models WHERE operator_served"),
            "outcome": first("SELECT name FROM outcomes WHERE agent_uid = $1", self.first.objects["agent"]),
            "link": link_token(self.first.team, self.first.objects["member"]),
            "asset": next((path.name for path in BUILT.glob("assets/*.css")), None),
        }

    def _first_callers(self):
        team, agent = self.first.team, self.first.objects["agent"]
        (revoked, uid), (revoked_gateway_key, gateway_uid) = (
            team.with_key("OWNER", True),
            gateway_key(team, agent),
        )
        team.mutate("revokeApiKey", uid=uid)
        team.mutate("revokeGatewayKey", uid=gateway_uid)
        return {
            "nobody": {},
            "wrong key": bearer(f"duet_key_{'0' * 48}"),
            "revoked key": bearer(revoked.key),
            **{role: bearer(team.with_key(role.upper())[0].key) for role in ("member", "admin", "owner")},
            "operator": bearer(team.key),
            "browser": cookie(self.first.browser),
            "browser on another site": cookie(self.first.browser, origin="https://elsewhere.example"),
            "session as a key": bearer(self.first.browser),
            "link as a key": bearer(self._facts["link"]),
            "key as a session": cookie(team.key),
            "gateway key": bearer(gateway_key(team, agent)[0]),
            "revoked gateway key": bearer(revoked_gateway_key),
        }

    def _find_secrets(self):
        stored = self._database.text()
        sealed = set(SEALED.findall(stored))
        # An upstream's URL is sealed in case it has a query, and is stored in the open too.
        opened = {secret for secret in map(Sealer(SECRET_KEY).unseal, sealed) if secret not in stored}
        assert "sk-upstream" in opened
        return {*sealed, *opened, *self._database.column(HASHES)}

    def attempt(self, operation, caller, objects=None):
        """Whatever it changed is put back. By default it names the first workspace's objects."""
        calls, known = self._service.calls, self._facts | self.first.objects | (objects or {})
        try:
            answer = operation.send(self.client, self.callers[caller], known)
        finally:
            changes = self.undo()
        text = answer.text
        for name in operation.objects:
            # A refusal repeats what it was asked for.
            text = text.replace(known[name], f"<{name}>")
        return Attempt(answer.code, text, changes, self._service.calls - calls)

    def undo(self):
        return self._database.undo()

    def name_of(self, kind):
        table = {"agent": "agents", "alertChannel": "alert_channels"}[kind]
        return self._database.column(f"SELECT name FROM {table} WHERE uid = $1", self.first.objects[kind])[0]

    def firsts_in(self, text):
        """Whatever it holds of the first workspace."""
        return self._firsts_uids & set(UID.findall(text)) | {w for w in self._firsts_words if w in text}

    def withheld_in(self, text, role):
        """Whatever it holds that is write-only, or for a higher role."""
        hidden = [self._uids_in[table] for table, least in TABLES.items() if is_below(role, least)]
        secrets = self._secrets | ({OPERATORS_PATH} if role != "operator" else set())
        return set().union(*hidden) & set(UID.findall(text)) | {each for each in secrets if each in text}
