"""Messages that come one to an event, whether as log records or inside a span."""

from typing import Any

from .. import Turn, maybe_json
from .messages import content_of, turns_of, whole_texts
from .values import Event

DETAILS = "gen_ai.client.inference.operation.details"
CHOICE = "gen_ai.choice"
ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
WHOLE_TEXTS = ("gen_ai.content.prompt", "gen_ai.content.completion")


def name_of(event: Event) -> str:
    """Log records had no field for it at first."""
    return event.name or str(event.attributes.get("event.name"))


def said_in(event: Event) -> tuple[list[Turn], list[Turn]]:
    """What it adds to its call's input, and to its output."""
    name = name_of(event)
    if name in WHOLE_TEXTS:
        sent, answers = whole_texts(event.attributes)
        return turns_of(sent), turns_of(answers[:1])
    if name in ROLES:
        fields = _fields(event)
        return turns_of([_message(ROLES[name], fields) | {"tool_call_id": fields.get("id")}]), []
    if name == CHOICE and (fields := _fields(event)).get("index") in (None, 0, "0"):
        message = maybe_json(fields.get("message"))
        message = message if isinstance(message, dict) else {"content": message}
        return [], turns_of([_message("assistant", {"tool_calls": fields.get("tool_calls")} | message)])
    return [], []


def _fields(event: Event) -> dict[str, Any]:
    """An event inside a span has no body, so its attributes stand in."""
    body = event.body or event.attributes.get("gen_ai.event.content")
    if isinstance(fields := maybe_json(body), dict):
        return fields
    return {"content": body} if body else event.attributes


def _message(role: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {
        "role": role,
        "content": content_of(fields.get("content")),
        "tool_calls": fields.get("tool_calls"),
    }
