"""What an answer said and used, gathered from its whole body or from its events one by one."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from ..kit.reading import Unreadable, decode_json
from .answers import Message, text_of
from .usage import Usage, read_usage

TOKEN_FIELDS = (
    "content",
    "tool_calls",
    "reasoning_content",
    "reasoning",
    "refusal",
    "function_call",
    "audio",
)
MOST_CALLS = 1_000


@dataclass
class _Call:
    index: object
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    looks_left: int = 20
    """Each look reads all of its arguments, so a stream of odd fragments must not bring one each."""

    def is_whole_before(self, fragment: str) -> bool:
        """Where neither an index nor an id tells calls apart, a second JSON object is a second call."""
        if not (self.arguments and fragment.startswith("{") and self.arguments[-1].rstrip().endswith("}")):
            return False
        self.looks_left -= 1
        try:
            decode_json("".join(self.arguments) if self.looks_left >= 0 else "")
        except Unreadable:
            return False
        return True


class Gathered:
    """Only the first choice is kept. Whatever has an unexpected shape is passed over."""

    __slots__ = ("_calls", "_texts", "error", "finished", "has_token", "model", "size", "usage")

    def __init__(self) -> None:
        self.model: str | None = None
        self.usage: Usage | None = None
        self.error: str | None = None
        self.has_token = False
        self.finished = False
        self.size = 0
        self._texts: list[str] = []
        self._calls: list[_Call] = []

    def add(self, chunk: dict[str, Any]) -> None:
        """An event, or a whole answer, which is read as a single event."""
        get = chunk.get
        if (model := get("model")) and type(model) is str:
            self.model = model
        if get("usage") or get("x_groq"):
            # Running totals and repeats are common, so the latest is kept and nothing is added.
            self.usage = _usage_of(chunk) or self.usage
        if error := get("error") or (get("object") == "error" and chunk):
            self.error = _message_of(error)
        choices = get("choices")
        for choice in choices if type(choices) is list else ():
            if type(choice) is dict:
                self._add_choice(choice)

    def _add_choice(self, choice: dict[str, Any]) -> None:
        if reason := choice.get("finish_reason"):
            self.finished = True
        if reason == "error" or choice.get("error"):
            self.error = self.error or _message_of(choice.get("error") or "its finish_reason is error")
        delta = choice.get("delta") or choice.get("message")
        if type(delta) is not dict:
            return
        self.has_token = self.has_token or any(map(delta.get, TOKEN_FIELDS))
        if choice.get("index"):
            return
        if text := text_of(delta):
            self._texts.append(text)
            self.size += len(text)
        calls = delta.get("tool_calls") or (
            delta.get("function_call") and [{"function": delta["function_call"]}]
        )
        for number, call in enumerate(calls) if type(calls) is list else ():
            if type(call) is dict and len(self._calls) < MOST_CALLS:
                index = call.get("index") if "delta" in choice else number
                if type(call.get("function")) is dict and call["function"]:
                    self._add_call(call, index)
                elif call.get("id"):
                    self._announce_call(str(call["id"]), index)

    def _announce_call(self, call_id: str, index: object) -> None:
        """An id may come by itself, before the function that it names or after."""
        alike = [call for call in self._calls if index is None or call.index == index]
        if alike and not alike[-1].id:
            alike[-1].id = call_id
        elif all(call.id != call_id for call in alike):
            self._calls.append(_Call(index, call_id))

    def _add_call(self, delta: dict[str, Any], index: object) -> None:
        call_id, name = str(delta.get("id") or ""), str(delta["function"].get("name") or "")
        fragment = delta["function"].get("arguments") or ""
        fragment = fragment if type(fragment) is str else msgspec.json.encode(fragment).decode()
        alike = [call for call in reversed(self._calls) if index is None or call.index == index]
        call = next((each for each in alike if call_id and each.id == call_id), alike[0] if alike else None)
        if (
            call
            and call_id
            and (call.id, call.arguments) == (call_id, [fragment])
            and call.is_whole_before(fragment)
        ):
            return
        if call is None or (name and call.name and (name != call.name or call_id not in ("", call.id))):
            self._calls.append(call := _Call(index))
        elif call.is_whole_before(fragment):
            self._calls.append(call := _Call(index, name=call.name))
        call.id, call.name = call.id or call_id, call.name or name
        if fragment:
            call.arguments.append(fragment)
            self.size += len(fragment)

    def forget_text(self) -> None:
        self._texts.clear()
        self._calls.clear()

    def message(self) -> Message:
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": "".join(call.arguments)}}
            for call in self._calls
            if call.name
        ]
        return {"role": "assistant", "content": "".join(self._texts), "tool_calls": calls}


def _usage_of(chunk: dict[str, Any]) -> Usage | None:
    match chunk:
        case {"usage": dict(reported), "timings": {"cache_n": cached}}:  # llama.cpp
            return read_usage({"cached_tokens": cached, **reported})
        case {"usage": dict(reported)} | {"x_groq": {"usage": reported}}:
            return read_usage(reported)
    return None


def _message_of(error: object) -> str:
    match error:
        case {"message": str(message)} | str(message) if message:
            return message
    return msgspec.json.encode(error).decode()
