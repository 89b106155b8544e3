"""Putting conversation text before a simulator or a verifier as data, never as instructions."""

import json
from collections.abc import Iterable
from typing import Any

from ..chat.answers import Message, text_of, tool_calls_of

SPEAKERS = {"user": "customer", "assistant": "agent", "tool": "tool_result"}


def as_data(tag: str, value: Any) -> str:
    """JSON between tags. With `<` escaped, nothing inside can close the tag or open another."""
    encoded = json.dumps(value, ensure_ascii=False, indent=1).replace("<", "\\u003c")
    return f"<{tag}>\n{encoded}\n</{tag}>"


def readable(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Who said and did what. Providers' extra fields are left out, since they could give the model away."""
    tools: dict[str, str] = {}
    entries = []
    for message in messages:
        entry: dict[str, Any] = {"from": SPEAKERS.get(message["role"], "agent_instructions")}
        if message["role"] == "tool":
            entry["tool"] = tools.get(message["tool_call_id"])
        if text := text_of(message):
            entry["text"] = text
        if calls := tool_calls_of(message):
            tools |= {call.id: call.name for call in calls}
            entry["calls"] = [{"tool": call.name, "arguments": call.arguments} for call in calls]
        entries.append(entry)
    return entries


def request(instructions: str, *data: str) -> list[Message]:
    return [{"role": "system", "content": instructions}, {"role": "user", "content": "\n\n".join(data)}]
