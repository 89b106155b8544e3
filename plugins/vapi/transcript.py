"""A call's messages as turns. They are taken in the order listed, because their times overlap and restart."""

from itertools import takewhile
from typing import Any

from .. import Turn, Unreadable, as_text, dig, maybe_json, read_message
from .assistants import SQUAD_STEP, Cast

# How many turns back a result looks for its call, and a handoff for its transfer.
REACH = 50


def messages_of(call: dict[str, Any]) -> list[Any]:
    places = (
        dig(call, "artifact", "messages"),
        call.get("messages"),
        dig(call, "artifact", "messagesOpenAIFormatted"),
    )
    messages: Any = next(filter(None, places), [])
    if not isinstance(messages, list):
        raise Unreadable("its messages are not a list")
    return messages


def read_transcript(messages: list[Any], cast: Cast) -> tuple[list[Turn], dict[str, str | None]]:
    """The turns, and the prompt of each step that took part."""
    turns: list[Turn] = []
    step = (None if cast.models else _speaker(messages, 0)) or next(iter(cast.models), SQUAD_STEP)
    prompts: dict[str, str | None] = {step: None}
    for index, message in enumerate(messages):
        try:
            read = read_message(_as_chat(message))
        except Unreadable as error:
            raise Unreadable(f"message {index + 1} {error}") from None
        before, is_system = step, dig(message, "role") == "system"
        if cast.is_squad and is_system and turns:
            step = _speaker(messages, index) or _handed_to(turns, cast) or step
        elif cast.is_squad:
            step = _name(message) or step
        prompts.setdefault(step, None)
        for turn in read:
            turn.step = step
            if is_system and not turns:
                prompts[step] = "\n\n".join(filter(None, (prompts[step], turn.text))) or None
            elif is_system and step != before:
                prompts[step] = prompts[step] or turn.text
            elif turn.text or turn.tool_calls or turn.role == "tool":
                _add(turns, turn)
    return turns, prompts


def _as_chat(message: Any) -> Any:
    match message:
        case {"role": "tool_calls"}:
            return {
                "role": "assistant",
                "content": message.get("message"),
                "tool_calls": message.get("toolCalls"),
            }
        case {"role": "tool_call_result"}:
            result = as_text(message.get("result", message.get("error")))
            return {"role": "tool", "content": result, "tool_call_id": message.get("toolCallId")}
        case {"role": role, "message": text}:
            return {"role": role, "content": text}
    return message


def _add(turns: list[Turn], turn: Turn) -> None:
    """People talk while a tool runs, but a model only accepts a result straight after its call."""
    place = len(turns)
    if turn.role == "tool":
        asked = (
            i
            for i in reversed(range(place)[-REACH:])
            if any(c.id == turn.tool_call_id for c in turns[i].tool_calls)
        )
        if (index := next(asked, None)) is not None:
            place = index + 1
            # What the assistant said to fill the wait belongs with the call.
            while place < len(turns) and turns[place].role == "assistant" and not turns[place].tool_calls:
                turns[index].text = f"{turns[index].text} {turns.pop(place).text}".strip()
            while place < len(turns) and turns[place].role == "tool":
                place += 1
    turns.insert(place, turn)


def _speaker(messages: list[Any], start: int) -> str | None:
    """The first assistant named between a system message and the next."""
    following = (messages[index] for index in range(start + 1, len(messages)))
    return next(
        filter(None, map(_name, takewhile(lambda each: dig(each, "role") != "system", following))), None
    )


def _name(message: Any) -> str | None:
    name = dig(message, "assistantName")
    return name if isinstance(name, str) and name else None


def _handed_to(turns: list[Turn], cast: Cast) -> str | None:
    """Older calls name no speakers, but the transfer names its destination."""
    latest = next((turn.tool_calls[-1] for turn in reversed(turns[-REACH:]) if turn.tool_calls), None)
    destination = latest and dig(maybe_json(latest.arguments), "destination")
    return destination if isinstance(destination, str) and destination in cast.models else None
