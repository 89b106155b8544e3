"""One replay: a test's customer talks to the agent, and the conversation is ruled on. Nothing here is stored."""

import secrets
from dataclasses import dataclass
from decimal import Decimal

import structlog

from ..chat.answers import spoken_text_of, tool_calls_of
from ..chat.client import ChatClient
from ..chat.endpoints import Endpoint
from ..chat.failures import CallFailed
from ..chat.pricing import total
from ..kit.text import clip
from .customers import customer_turns
from .definitions import TestDefinition
from .expectations import describe_missed, find_point, why_failed
from .subjects import Subject
from .tables import ReplayStatus
from .tools import ToolResults, malformed
from .transcripts import Turn, agent_calls
from .verifier import rule

MAX_STEPS_AN_ANSWER = 30
MAX_IDENTICAL_STEPS = 5
MAX_CALLS_A_STEP = 64

log = structlog.get_logger()


@dataclass(frozen=True)
class Helpers:
    simulator: Endpoint | None = None
    verifier: Endpoint | None = None


@dataclass(frozen=True)
class Played:
    status: ReplayStatus
    reason: str | None
    transcript: list[Turn]
    point: int | None
    cost: Decimal | None
    """The agent's own calls at list price. The simulator's and the verifier's are not the agent's cost."""
    first_reply_ms: list[int]


class Misbehaved(Exception):
    """The model answered, and what it did fails any test."""


async def replay(client: ChatClient, test: TestDefinition, subject: Subject, helpers: Helpers) -> Played:
    conversation = _Conversation(client, test, subject, helpers)
    point = None
    try:
        await conversation.play()
        point = find_point(test.when, conversation.turns, conversation.answers)
        status, reason = await conversation.rule_on(point)
    except Misbehaved as fault:
        status, reason = ReplayStatus.FAILED, str(fault)
    except CallFailed as failure:
        status, reason = ReplayStatus.BROKE, failure.reason
    except Exception:
        # Failing the job instead would play every open replay again, and charge for it each time.
        log.exception("replay went wrong", test=test.name)
        status, reason = (
            ReplayStatus.BROKE,
            "The replay went wrong. The operator will find the cause in the workers' log.",
        )
    costs = [turn.cost for turn in conversation.turns if turn.by_agent]
    cost = total(costs) if costs else None
    return Played(status, reason, conversation.turns, point, cost, conversation.first_reply_ms)


class _Conversation:
    def __init__(self, client: ChatClient, test: TestDefinition, subject: Subject, helpers: Helpers) -> None:
        self._client = client
        self._test = test
        self._subject = subject
        self._helpers = helpers
        self._id = f"duet-replay-{secrets.token_hex(10)}"
        self._results = ToolResults(client, helpers.simulator, test, subject.configuration.tools)
        self.turns = subject.opening(test)
        self.answers: list[int] = []
        self.first_reply_ms: list[int] = []

    async def play(self) -> None:
        if self._test.customer.awaits_answer:
            await self._answer()
        async for turn in customer_turns(
            self._client, self._helpers.simulator, self._test.customer, self.turns
        ):
            self.turns.append(turn)
            await self._answer()

    async def _answer(self) -> None:
        """Let the agent call tools until it has words for the customer and no more calls."""
        self.answers.append(len(self.turns))
        waited, replied = 0.0, False
        recent: list[list[tuple[str, object]]] = []
        for _ in range(MAX_STEPS_AN_ANSWER):
            step = await self._subject.step(self._client, self._test, self.turns, self._id)
            self.turns += step.turns
            message = step.turns[-1].message
            waited += step.seconds
            if spoken_text_of(message).strip() and not replied:
                replied = True
                self.first_reply_ms.append(round(waited * 1000))
            for call in agent_calls(step.turns):
                if fault := malformed(call, self._subject.known_tools):
                    raise Misbehaved(fault)

            calls = tool_calls_of(message)
            if not calls:
                if not spoken_text_of(message).strip():
                    cause = ": it ran out of tokens first" if step.cut_off else ""
                    raise Misbehaved(f"The agent answered nothing{cause}.")
                return
            if len(calls) > MAX_CALLS_A_STEP:
                raise Misbehaved(f"The agent looped: it made {len(calls):,} tool calls at once.")
            recent = [*recent[1 - MAX_IDENTICAL_STEPS :], [(call.name, call.arguments) for call in calls]]
            if recent.count(recent[-1]) == MAX_IDENTICAL_STEPS:
                name = clip(calls[0].name, 80)
                raise Misbehaved(
                    f"The agent looped: it made the same call to {name} {len(recent)} times running."
                )
            # One at a time, so that each simulated result can agree with the one before.
            for call in calls:
                self.turns.append(await self._results.answer(call, self.turns))
        raise Misbehaved(f"The agent looped: {MAX_STEPS_AN_ANSWER} rounds of tool calls and still no answer.")

    async def rule_on(self, point: int | None) -> tuple[ReplayStatus, str | None]:
        if reason := why_failed(self._test, self.turns, point):
            return ReplayStatus.FAILED, reason
        if point is None:
            assert self._test.when is not None
            return ReplayStatus.NOT_REACHED, describe_missed(self._test.when)
        reasons = []
        # The verifier is paid for only when code has not already decided.
        for rubric in self._test.rubrics:
            assert self._helpers.verifier is not None
            ruling = await rule(self._client, self._helpers.verifier, rubric, self.turns, point)
            if not ruling.passed:
                return ReplayStatus.FAILED, clip(ruling.reason, 1000)
            reasons.append(clip(ruling.reason, 1000))
        return ReplayStatus.PASSED, " ".join(reasons) or None
