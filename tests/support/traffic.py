"""Production traffic: reading it as the product does without a server, and an agent that takes it on one."""

import io
import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest

from duet_machines.cli.commands.connections import CONNECTION
from duet_machines.cli.commands.spend import SPEND
from duet_machines.cli.duetmachines import PAGE_INFO
from duet_machines.cli.output import as_json
from duet_machines.core.conversations.assembly import assemble
from duet_machines.core.conversations.files import read_file
from duet_machines.core.conversations.traces import add_piece, shares_of
from duet_machines.core.conversations.validation import checked
from duet_machines.plugins import Fragment, ReadOptions, Record, Rejected
from duet_machines.plugins.manager import load_importers
from support.product import ROOT, eventually, http

SAMPLES = ROOT.parent / "shared" / "samples"
needs_samples = pytest.mark.skipif(
    not SAMPLES.is_dir(), reason="the public sample recordings are not beside the project"
)


def items_in(*files, **options):
    """Each file is a path or its bytes."""
    contents = (file.read_bytes() if isinstance(file, Path) else file for file in files)
    formats = load_importers().file_formats
    return [
        item for data in contents for _, item in read_file(io.BytesIO(data), formats, ReadOptions(**options))
    ]


def conversations_of(items):
    """As records, before redaction. Nothing may have been rejected."""
    items = list(map(checked, items))
    assert [item for item in items if isinstance(item, Rejected)] == []
    traces, shares = defaultdict(dict), defaultdict(list)
    for item in items:
        if isinstance(item, Fragment):
            add_piece(traces[item.trace], item)
    for pieces in traces.values():
        for conversation_id, share in shares_of(pieces.values()).items():
            shares[conversation_id].append(share)
    return [item for item in items if isinstance(item, Record)] + [assemble(*each) for each in shares.items()]


def tokens(*records):
    """Input, cached and output."""
    usages = [call.usage for record in records for call in record.calls or () if call.usage]
    return tuple(sum(getattr(usage, name) for usage in usages) for name in ("input", "cached", "output"))


def script(record):
    """Each turn as its role and its text, or the names of the tools that it calls."""
    return [(turn.role, [call.name for call in turn.tool_calls] or turn.text) for turn in record.turns]


class Traffic:
    """An external agent on the running server."""

    WHOLE = """uid id sources models steps startedAt lastAt ended ending turnCount textDropped cost
      reportedCost metadata outcomes { name happened amount }
      turns { role text step toolCallId toolCalls { id name arguments } }
      modelCalls { step model cost tokens { input cached cacheWrite output } }
      snapshots { step model prompt values tools parameters }"""

    def __init__(self, team, name="Support"):
        self.team, self.name = team, name
        self.uid = team.mutate("createAgent", "... on Agent { uid }", name=name)["uid"]
        self.url = f"{team.url}/api/agents/{self.uid}"
        self.headers = {"authorization": f"Bearer {team.key}"}

    def post(self, path, headers=None, **body):
        """To one of the agent's routes, with its key."""
        headers = self.headers | (headers or {})
        return http.post(f"{self.url}/{path}", headers=headers, **body)

    def send(self, *conversations):
        response = self.post("conversations", json=list(conversations))
        assert (response.status_code, response.json().get("rejected")) == (200, []), response.text

    def upload(self, *items, source="test"):
        """Records and fragments, as a plugin would have read them. It says how many conversations changed."""
        lines = b"\n".join(map(msgspec.json.encode, items)).decode()
        fields = "... on Imported { changed rejected { cause } }"
        imported = self.team.mutate("importItems", fields, agent=self.uid, source=source, items=lines)
        assert imported["rejected"] == []
        return imported["changed"]

    def conversations(self, **where):
        """Whole, newest first, as GraphQL gives them."""
        document = f"""query($where: ConversationFilter, $after: String) {{
          conversations(agent: "{self.uid}", where: $where, after: $after) {{
            nodes {{ {self.WHOLE} }} {PAGE_INFO} }} }}"""
        return list(self.team.client.each(document, {"where": where}))

    def spend(self, days=30):
        return as_json(self.team.ask(SPEND, {"agent": self.uid, "days": days}))

    def declare(self, outcome, **rule):
        """An outcome, and the rule that maps it: `field`, and perhaps `equals`, `atLeast` or `atMost`."""
        text = json.dumps(
            {"name": self.name, "external": True, "outcomes": [{"name": outcome, "polarity": "good"}]}
        )
        self.team.mutate("applyAgentFile", text=text)
        self.team.mutate("mapOutcome", agent=self.uid, outcome=outcome, rule=rule)

    def connect(self, connector, url, key="service-key", since=None, **settings):
        """The connection, once its first sync has ended."""
        named = [{"name": name, "value": value} for name, value in settings.items()]
        fields = "... on SourceConnection { uid }"
        given = {"connector": connector, "url": url, "apiKey": key, "settings": named, "since": since}
        uid = self.team.mutate("createConnection", fields, agent=self.uid, connection=given)["uid"]
        return self._synced(uid, (None, None))

    def sync(self, connection):
        """The connection, after one more sync."""
        self.team.mutate("syncConnection", uid=connection["uid"])
        return self._synced(connection["uid"], (connection["lastSuccessAt"], connection["lastErrorAt"]))

    def _synced(self, uid, before):
        def later():
            listed = self.team.ask(
                f'{{ agent(agent: "{self.uid}") {{ connections {{ nodes {{ {CONNECTION} }} }} }} }}'
            )
            (now,) = (each for each in listed["connections"]["nodes"] if each["uid"] == uid)
            return now if (now["lastSuccessAt"], now["lastErrorAt"]) != before else None

        return eventually(later)


def ago(**time):
    return (datetime.now(UTC) - timedelta(**time)).isoformat()


def answer(text="Hello", model="gpt-4o", prompt=1000, completion=100, cached=None, **more):
    """An assistant message with its usage."""
    details = {} if cached is None else {"prompt_tokens_details": {"cached_tokens": cached}}
    usage = {"prompt_tokens": prompt, "completion_tokens": completion, **details}
    return {"role": "assistant", "content": text, "model": model, "usage": usage, **more}


def chat(conversation_id, *messages, **fields):
    """A conversation as the route takes it. Bare text is the customer's."""
    listed = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
    return {
        "id": conversation_id,
        "messages": listed or [{"role": "user", "content": "Hi"}, answer()],
        **fields,
    }
