"""A replay's conversation: Chat Completions messages, each with where it came from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from enum import StrEnum

import msgspec

from ..chat.answers import Message, ToolCall, spoken_text_of, tool_calls_of
from ..chat.usage import Usage
from ..kit.database import Json


class Source(StrEnum):
    PROMPT = "prompt"
    PREFIX = "prefix"
    SCRIPT = "script"
    SIMULATOR = "simulator"
    AGENT = "agent"
    FIXED = "fixed"
    RECORDED = "recorded"
    UNAVAILABLE = "unavailable"


class Turn(msgspec.Struct, frozen=True, omit_defaults=True):
    source: Source
    message: Message
    usage: Usage | None = None
    cost: Decimal | None = None

    @property
    def by_agent(self) -> bool:
        """Said in this replay. What a recorded prefix has the agent say was another model's doing."""
        return self.source is Source.AGENT and self.message["role"] == "assistant"


def messages(turns: Iterable[Turn]) -> list[Message]:
    return [turn.message for turn in turns]


def agent_texts(turns: Iterable[Turn], read: Callable[[Message], str] = spoken_text_of) -> Iterator[str]:
    return (text for turn in turns if turn.by_agent and (text := read(turn.message)).strip())


def agent_calls(turns: Iterable[Turn]) -> Iterator[ToolCall]:
    return (call for turn in turns if turn.by_agent for call in tool_calls_of(turn.message))


def to_stored(turns: Sequence[Turn]) -> list[Json]:
    stored: list[Json] = msgspec.to_builtins(turns)
    return stored


def from_stored(stored: list[Json]) -> list[Turn]:
    return msgspec.convert(stored, list[Turn])
