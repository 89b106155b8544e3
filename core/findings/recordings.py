"""What the agent's own step was sent in a production conversation, as a test can replay it."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from ..agents.agents import definition_of, live_configuration
from ..agents.definitions import ConfigurationDefinition
from ..agents.tables import Agent, Configuration
from ..agents.templates import match_values
from ..chat.answers import Message
from ..conversations.spend import spend_of
from ..conversations.state import REDACTED_PREFIX
from ..conversations.tables import Conversation
from ..conversations.values import MAIN_STEP, Turn
from ..graders.evidence import Production, message_of
from ..kit.database import Session
from .drafts import Recording, Unusable


@dataclass(frozen=True)
class Live:
    """What drafts are made for."""

    agent: Agent
    configuration: Configuration
    definition: ConfigurationDefinition
    step: str


async def live_of(session: Session, agent: Agent, now: datetime) -> Live:
    configuration = await live_configuration(session, agent)
    return Live(agent, configuration, definition_of(configuration), await step_of(session, agent, now))


async def step_of(session: Session, agent: Agent, now: datetime) -> str:
    """The one that it names, or else the costliest in its latest traffic."""
    if agent.step is not None:
        return agent.step
    latest = select(func.max(Conversation.started_at)).where(Conversation.agent_uid == agent.uid)
    return (await spend_of(session, agent, min(now, await session.scalar(latest) or now))).step


def own_step(turns: list[Turn], step: str) -> str:
    """The gateway and plain logs name no step."""
    return MAIN_STEP if all(turn.step == MAIN_STEP for turn in turns) else step


def messages_of(turns: list[Turn], step: str) -> tuple[list[Message], list[int]]:
    """What the step was sent and what it answered, and the place of each message among the turns."""
    places = _places(turns, own_step(turns, step))
    return _paired([message_of(turns[place]) for place in places]), places


def recording_of(conversation: Production, live: Live) -> tuple[Recording, list[int]]:
    """Also the place of each of its messages among the conversation's turns."""
    turns = conversation.turns
    messages, places = messages_of(turns, live.step)
    if not places:
        raise Unusable(f"has no turn of the step {live.step!r}")
    answered = next((turns[place] for place in reversed(places) if turns[place].role == "assistant"), None)
    return Recording(messages, _values(conversation, live, answered)), places


def _places(turns: list[Turn], step: str) -> list[int]:
    """A turn is stored under the first step that saw it, so a question may be another step's.

    So may a result: graphs run tools in a step of their own. It belongs with the call that it answers.
    """
    if all(turn.step == step for turn in turns):
        return list(range(len(turns)))
    places: list[int] = []
    question, waiting = None, list[str]()
    called_elsewhere = {call.id for turn in turns if turn.step != step for call in turn.tool_calls}
    for place, turn in enumerate(turns):
        answers_it = (
            turn.role == "tool"
            and waiting
            and (turn.tool_call_id in waiting or turn.tool_call_id not in called_elsewhere)
        )
        if answers_it:
            waiting.remove(turn.tool_call_id if turn.tool_call_id in waiting else waiting[0])
        elif turn.step == step:
            waiting = [call.id for call in turn.tool_calls]
        else:
            question = place if turn.role == "user" else question
            continue
        is_unprompted = turn.role == "assistant" and not (
            places and turns[places[-1]].role in ("user", "tool")
        )
        if is_unprompted and question is not None:
            places.append(question)
        places.append(place)
        question = None
    return places


def _paired(messages: list[Message]) -> list[Message]:
    """Some sources log no ids, or not the same on a call and its result. Those go by their order."""
    waiting: list[str] = []
    for at, message in enumerate(messages):
        if calls := message.get("tool_calls"):
            waiting = []
            for number, call in enumerate(calls):
                call["id"] = f"call_{at}_{number}" if not call["id"] or call["id"] in waiting else call["id"]
                waiting.append(call["id"])
        elif message["role"] == "tool" and waiting:
            if message["tool_call_id"] not in waiting:
                message["tool_call_id"] = waiting[0]
            waiting.remove(message["tool_call_id"])
    return messages


def _values(conversation: Production, live: Live, answered: Turn | None) -> dict[str, str]:
    """The date, name or retrieved text that its prompt had. A prompt that has since been edited gives none."""
    index = (answered and answered.snapshot) or 0
    if not live.definition.prompt or index >= len(conversation.snapshots):
        return {}
    values = (
        match_values(live.definition.prompt, conversation.prompt_of(conversation.snapshots[index]) or "")
        or {}
    )
    # A look-alike is kept only where the turns have it too. Otherwise the default may be the real text, put back.
    return {
        name: value
        for name, value in values.items()
        if not name.startswith(REDACTED_PREFIX)
        or any(
            value in turn.text or any(value in call.arguments for call in turn.tool_calls)
            for turn in conversation.turns
        )
    }
