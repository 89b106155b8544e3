"""What was said. Braintrust keeps each provider's own shapes, and its SDKs add a few of theirs."""

from typing import Any

from .. import Turn, as_text, dig, is_messages, maybe_json, read_output, read_turns, result_text

MESSAGE_FIELDS = ("messages", "contents", "prompt", "input")


def read_request(logged: Any, metadata: dict[str, Any]) -> list[Turn]:
    sent = maybe_json(logged)
    prompts = (
        dig(sent, "system"),
        dig(sent, "instructions"),
        dig(sent, "config", "system_instruction"),
        dig(sent, "config", "systemInstruction"),
        metadata.get("instructions"),
        metadata.get("system"),
    )
    turns = _turns(next(filter(None, (dig(sent, field) for field in MESSAGE_FIELDS)), sent), "user")
    if turns and turns[0].role == "system":
        return turns
    # The wrappers for Anthropic append the request's `system` to its messages.
    if turns and turns[-1].role == "system" and metadata.get("provider", "anthropic") == "anthropic":
        return [turns[-1], *turns[:-1]]
    return [Turn("system", turn.text) for turn in _turns(next(filter(None, prompts), None), "system")] + turns


def read_answer(logged: Any) -> list[Turn]:
    output = maybe_json(logged)
    # A message's content without the message.
    blocks = output if isinstance(output, list) else dig(output, "content")
    if not dig(output, "role") and _are_blocks(blocks) and any("text" in b or "input" in b for b in blocks):
        return read_turns({"role": "assistant", "content": blocks})
    return read_output(logged)


def read_result(logged: Any, metadata: dict[str, Any]) -> list[Turn]:
    """Nothing unless the span says which call it answers."""
    if isinstance(call_id := dig(logged, "tool_call_id"), str):  # LangChain's ToolMessage.
        return [Turn("tool", result_text(logged.get("content")), tool_call_id=call_id)]
    call_id = metadata.get("tool_call_id") or metadata.get("tool_use_id")
    if isinstance(call_id, str) and logged is not None:
        return [Turn("tool", result_text(logged), tool_call_id=call_id)]
    return []


def _turns(sent: Any, role: str) -> list[Turn]:
    if not sent:
        return []
    if is_messages(sent) or dig(sent, "parts") or dig(sent, 0, "parts") or dig(sent, 0, "role"):
        return read_turns(sent)
    are_parts = isinstance(sent, list) and any(isinstance(part, str) or dig(part, "text") for part in sent)
    return read_turns({"role": role, "content": sent if are_parts else as_text(sent)})


def _are_blocks(value: Any) -> bool:
    return isinstance(value, list) and all(
        dig(block, "type") and not (dig(block, "role") or dig(block, "message")) for block in value
    )
