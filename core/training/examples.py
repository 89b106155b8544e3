"""Turning a conversation into a training example, or finding why it cannot be one. There is no I/O here."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from ..agents.templates import render
from ..chat.answers import Message
from ..conversations.dialects import MEDIA
from ..conversations.state import MOST_TRUSTED_SOURCE, Facts, StoredSnapshot
from ..conversations.values import Turn
from ..findings.recordings import messages_of, own_step
from .tables import Omission

BYTES_A_TOKEN = 4
# What an importer leaves in the place of content that is not text.
MEDIUM = re.compile(rf"^\[({'|'.join(MEDIA)})\]$", re.MULTILINE)


@dataclass
class LeftOut(Exception):
    omission: Omission
    detail: str | None = None


@dataclass(frozen=True)
class Setup:
    prompt: str | None
    tools: list[dict[str, Any]] | None


@dataclass(frozen=True)
class Example:
    messages: list[Message]
    setup: Setup


def models_of(facts: Facts, turns: list[Turn], step: str) -> set[str]:
    """Those that answered for the step, or else those that it was configured with."""
    step = own_step(turns, step)
    answered = {facts.model_of(call) for call in facts.calls if call.step == step}
    configured = {snapshot.model for snapshot in facts.snapshots if snapshot.step == step}
    return set(filter(None, answered)) or set(filter(None, configured))


class Reader:
    """Reads the conversations of one batch, whose prompts and tools are among `parts`."""

    def __init__(self, step: str, parts: Mapping[str, str], live: Setup) -> None:
        self._step, self._parts, self._live = step, parts, live
        self._tools: dict[str, list[dict[str, Any]]] = {}

    def example_of(self, facts: Facts, turns: list[Turn]) -> Example:
        messages, places = messages_of(turns, self._step)
        if turns and not places:
            raise LeftOut(
                Omission.NO_ANSWER,
                f"It has no turn of the step {self._step!r}. Follow another with `duetmachines agents set --step`.",
            )
        answers = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
        if not (answers and any(message["role"] == "user" for message in messages[: answers[-1]])):
            raise LeftOut(Omission.NO_ANSWER, "The agent answered no message of a customer's.")

        last = turns[places[answers[-1]]].snapshot
        setup = self._setup(facts, last)
        _require_whole(messages, places, {tool.get("name") for tool in setup.tools or ()})
        # What follows the last answer teaches nothing.
        del messages[answers[-1] + 1 :]
        if any(MEDIUM.search(text) for message in messages if "[" in (text := message["content"] or "")):
            raise LeftOut(Omission.NOT_TEXT)
        for message, place in zip(messages, places, strict=False):
            index = turns[place].snapshot
            # It rested on a prompt that the example does not show, so learning it would teach making things up.
            if message["role"] == "assistant" and index != last and self._setup(facts, index) != setup:
                message["weight"] = 0
        return Example(messages, setup)

    def _setup(self, facts: Facts, index: int | None) -> Setup:
        index = index or 0
        snapshot = facts.snapshots[index] if index < len(facts.snapshots) else StoredSnapshot()
        prompt, tools = self._parts.get(snapshot.prompt or ""), None
        if snapshot.tools and snapshot.tools in self._parts:
            if snapshot.tools not in self._tools:
                self._tools[snapshot.tools] = msgspec.json.decode(self._parts[snapshot.tools])
            tools = self._tools[snapshot.tools]
        prompt = prompt and render(prompt, snapshot.values)
        # Other sources may not log them. What the gateway did not see was not sent.
        if (facts.turns_from or "").partition(":")[0] == MOST_TRUSTED_SOURCE:
            return Setup(prompt, tools)
        return Setup(prompt or self._live.prompt, self._live.tools if tools is None else tools)


def _is_empty(message: Message) -> bool:
    return not (message.get("tool_calls") or (message["content"] or "").strip())


def _require_whole(messages: list[Message], places: list[int], defined: Collection[object]) -> None:
    """Each call has its result before anything else is said. At the very end, it may have none."""
    waiting: list[str] = []
    for message, place in zip(messages, places, strict=False):
        turn = place + 1
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                raise _broken(f"Turn {turn} is a result that answers no call.")
            waiting.remove(message["tool_call_id"])
        elif waiting:
            raise _broken(f"Turn {turn} comes while a call still has no result.")
        elif message["role"] == "assistant" and _is_empty(message):
            raise LeftOut(Omission.NO_ANSWER, f"Turn {turn} is an empty answer.")
        for call in message.get("tool_calls", ()):
            if not _is_object(call["function"]["arguments"]):
                raise _broken(f"The arguments of a call in turn {turn} are not a JSON object.")
            # Where no tools are known at all, as in many logs, the calls are all that there is to learn from.
            if defined and call["function"]["name"] not in defined:
                raise _broken(f"Turn {turn} calls a tool that was not among those offered.")
            waiting.append(call["id"])


def _broken(detail: str) -> LeftOut:
    return LeftOut(Omission.BROKEN_TOOL_CALLS, detail)


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(arguments), dict)
    except (msgspec.DecodeError, RecursionError):
        return False
