"""Messages, tools and parameters in providers' and frameworks' shapes, read into ours.

It knows Chat Completions, Responses, Anthropic, Gemini, Bedrock, LangChain, Vercel's SDK and OpenTelemetry's
`parts`. Reasoning is left out, and media becomes a word in brackets.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..kit.reading import Unreadable
from .decoding import dig, maybe_json
from .values import ToolCall, Turn

ROLES: dict[str, Any] = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human", "customer"], "user"),
    **dict.fromkeys(["assistant", "ai", "model", "bot", "agent"], "assistant"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
CALL_TYPES = {"tool_call", "tool-call", "tool_use", "function_call"}
RESULT_TYPES = {"tool_call_response", "tool-result", "tool_result", "function_call_output"}
HOSTED_TYPES = {
    "reasoning",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "mcp_call",
    "mcp_list_tools",
}
MEDIA = ("image", "audio", "video", "file", "document", "blob", "uri", "inline")
PARAMETERS = {
    "temperature", "top_p", "max_tokens", "max_completion_tokens", "frequency_penalty", "presence_penalty",
    "seed", "stop", "reasoning_effort", "response_format", "tool_choice", "parallel_tool_calls",
}  # fmt: skip


def read_turns(messages: Any) -> list[Turn]:
    """One message or a list of them, perhaps as a JSON string. Bare text is the customer's."""
    messages = maybe_json(messages)
    if messages is None or messages == "":
        return []
    if isinstance(messages, str):
        return [Turn("user", messages)]
    # LangChain logs a batch of conversations, and a model run has one.
    if isinstance(dig(messages, 0, 0), dict):
        messages = messages[0]
    turns: list[Turn] = []
    for number, message in enumerate(messages if isinstance(messages, list) else [messages], 1):
        # Most messages are only a role and some text, so it pays not to ask what else they might be.
        if (
            type(message) is dict
            and len(message) == 2
            and (text := message.get("content"))
            and type(text) is str
        ):
            role = message.get("role")
            if role in ("user", "assistant", "system"):
                turns.append(Turn(role, text))
                continue
        try:
            read = read_message(message)
        except Unreadable as error:
            raise Unreadable(f"message {number} {error}") from None
        # Responses has an item for each call, where the others have one message.
        if dig(message, "type") == "function_call" and turns and turns[-1].role == "assistant":
            turns[-1].tool_calls += [call for turn in read for call in turn.tool_calls]
        else:
            turns += read
    return turns


def read_output(output: Any) -> list[Turn]:
    """What a model answered, from a whole response or the part of one that was logged. Only its first choice."""
    parsed = maybe_json(output)
    for path in (
        ("choices", 0, "message"),
        ("choices", 0, "text"),
        (0, "message"),
        ("generations", 0, 0, "message"),
        ("generations", 0, 0, "text"),
        ("generations", 0, "message"),
        ("generations", 0, "text"),
        ("candidates", 0, "content"),
        ("output", "message"),
        ("output",),
        ("message",),
    ):
        if (found := dig(parsed, *path)) is not None:
            output = parsed = found
            break
    if is_messages(parsed):
        return read_turns(parsed)
    return [Turn("assistant", as_text(output))] if output else []


def is_messages(value: Any) -> bool:
    """Whether it is a message or a list of them, as opposed to an application's own data."""
    first = dig(value, 0, 0) or dig(value, 0) or value
    if not isinstance(first, dict):
        return False
    kind = str(first.get("type"))
    return _role(first) is not None or kind in CALL_TYPES or kind in RESULT_TYPES or kind in HOSTED_TYPES


def read_message(message: Any) -> list[Turn]:
    """Usually one turn, but some providers put tool results inside the customer's message."""
    if isinstance(message, list) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    if not isinstance(message, dict):
        raise Unreadable("is not an object")
    role = _role(message)
    if role is None:
        if "role" in message:
            raise Unreadable(f"has the unknown role {str(message['role'])[:40]!r}")
        if "type" not in message and "parts" not in message:
            raise Unreadable("has no role")
        # An item of Responses is a part without a message around it.
        role = "user" if "parts" in message else "assistant"
        message = message if "parts" in message else {"content": [message]}
    for wrapper in ("kwargs", "data"):
        if isinstance(message.get(wrapper), dict):
            message = message[wrapper]

    content = message.get("content")
    content = message.get("parts") or message.get("refusal") if content is None else content
    turn, results = Turn(role), []
    if isinstance(content, list) and all(isinstance(part, dict | str) for part in content):
        results = _read_parts(content, turn)
    else:
        turn.text = as_text(content)
    if role == "assistant":
        listed = message.get("tool_calls") or dig(message, "additional_kwargs", "tool_calls")
        if calls := maybe_json(listed or message.get("function_call")):
            turn.tool_calls = [
                read_tool_call(call) for call in (calls if isinstance(calls, list) else [calls])
            ]
    elif role == "tool" and not results:
        turn.tool_call_id = _text(message.get("tool_call_id")) or None
        # A list may be the tool's own data, and not parts at all.
        turn.text = turn.text or as_text(content or "")
        return [turn]
    empty = not (turn.text or turn.tool_calls)
    return results if empty and (results or role == "assistant") else [*results, turn]


def _role(message: dict[str, Any]) -> Any:
    named = message.get("role") or message.get("type")
    if named == "constructor":
        named = dig(message, "kwargs", "role") or dig(message, "id", -1)
    if not isinstance(named, str):
        return None
    return ROLES.get(named) or ROLES.get(named.strip().lower().removesuffix("chunk").removesuffix("message"))


def _read_parts(parts: list[Any], turn: Turn) -> list[Turn]:
    """Put text and calls into the turn, and return the tool results."""
    texts, results = [], []
    for part in parts:
        if isinstance(part, str):
            texts.append(part)
            continue
        kind = str(part.get("type") or next(iter(part), ""))
        # Most parts are plain text, so it pays not to ask what else they might be.
        if (
            part.get("type") == "text"
            and (text := part.get("text") or part.get("content"))
            and type(text) is str
        ):
            texts.append(text)
            continue
        call = (
            part
            if kind in CALL_TYPES and "type" in part
            else _first(part, "functionCall", "function_call", "toolUse")
        )
        result = (
            part
            if kind in RESULT_TYPES
            else _first(part, "functionResponse", "function_response", "toolResult")
        )
        text = _first(part, "text", "refusal") or (part.get("content") if kind == "text" else None)
        if isinstance(call, dict):
            turn.tool_calls.append(read_tool_call(call))
        elif isinstance(result, dict):
            answered = _first(
                result, "call_id", "tool_use_id", "toolCallId", "toolUseId", "tool_call_id", "id"
            )
            content = _first(result, "response", "result", "output", "content")
            results.append(Turn("tool", result_text(content), tool_call_id=_text(answered) or None))
        elif isinstance(text, str) and kind not in {"reasoning", "thinking"} and not part.get("thought"):
            texts.append(text)
        elif medium := next((medium for medium in MEDIA if medium in kind), None):
            texts.append(f"[{medium if medium in MEDIA[:5] else 'file'}]")
    turn.text = "\n".join(texts)
    return results


def read_tool_call(call: Any) -> ToolCall:
    function = call.get("function") or call.get("function_call") or call if isinstance(call, dict) else None
    name = _first(function, "name", "toolName") if isinstance(function, dict) else None
    if not (isinstance(function, dict) and isinstance(name, str) and name):
        raise Unreadable("has a tool call without a name")
    arguments = _first(function, "arguments", "args", "input")
    identifier = _first(call, "call_id", "toolCallId", "toolUseId", "id")
    return ToolCall(_text(identifier), name, as_text(arguments) or "{}")


def result_text(result: Any) -> str:
    """A tool's result without the wrapping that a provider or a framework gave it."""
    match result:
        case {"type": "text" | "json" | "error-text" | "error-json" | "content", "value": value}:
            return result_text(value)
        case [{"text": str()} | {"json": _}, *_] if all(isinstance(block, dict) for block in result):
            return "\n".join(as_text(block.get("text", block.get("json", block))) for block in result)
    return as_text(result)


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


def read_tools(tools: Any) -> list[dict[str, Any]] | None:
    """Function definitions, each with `name` and perhaps `description`, `parameters` and `strict`."""
    tools = maybe_json(tools)
    return list(_definitions(tools)) if isinstance(tools, list) else None


def _definitions(tools: list[Any]) -> Iterator[dict[str, Any]]:
    for tool in map(maybe_json, tools):
        if not isinstance(tool, dict):
            continue
        if isinstance(declared := _first(tool, "functionDeclarations", "function_declarations"), list):
            yield from _definitions(declared)
            continue
        tool = _first(tool, "function", "toolSpec") or tool
        if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
            continue
        schema = maybe_json(
            _first(tool, "parameters", "input_schema", "inputSchema", "parameters_json_schema")
        )
        kept = {
            "name": tool["name"],
            "description": _text(tool.get("description")),
            "parameters": schema.get("json", schema) if isinstance(schema, dict) else None,
            "strict": tool.get("strict") is True,
        }
        yield {key: value for key, value in kept.items() if value}


def read_parameters(request: Any) -> dict[str, Any] | None:
    """Those of a request's settings that Chat Completions takes. Others could hold keys, or could not be replayed."""
    request = maybe_json(request)
    if not isinstance(request, dict):
        return None
    return {
        name: request[name] for name in sorted(PARAMETERS) if request.get(name) not in (None, "", [])
    } or None


def split_prompt(turns: list[Turn]) -> tuple[str | None, list[Turn]]:
    """The system messages at the start are the prompt, and the rest is the conversation."""
    start = next((index for index, turn in enumerate(turns) if turn.role != "system"), len(turns))
    return "\n\n".join(turn.text for turn in turns[:start]) or None, turns[start:]


def _first(mapping: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else ""
