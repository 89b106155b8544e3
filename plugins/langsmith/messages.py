"""What was said in a run, and with which tools and parameters."""

from typing import Any

from .. import (
    Turn,
    dig,
    is_messages,
    maybe_json,
    read_message,
    read_output,
    read_parameters,
    read_tools,
    read_turns,
    result_text,
)
from .calls import first_generation

NO_WORDS = {"usage_metadata", "usage", "llm_output", "model"}


def sent(inputs: dict[str, Any]) -> list[Turn]:
    """A traced function's inputs are its arguments, so the messages may be under any name."""
    named = (
        inputs.get("messages"),
        dig(inputs, "prompts", 0),
        *map(inputs.get, ("input", "contents", "prompt")),
    )
    said = next(filter(None, named), None) or next(filter(is_messages, inputs.values()), None)
    is_text = isinstance(said, str) and not is_messages(maybe_json(said))
    turns = [Turn("user", str(said))] if is_text else read_turns(said)
    prompt = inputs.get("system") or inputs.get("instructions") or dig(inputs, "config", "system_instruction")
    return (read_message({"role": "system", "content": prompt}) if prompt else []) + turns


def answer(outputs: dict[str, Any]) -> list[Turn]:
    # A call that failed can leave the frame of a response, which is not something that the model said.
    if "generations" in outputs and not first_generation(outputs):
        return []
    if any(key in outputs and not outputs[key] for key in ("choices", "output")):
        return []
    if is_messages(outputs.get("messages")):
        return read_turns(outputs["messages"])
    return read_output({key: value for key, value in outputs.items() if key not in NO_WORDS})


def tool_result(run: dict[str, Any]) -> list[Turn]:
    """Without the id of the call that it answers, a result has no place in the conversation."""
    result = run["outputs"].get("output", run["outputs"])
    if is_messages(result) and (dig(result, "tool_call_id") or dig(result, "kwargs", "tool_call_id")):
        return read_message(result)
    call_id = run["extra"].get("tool_call_id")
    if isinstance(call_id, str) and run["outputs"]:
        return [Turn("tool", result_text(result), tool_call_id=call_id)]
    return []


def tools_of(run: dict[str, Any]) -> list[dict[str, Any]] | None:
    request = _request(run)
    return read_tools(request.get("tools") or request.get("functions") or dig(request, "config", "tools"))


def parameters_of(run: dict[str, Any]) -> dict[str, Any] | None:
    request = _request(run)
    # A Pydantic class is logged by its name, which could not be sent again.
    if not dig(request, "response_format", "type"):
        request.pop("response_format", None)
    return read_parameters(request)


def _request(run: dict[str, Any]) -> dict[str, Any]:
    """LangChain logs the request's settings apart. A wrapped client logs them with the messages."""
    invoked = run["extra"].get("invocation_params")
    return {**run["inputs"], **(invoked if isinstance(invoked, dict) else {})}
