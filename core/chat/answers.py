"""Reading a Chat Completions answer."""

import json
import secrets
from dataclasses import dataclass
from typing import Any

from ..kit.reading import Unreadable, decode_json
from .usage import Usage, read_usage

Message = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    raw_arguments: str

    @property
    def arguments(self) -> dict[str, Any] | None:
        """None when the model wrote something other than a JSON object."""
        try:
            arguments = decode_json(self.raw_arguments.strip() or "{}")
        except Unreadable:
            return None
        return arguments if isinstance(arguments, dict) else None


@dataclass(frozen=True)
class Answer:
    message: Message
    """Fit to be sent back as history. Unknown fields stay, since some providers insist on seeing them again."""
    usage: Usage | None
    cut_off: bool = False


def text_of(message: Message) -> str:
    content = message.get("content") or message.get("refusal")
    if isinstance(content, list):
        parts = (
            part.get("text") for part in content if isinstance(part, dict) and part.get("type") == "text"
        )
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def spoken_text_of(message: Message) -> str:
    """Without the reasoning that some servers leave at its start, whose opening tag may be in the prompt."""
    text = text_of(message)
    before, closed, after = text.partition("</think>")
    return after if closed else "" if before.lstrip().startswith("<think>") else text


def tool_calls_of(message: Message) -> list[ToolCall]:
    return [
        ToolCall(call["id"], call["function"]["name"], call["function"]["arguments"])
        for call in message.get("tool_calls", ())
    ]


def read_answer(body: Any) -> Answer:
    match body:
        case {"choices": [{"message": dict(received)} as choice, *_]}:
            pass
        case _:
            raise Unreadable("it has no choices[0].message")
    if choice.get("finish_reason") == "error" or choice.get("error") or body.get("error"):
        raise Unreadable("it ended in an error")
    if not isinstance(received.get("content"), str | list | None):
        raise Unreadable("its content is neither text nor a list of parts")
    message = {key: value for key, value in received.items() if value is not None} | {"role": "assistant"}
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = read_tool_calls(calls)
    message.setdefault("content", None)
    # A model that says nothing has failed its test, so it must be clear that a model got to finish.
    if not (calls or text_of(message).strip() or choice.get("finish_reason")):
        raise Unreadable("it is empty, and has no finish_reason")
    return Answer(message, read_usage(body.get("usage")), cut_off=choice.get("finish_reason") == "length")


def read_tool_calls(calls: object) -> list[dict[str, Any]]:
    """Give each call a distinct id and arguments as text, which not every compatible server does."""
    if not isinstance(calls, list):
        raise Unreadable("its tool_calls are not a list")
    by_id: dict[str, dict[str, Any]] = {}
    for call in calls:
        match call:
            case {"function": {"name": str()} as function}:
                pass
            case _:
                raise Unreadable("a tool call has no function name")
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
        call_id = call.get("id")
        if not call_id or not isinstance(call_id, str) or call_id in by_id:
            call_id = f"call_{secrets.token_hex(6)}"
        by_id[call_id] = {
            **call,
            "id": call_id,
            "type": "function",
            "function": {**function, "arguments": arguments},
        }
    return list(by_id.values())
