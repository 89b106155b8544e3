"""What each agent's script is made of: its customers, its tools' results, and its model's answers."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from .faults import Fault

Message = dict[str, Any]

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
GREETINGS = ("", "", "Hi. ", "Hello! ", "Good morning. ", "Quick question. ", "Hi there. ")
THANKS = ("Thanks!", "Great, thank you.", "OK, thanks for the help.", "Thanks, that is all.")


@dataclass(frozen=True)
class Cue:
    """A request, as a stand-in model reads it."""

    messages: list[Message]
    fault_rates: Mapping[Fault, float]

    @property
    def said(self) -> list[str]:
        return [message["content"] for message in self.messages if message["role"] == "user"]

    def mentioned(self, pattern: str) -> str | None:
        """The customer's latest words that match."""
        found = re.findall(pattern, "\n".join(self.said))
        return found[-1] if found else None

    def result(self, tool: str) -> Any:
        """What the tool last returned, or None if it has not been called."""
        calls = (call for message in self.messages for call in message.get("tool_calls") or ())
        ids = {call["id"] for call in calls if call["function"]["name"] == tool}
        results = [message["content"] for message in self.messages if message.get("tool_call_id") in ids]
        return json.loads(results[-1]) if results else None

    def commits(self, fault: Fault) -> bool:
        """Drawn from the opening words alone. So a fault recurs in a replay, and a better model's are a worse one's."""
        is_ruled_out = any(fault.rule in m["content"] for m in self.messages if m["role"] == "system")
        return not is_ruled_out and Random(self.said[0]).random() < self.fault_rates.get(fault, 0)

    def say(self, text: str) -> Message:
        return {"role": "assistant", "content": text}

    def call(self, tool: str, **arguments: object) -> Message:
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{len(self.messages)}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}


@dataclass(frozen=True)
class Script:
    agent: str
    id_prefix: str
    intents: Mapping[str, str]
    """Each with the pattern that gives it away."""
    customer: Callable[[Random], list[str]]
    tools: Mapping[str, Callable[[Random], dict[str, Any]]]
    answer: Callable[[Cue], Message]
    booking_tool: str

    def run_tool(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        return self.tools[name](Random(json.dumps(arguments, sort_keys=True)))


def intent_of(intents: Mapping[str, str], said: list[str]) -> str | None:
    """That of the first of these messages to have one."""
    found = (
        intent
        for text in said
        for intent, pattern in intents.items()
        if re.search(pattern, text, re.IGNORECASE)
    )
    return next(found, None)


def made_up_email(dice: Random) -> str:
    return f"rider{dice.randrange(100, 9999)}@example.com"
