"""The assistants of a call. One alone is the main step, and each member of a squad is a step of its own."""

from dataclasses import dataclass
from typing import Any

from .. import MAIN_STEP, ModelCall, Snapshot, dig, read_parameters, read_tools

SQUAD_STEP = "squad"
"""For what cannot be traced to one member."""
PARAMETERS = {"temperature": "temperature", "maxTokens": "max_tokens", "reasoningEffort": "reasoning_effort"}


@dataclass(frozen=True)
class Cast:
    models: dict[str, dict[str, Any]]
    """Each assistant's `model` settings with their overrides, by step. The first is the one that took the call."""
    is_squad: bool

    def model_of(self, step: str) -> dict[str, Any]:
        return self.models.get(step, {})


def cast_of(call: dict[str, Any]) -> Cast:
    activated = [
        dig(each, "assistantName") for each in objects(dig(call, "artifact", "assistantActivations"))
    ]
    models: dict[str, dict[str, Any]] = {name: {} for name in activated if name and isinstance(name, str)}
    if not (call.get("squad") or call.get("squadId") or len(models) > 1):
        return Cast(
            {MAIN_STEP: _model(call.get("assistant"), call.get("assistantOverrides"))}, is_squad=False
        )
    shared = (dig(call, "squad", "membersOverrides"), call.get("squadOverrides"))
    members = objects(dig(call, "squad", "members"))
    for member in members:
        own = member.get("assistantOverrides")
        if isinstance(name := dig(own, "name") or dig(member, "assistant", "name"), str):
            models[name] = _model(member.get("assistant"), own, *shared)
    # A report on a saved squad spells out only one member.
    if isinstance(name := dig(call, "assistant", "name"), str) and name in models and not models[name]:
        models[name] = _model(call["assistant"], *shared)
    return Cast(models, is_squad=True)


def _model(*layers: Any) -> dict[str, Any]:
    model: dict[str, Any] = {}
    for layer in layers:
        if isinstance(settings := dig(layer, "model"), dict):
            model |= settings
    if appended := [tool for layer in layers for tool in objects(dig(layer, "tools:append"))]:
        model["tools"] = objects(model.get("tools")) + appended
    return model


def model_name(model: Any) -> str | None:
    name = model if isinstance(model, str) else dig(model, "model")
    return name if isinstance(name, str) and name else None


def snapshot_of(step: str, model: dict[str, Any], prompt: str | None, calls: list[ModelCall]) -> Snapshot:
    """What the call itself shows comes first, since the assistant may have been edited since."""
    billed = [call.model for call in calls if call.step == step and call.model]
    configured = model_name(model)
    written = (each.get("content") for each in objects(model.get("messages")) if each.get("role") == "system")
    tools = [_definition(tool) for field in ("tools", "functions") for tool in objects(model.get(field))]
    return Snapshot(
        model=configured if configured in billed or not billed else billed[0],
        prompt=prompt or "\n\n".join(text for text in written if isinstance(text, str)) or None,
        tools=read_tools(tools) if tools or (model and not model.get("toolIds")) else None,
        parameters=read_parameters({ours: model.get(theirs) for theirs, ours in PARAMETERS.items()}),
        step=step,
    )


def _definition(tool: dict[str, Any]) -> dict[str, Any]:
    if tool.get("type") == "apiRequest" and tool.get("name"):
        return {"name": tool["name"], "description": tool.get("description"), "parameters": tool.get("body")}
    return tool


def objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
