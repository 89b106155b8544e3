"""Turning a conversation into a training example, or finding why it cannot be one. There is no I/O here."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ..agents.templates import render
from ..chat.answers import Message
from ..conversations.state import MOST_TRUSTED_SOURCE, Facts, StoredSnapshot
from ..conversations.values import Turn
from ..findings.recordings import messages_of, own_step
from .tables import Omission

BYTES_A_TOKEN = 4
# Many customers open with the same few words, so a shorter test keeps out only conversations that say no more.
WORDS_TO_TELL_APART = 5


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

    @property
    def digest(self) -> str:
        """The same for two that differ only in case, spacing, calls' ids or the prompt, which may hold the date."""
        said = (
            "\x00".join(
                [message["role"], message["content"] or "", *map(_call, message.get("tool_calls", ()))]
            )
            for message in self.messages
        )
        return digest_of(_folded("\x01".join(said)).encode())


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _call(call: Message) -> str:
    return f"{call['function']['name']}{call['function']['arguments']}"


def _folded(text: str) -> str:
    return "".join(text.casefold().split())


def asked_in(messages: Iterable[Message]) -> list[str]:
    return [str(message["content"]) for message in messages if message["role"] == "user"]


class Questions:
    """What the customers of an agent's tests ask. A model that was taught the answers would pass for that alone."""

    def __init__(self, asked: Iterable[Sequence[str]]) -> None:
        self._whole: set[tuple[str, ...]] = set()
        self._openings: dict[str, set[tuple[str, ...]]] = {}
        for each in filter(None, asked):
            self._whole.add(folded := tuple(map(_folded, each)))
            if len(" ".join(each).split()) >= WORDS_TO_TELL_APART:
                self._openings.setdefault(folded[0], set()).add(folded)

    def are_in(self, example: Example) -> bool:
        asked = tuple(map(_folded, asked_in(example.messages))) if self._whole else ()
        openings = self._openings.get(asked[0], ()) if asked else ()
        return asked in self._whole or any(asked[: len(opening)] == opening for opening in openings)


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
        # What follows the last answer teaches nothing.
        while messages and (messages[-1]["role"] != "assistant" or _is_empty(messages[-1])):
            messages.pop()
        if not any(message["role"] == "user" for message in messages):
            raise LeftOut(Omission.NO_ANSWER, "The agent answered no message of a customer's.")

        last = turns[places[len(messages) - 1]].snapshot
        setup = self._setup(facts, last)
        _require_whole(messages, places, {tool.get("name") for tool in setup.tools or ()})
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
    """Each call has its result before anything else is said. The last message's need none."""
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
