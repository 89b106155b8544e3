"""Steady work for every role, from clients that write down what they were told.

Each request has a number of its own, which its model reports as the input tokens. A stored row therefore names the
very attempt that it came from, even one whose client never heard the answer.
"""

import asyncio
import inspect
import itertools
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import httpx

from duet_machines.cli.duetmachines import Failure
from duet_machines.core.kit.database import is_outage
from support.billing import Billed
from support.gateway import DONE, PATH, STOP, Connected, event, messages, streams
from support.judge import StandInJudge
from support.product import Enum, case, eventually, http
from support.provider import after, completion, error
from support.receivers import WebhookReceiver, add_channel
from support.traffic import Traffic, answer, chat

CACHED_TOKENS, OUTPUT_TOKENS = 100, 7
TESTS = 4
PERCENTAGE = "37.5"
PAUSE_SECONDS = 0.3


class Load:
    """Threads that each take `step` again and again. One that a fault cuts short is given up, or tried anew."""

    threads = 1

    def __init__(self):
        self.latest_began = 0
        """When the newest step that has ended well began."""
        self.crashes = []
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, daemon=True) for _ in range(self.threads)]

    def start(self):
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join(120)
            assert not thread.is_alive(), f"{type(self).__name__} is stuck"
        assert self.crashes == []

    def _repeat(self):
        while not self._stopping.wait(PAUSE_SECONDS):
            began = time.time()
            try:
                self.step()
            except Exception as raised:
                self.crashes.append(raised)
                return
            self.latest_began = max(self.latest_began, began)

    def persist(self, attempt):
        """Until it gives something. An outage is waited out, and any other refusal is the test's failure."""
        while True:
            try:
                if result := attempt():
                    return result
            except (Failure, httpx.TransportError) as failure:
                if isinstance(failure, Failure) and not failure.may_pass:
                    raise
            time.sleep(PAUSE_SECONDS)


@dataclass
class Attempt:
    conversation: str
    uid: str | None = None
    arm: str | None = None
    answered_at: float | None = None
    """Set once the whole answer has arrived."""


def numbered_model(call):
    usage = {
        "prompt_tokens": int(call.question.split()[-1]),
        "completion_tokens": OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }
    if call.body.get("stream"):
        return streams(event("Ye"), 0.1, event("s."), STOP, event(usage=usage), DONE)(call)
    return after(0.1, completion("Yes.", usage))(call)


class Customers(Load):
    """Conversations of two requests, the second streamed, in a split whose candidate is metered."""

    threads = 8

    def __init__(self, cluster, team, provider_host):
        super().__init__()
        self.agent = agent = Billed(cluster, provider_host, cluster.database_url, team)
        self._is_held, self._held = False, 0
        agent.provider.scripts[agent.current] = self._model
        agent.served_answers(self._model)
        agent.plan(PERCENTAGE)
        agent.choose()
        agent.server = cluster.gateway_url
        agent.move("split", 50)
        self.attempts, self.refusals, self.unanswered = {}, [], 0
        self._numbers = itertools.count(1000)

    async def _model(self, call):
        self._held += self._is_held
        while self._is_held:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        answer = numbered_model(call)
        return await answer if inspect.isawaitable(answer) else answer

    @contextmanager
    def all_waiting(self):
        """The models hold their answers, so that what happens meanwhile finds requests open on every gateway."""
        self._held, self._is_held = 0, True
        try:
            eventually(lambda: self._held >= self.threads)
            yield
        finally:
            self._is_held = False

    def step(self):
        conversation, said = f"c-{next(self._numbers)}", []
        for stream in (False, True):
            said += [self.persist(lambda: self._ask(conversation, said, stream)), "Yes."]  # noqa: B023
        self.persist(lambda: _acknowledged(self.agent, {"id": conversation, "ended": True}))

    def _ask(self, conversation, said, stream):
        number = next(self._numbers)
        self.attempts[number] = attempt = Attempt(conversation)
        question = f"About my private matter {number}"
        body = {"messages": messages(*said, question), "stream": stream}
        headers = {"authorization": f"Bearer {self.agent.key}", "duet-conversation-id": conversation}
        try:
            response = http.post(self.agent.server + PATH, json=body, headers=headers)
        except httpx.TransportError:
            self.unanswered += 1
            return None
        if response.status_code != 200 or (stream and not response.content.endswith(DONE)):
            self.refusals.append(response.text)
            return None
        attempt.uid, attempt.arm = response.headers["duet-request-id"], response.headers["duet-arm"]
        attempt.answered_at = time.time()
        return question


class Senders(Load):
    """Whole conversations to the API, for the judge. One whose answer was lost is sent again."""

    threads = 2

    def __init__(self, cluster, team, provider_host):
        super().__init__()
        self.agent, self.judge = Traffic(team, "Sent"), StandInJudge()

        async def slow_judge(call):
            verdict = await self.judge(call)
            await asyncio.sleep(0.3)
            return verdict

        judge = cluster.operator.add_model(provider_host.new_provider(), slow_judge, "1,1,10")
        cluster.operator.mutate("setModelRole", role=Enum("JUDGE"), model=judge)
        cluster.operator.mutate("setPlan", workspace=team.uid, judged={"conversations": None})
        self.sent, self._numbers = [], itertools.count(1)

    def step(self):
        number = next(self._numbers)
        said = chat(f"s-{number}", "A private matter", answer("No idea.", prompt=number), ended=True)
        self.persist(lambda: _acknowledged(self.agent, said))
        self.sent.append(number)


class Checks(Load):
    """One that should pass and one that should regress, in turn."""

    def __init__(self, cluster, team, provider_host):
        super().__init__()
        self.team, self.provider = team, provider_host.new_provider()
        live, good, bad = (
            cluster.operator.add_model(self.provider, after(1, said), "1,1,1")
            for said in ("Yes", "Yes", "No")
        )
        self.uid = team.apply(live, [case(f"Case {n}") for n in range(TESTS)])["agent"]["uid"]
        self._turns = itertools.cycle([(good, "PASS"), (bad, "REGRESSED")])
        self.expected = {}
        """The verdict for each check whose start was acknowledged."""

    def step(self):
        model, verdict = next(self._turns)
        self.expected[uid := self.persist(lambda: self.team.start_check(model))] = verdict
        self.persist(lambda: self.team.ask(f'{{ check(uid: "{uid}") {{ endedAt }} }}')["endedAt"])


class Breaches(Load):
    """A candidate that always fails is put in full, and gets traffic until its hard limit takes it out."""

    def __init__(self, cluster, team, provider_host):
        super().__init__()
        self.agent = agent = Connected(team, provider_host.new_provider(), cluster.database_url, "Brittle")
        agent.set_candidate(lambda _: error(500))
        team.mutate("setRollout", agent=agent.uid, settings={"maxErrorRate": "0.02"})
        agent.server = cluster.gateway_url
        self.rollbacks, self._numbers = 0, itertools.count()

    def step(self):
        self.persist(self._put_in_full)
        self.persist(self._is_rolled_back)
        self.rollbacks += 1

    def _put_in_full(self):
        try:
            self.agent.put_in("full")
        except Exception as raised:
            if not is_outage(raised):
                raise
            return self._stage() == "FULL"
        return True

    def _is_rolled_back(self):
        for _ in range(3):
            self.agent.ask(conversation=f"b-{next(self._numbers)}")
        return self._stage() == "PASSTHROUGH"

    def _stage(self):
        return self.agent.team.ask(f'{{ rolloutStatus(agent: "{self.agent.uid}") {{ stage }} }}')["stage"]


class Loads:
    def __init__(self, cluster, provider_host):
        self.team = team = cluster.new_workspace()
        self.webhook = WebhookReceiver(provider_host)
        self.webhook.secret = add_channel(team, "webhook", self.webhook.url)
        self.all = [kind(cluster, team, provider_host) for kind in (Senders, Customers, Checks, Breaches)]
        self.senders, self.customers, self.checks, self.breaches = self.all

    def have_all_moved_since(self, moment):
        """A check has run, and a limit has acted, which takes the gateway, the writer and the scheduler."""
        assert [crash for load in self.all for crash in load.crashes] == []
        return all(load.latest_began > moment for load in self.all)


def _acknowledged(agent, conversation):
    response = agent.post("conversations", json=[conversation])
    assert response.status_code in (200, 503), response.text
    return response.status_code == 200 and response.json()["rejected"] == []
