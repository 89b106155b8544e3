"""What a call was sent and what it answered, from the first dialect that its span has words in.

Words that were cut short or cannot be read are left out, and the call still counts: it was paid for.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .. import (
    Turn,
    Unreadable,
    as_text,
    dig,
    maybe_json,
    read_message,
    read_tools,
    result_text,
)
from .values import Attributes, first, first_text

PARAMETERS = {
    **{
        f"gen_ai.request.{name}": name
        for name in ("temperature", "top_p", "max_tokens", "frequency_penalty", "presence_penalty", "seed")
    },
    "gen_ai.request.stop_sequences": "stop",
    "llm.request.reasoning_effort": "reasoning_effort",
    "gen_ai.request.reasoning_effort": "reasoning_effort",
}
TOOL_CALL_IDS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id")
TOOL_RESULTS = (
    "gen_ai.tool.call.result",
    "ai.toolCall.result",
    "gcp.vertex.agent.tool_response",
    "output.value",
)
PART_TYPES = (
    "text",
    "input_text",
    "output_text",
    "image",
    "image_url",
    "input_image",
    "tool_use",
    "tool_result",
)
MAX_KEY_PARTS = 12


class Words(NamedTuple):
    """As messages of a shape that `read_message` knows."""

    sent: list[Any]
    answers: list[Any]


def exchange_of(attributes: Attributes, request: dict[str, Any]) -> tuple[list[Turn], list[Turn]]:
    for dialect in DIALECTS:
        sent, answers = dialect(attributes)
        if sent or answers:
            choices = attributes.get("gen_ai.request.choice.count") or request.get("n")
            return _with_call_ids(turns_of(sent)), _first_choice(answers, several=choices not in (None, 1))
    return [], []


def instructions_of(attributes: Attributes) -> list[Turn]:
    if not (given := attributes.get("gen_ai.system_instructions")):
        return []
    parts = maybe_json(given)
    if isinstance(parts, str) and parts.startswith('[{"'):
        return []
    return turns_of([{"role": "system", "content": parts if isinstance(parts, list) else given}])


def request_of(attributes: Attributes) -> dict[str, Any]:
    """The request's settings, under the names that Chat Completions has for them."""
    logged = maybe_json(attributes.get("llm.invocation_parameters"))
    if isinstance(logged, dict):
        return logged
    # OpenLLMetry writes "[]" for a setting that was not given.
    return {name: attributes[key] for key, name in PARAMETERS.items() if attributes.get(key, "[]") != "[]"}


def tools_of(attributes: Attributes, request: dict[str, Any]) -> list[dict[str, Any]] | None:
    if "llm.tools.0.tool.json_schema" in attributes:
        return read_tools([dig(tool, "tool", "json_schema") for tool in _indexed(attributes, "llm.tools.")])
    if "llm.request.functions.0.name" in attributes:
        functions = _indexed(attributes, "llm.request.functions.")
        return read_tools([{"input_schema": each.get("arguments")} | each for each in functions])
    return read_tools(
        first(attributes, ("gen_ai.tool.definitions", "ai.prompt.tools"))
        or request.get("tools")
        or dig(maybe_json(attributes.get("gcp.vertex.agent.llm_request")), "config", "tools")
    )


def tool_result_of(attributes: Attributes) -> list[Turn]:
    call_id, result = first_text(attributes, TOOL_CALL_IDS), first(attributes, TOOL_RESULTS)
    if call_id is None or result is None:
        return []
    return [Turn("tool", result_text(result), tool_call_id=call_id)]


def turns_of(messages: Iterable[Any]) -> list[Turn]:
    turns: list[Turn] = []
    for message in messages:
        try:
            read = read_message(message)
        except Unreadable:
            continue
        for turn in read:
            if turn.tool_calls and not turn.text and turns and turns[-1].role == "assistant":
                # The Responses API has an item for each call, and instrumentations make a message of each.
                turns[-1].tool_calls = turns[-1].tool_calls + turn.tool_calls
            elif turn.text or turn.tool_calls or turn.role == "tool":
                turns.append(turn)
    return turns


def content_of(written: Any) -> Any:
    """Parts that had to be written as one string. Other JSON is what somebody really said."""
    parts = maybe_json(written) if isinstance(written, str) and written.startswith("[{") else None
    head = dig(parts, 0)
    if isinstance(head, dict) and (
        head.get("type") in (*PART_TYPES, "thinking") or list(head) in (["text"], ["toolUse"], ["toolResult"])
    ):
        return parts
    return written


def _with_call_ids(turns: list[Turn]) -> list[Turn]:
    """OpenLLMetry logs an earlier Responses call under its item's id. The result after it has the call's own."""
    for after, turn in enumerate(turns, 1):
        if turn.tool_calls and all(call.id.startswith("fc_") for call in turn.tool_calls):
            ids = [result.tool_call_id or "" for result in turns[after : after + len(turn.tool_calls)]]
            if len(ids) == len(turn.tool_calls) and all(each.startswith("call_") for each in ids):
                for call, call_id in zip(turn.tool_calls, ids, strict=True):
                    call.id = call_id
    return turns


def _first_choice(answers: list[Any], *, several: bool) -> list[Turn]:
    """Several answers are either choices, each with its own reason for finishing, or the items of one."""
    turns = turns_of(answers[:1] if several else answers)
    if len(turns) > 1 and all(dig(answer, "finish_reason") for answer in answers):
        return turns[:1]
    return turns


def _current(attributes: Attributes) -> Words:
    get = attributes.get
    return Words(_list(get("gen_ai.input.messages")), _list(get("gen_ai.output.messages")))


def _vercel(attributes: Attributes) -> Words:
    # The outer span repeats the last answer without what led to it.
    if "ai.prompt" in attributes:
        return Words([], [])
    text = first(attributes, ("ai.response.text", "ai.response.object"))
    calls = _list(attributes.get("ai.response.toolCalls"))
    answers = [{"role": "assistant", "content": text, "tool_calls": calls}] if text or calls else []
    return Words(_list(attributes.get("ai.prompt.messages")), answers)


def _openinference(attributes: Attributes) -> Words:
    sent, answers = (
        [_openinference_message(each.get("message")) for each in _indexed(attributes, prefix)]
        for prefix in ("llm.input_messages.", "llm.output_messages.")
    )
    if sent or answers or attributes.get("openinference.span.kind") != "AGENT":
        return Words(sent, answers)
    # An agent's JSON is its own state, but its plain text is what was said.
    asked, answered = (
        [{"role": role, "content": text}] if isinstance(text, str) and text[:1] not in "{[" else []
        for role, text in (
            ("user", attributes.get("input.value")),
            ("assistant", attributes.get("output.value")),
        )
    )
    return Words(asked, answered)


def _openinference_message(message: Any) -> Any:
    if not isinstance(message, dict):
        return None
    parts = [dig(each, "message_content") for each in _in_order(message.get("contents"))]
    calls = [dig(each, "tool_call") for each in _in_order(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    return {
        "role": "tool" if message.get("tool_call_id") else message.get("role"),
        "content": [part for part in parts if isinstance(part, dict)] or message.get("content"),
        "tool_calls": calls,
        "tool_call_id": message.get("tool_call_id"),
    }


def _openllmetry(attributes: Attributes) -> Words:
    sent, answers = _indexed(attributes, "gen_ai.prompt."), _indexed(attributes, "gen_ai.completion.")
    if len(sent) == 1:
        # A text completion's prompt has no role.
        sent = [{"role": "user", "content": sent[0].get("user")} | sent[0]]
    answers = [{"role": "assistant"} | answer for answer in answers]
    return Words(list(map(_openllmetry_message, sent)), list(map(_openllmetry_message, answers)))


def _openllmetry_message(message: dict[str, Any]) -> dict[str, Any]:
    return message | {
        "content": content_of(message.get("content")),
        "tool_calls": _in_order(message.get("tool_calls")),
    }


def _adk(attributes: Attributes) -> Words:
    request = maybe_json(attributes.get("gcp.vertex.agent.llm_request"))
    prompt = dig(request, "config", "system_instruction")
    answer = dig(maybe_json(attributes.get("gcp.vertex.agent.llm_response")), "content")
    sent = [{"role": "system", "content": prompt}] if isinstance(prompt, str) else []
    return Words(sent + _list(dig(request, "contents")), [answer] if answer else [])


def whole_texts(attributes: Attributes) -> Words:
    """The oldest form, which is either messages as JSON or the bare text."""
    sides = []
    for role, key in (("user", "gen_ai.prompt"), ("assistant", "gen_ai.completion")):
        value = maybe_json(attributes.get(key))
        value = dig(value, "messages") or value
        if dig(value, "role") or dig(value, 0, "role"):
            sides.append(value if isinstance(value, list) else [value])
        else:
            text = as_text(attributes.get(key))
            sides.append([{"role": role, "content": text}] if text and not text.startswith("[{") else [])
    return Words(*sides)


DIALECTS: tuple[Callable[[Attributes], Words], ...] = (
    _current,
    _vercel,
    _openinference,
    _openllmetry,
    _adk,
    whole_texts,
)


def _list(value: Any) -> list[Any]:
    value = maybe_json(value)
    # An attribute cannot hold objects, so some SDKs write a list of them as a list of JSON strings.
    return [maybe_json(each) for each in value] if isinstance(value, list) else []


def _indexed(attributes: Attributes, prefix: str) -> list[dict[str, Any]]:
    """The objects that were flattened into keys like `prefix.3.role`."""
    tree: dict[str, Any] = {}
    start = len(prefix)
    for key in [key for key in attributes if key[:start] == prefix]:
        path = key[start:].split(".", MAX_KEY_PARTS)
        last, node = path.pop(), tree
        for name in path:
            if type(inner := node.get(name)) is not dict:
                inner = node[name] = {}
            node = inner
        node[last] = attributes[key]
    return [each for each in _in_order(tree) if isinstance(each, dict)]


def _in_order(numbered: Any) -> list[Any]:
    if not numbered:
        return []
    if not isinstance(numbered, dict):
        return _list(numbered)
    # Shorter first, so that 10 comes after 9.
    return [numbered[key] for key in sorted(sorted(numbered), key=len) if key.isdigit()]
