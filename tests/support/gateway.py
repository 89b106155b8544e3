"""An agent behind the gateway, and upstreams that stream as each test scripts them."""

import asyncio
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal

import httpx
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from duet_machines.cli.commands.gateway import REQUEST
from duet_machines.cli.duetmachines import PAGE_INFO
from duet_machines.core.kit.database import Database
from duet_machines.core.rollouts.rollouts import changing_rollout, put_in_stage
from duet_machines.core.rollouts.tables import ChangeKind, Stage
from duet_machines.core.workspaces.callers import Caller
from duet_machines.core.workspaces.tables import Role
from support.product import COMMAND, Enum, environment, eventually, http
from support.provider import USAGE
from support.traffic import Traffic

UPSTREAM_KEY = "sk-upstream/0123456789abcdef"
DONE = b"data: [DONE]\n\n"
PATH = "/api/gateway/v1/chat/completions"
BREAK = object()


def event(delta=None, finish=None, **fields):
    """Text is a delta's content."""
    delta = {"content": delta} if isinstance(delta, str) else delta
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    return b"data: %s\n\n" % json.dumps({"choices": choices, **fields}, ensure_ascii=False).encode()


ROLE, STOP, USAGE_EVENT = event({"role": "assistant", "content": ""}), event({}, "stop"), event(usage=USAGE)
HELLO = [ROLE, event("Hel"), event("lo"), STOP, DONE]


def streams(*steps, headers=None):
    """Each step is bytes to write, seconds to pause, a `threading.Event` to wait for, or `BREAK`."""

    async def script(call):
        response = web.StreamResponse(headers={"content-type": "text/event-stream", **(headers or {})})
        await response.prepare(call.request)
        for step in steps:
            if step is BREAK:
                call.request.transport.close()
            elif isinstance(step, threading.Event):
                while not step.is_set():  # noqa: ASYNC110 (the event belongs to another thread)
                    await asyncio.sleep(0.01)
            else:
                await (response.write(step) if isinstance(step, bytes) else asyncio.sleep(step))
        return response

    return script


def replies(body, status=200, **headers):
    return lambda _: web.Response(
        body=body, status=status, headers={"content-type": "application/json", **headers}
    )


def user(text):
    return {"role": "user", "content": text}


def messages(*texts):
    """The customer and the agent in turn. A dict is a message as it is."""
    return [
        text if isinstance(text, dict) else {"role": "assistant" if number % 2 else "user", "content": text}
        for number, text in enumerate(texts)
    ]


def metric(url, key, name, prefix="duet_gateway_", **labels):
    """Its sum over the workers."""
    page = http.get(f"{url}/metrics", headers={"authorization": f"Bearer {key}"})
    samples = (
        sample
        for family in text_string_to_metric_families(page.raise_for_status().text)
        for sample in family.samples
    )
    return sum(s.value for s in samples if s.name == prefix + name and labels.items() <= s.labels.items())


class Connected(Traffic):
    """Its current model is `current` at the provider, and its candidate `cheap`."""

    def __init__(self, team, provider, database_url=None, name="Support", rpm=1_000_000, **settings):
        super().__init__(team, name)
        self.provider, self._database_url, self.server = provider, database_url, team.url
        provider.scripts.setdefault("current", "Hello")
        upstream = self.upstream("current", ("2.50", "1.25", "10"), **settings)
        made = team.mutate(
            "connectGateway",
            "... on NewGatewayKey { secret }",
            agent=self.uid,
            upstream=upstream,
            requestsPerMinute=rpm,
        )
        self.key, self.http = (
            made["secret"],
            # Nothing here is https, and loading the certificate authorities is most of the cost of a client.
            httpx.Client(
                trust_env=False, verify=False, timeout=60, limits=httpx.Limits(max_connections=None)
            ),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()

    def upstream(self, model, price, url=None, **settings):
        rates = dict(zip(("input", "cachedInput", "output"), price, strict=True))
        return {
            "baseUrl": url or self.provider.url,
            "model": model,
            "price": rates,
            "settings": {"apiKey": UPSTREAM_KEY} | settings,
        }

    def answers(self, script):
        self.provider.scripts["current"] = script

    def set_upstream(self, arm, model, price=("0.15", "0.075", "0.60"), **settings):
        self.team.mutate(
            "setUpstream", agent=self.uid, arm=Enum(arm), upstream=self.upstream(model, price, **settings)
        )
        self.settle()

    def set_candidate(self, script="Hi", stage=None, share=None, **settings):
        self.provider.scripts["cheap"] = script
        self.set_upstream("CANDIDATE", "cheap", **settings)
        if stage:
            self.move(stage, share)

    def move(self, stage, share=None):
        self.put_in(stage, share)
        self.settle()

    def put_in(self, stage, share=None):
        """Straight into a stage, whatever its gates would say."""

        async def put():
            database, now = Database(self._database_url), datetime.now(UTC)
            owner = Caller(self.team.uid, "", "", Role.OWNER, False)
            async with database.transaction() as session:
                rollout = await changing_rollout(session, owner, self.uid, "move", now)
                put_in_stage(
                    session,
                    owner,
                    rollout,
                    Stage(stage),
                    share and Decimal(share),
                    ChangeKind.ADVANCED,
                    "",
                    now,
                )
            await database.close()

        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, put()).result()

    def settle(self):
        """A gateway reads its routes again before it refuses a key that it does not know."""
        assert self.ask(key="duet_gw_unknown").status_code == 401

    def _request(self, texts, conversation="c-1", key=None, headers=None, content=None, **fields):
        named = {"duet-conversation-id": conversation.encode()} if conversation else {}
        headers = {"authorization": f"Bearer {key or self.key}", **named, **(headers or {})}
        body = {"model": "ignored", "messages": messages(*texts or ["Hi"]), **fields}
        return {
            "url": self.server + PATH,
            "headers": headers,
            "content": json.dumps(body) if content is None else content,
        }

    def ask(self, *texts, **options):
        return self.http.post(**self._request(texts, **options))

    def open(self, *texts, **options):
        return self.http.stream("POST", **self._request(texts, stream=True, **options))

    def ask_many(self, conversations, at_once=16, **options):
        with ThreadPoolExecutor(at_once) as threads:
            return list(threads.map(lambda each: self.ask(conversation=str(each), **options), conversations))

    def total(self, **where):
        document = f"""query($where: GatewayRequestFilter) {{
          gatewayRequests(agent: "{self.uid}", where: $where) {{ totalCount }} }}"""
        return self.team.ask(document, {"where": where})["totalCount"]

    def rows(self, requests=1, **where):
        """Oldest first, once that many requests are logged."""
        eventually(lambda: self.total(**where) >= requests)
        document = f"""query($where: GatewayRequestFilter, $after: String) {{
          gatewayRequests(agent: "{self.uid}", where: $where, first: 200, after: $after) {{
            nodes {{ {REQUEST} shadow {{ answer {{ text }} servedAnswer {{ text }} }} }} {PAGE_INFO} }} }}"""
        rows = list(self.team.client.each(document, {"where": where}))[::-1]
        assert sum(row["count"] for row in rows) == requests
        return rows

    def row(self):
        return self.rows(1)[0]

    def conversation(self, requests=1):
        self.rows(requests)
        (conversation,) = self.conversations()
        return conversation


@contextmanager
def alone(own, *gateways, workers=1, **variables):
    arguments = [
        "gateway",
        "serve",
        "--json",
        "--port",
        "0",
        "--data-dir",
        str(own.folder),
        "--workers",
        str(workers),
    ]
    with subprocess.Popen(
        [*COMMAND, *arguments], env=environment(**variables), stdout=subprocess.PIPE
    ) as process:
        try:
            process.url = json.loads(process.stdout.readline())["url"]
            for gateway in gateways:
                gateway.server = process.url
            yield process
        finally:
            process.terminate()


def has(row, **expected):
    assert {name: row[name] for name in expected} == expected


def last_error(streamed):
    return json.loads(streamed.rstrip().rpartition(b"\n")[2].removeprefix(b"data: "))["error"]
