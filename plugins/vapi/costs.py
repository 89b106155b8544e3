"""What the assistants' models used and cost. Telephony, speech and Vapi's analysis are no part of it."""

from datetime import datetime
from decimal import Decimal
from itertools import dropwhile
from typing import Any

from .. import ModelCall, Turn, count_usage, dig, read_dollars
from .assistants import SQUAD_STEP, Cast, model_name, objects

BREAKDOWN = {
    "promptTokens": "llmPromptTokens",
    "completionTokens": "llmCompletionTokens",
    "cachedPromptTokens": "llmCachedPromptTokens",
    "cost": "llm",
}


def read_costs(
    call: dict[str, Any], cast: Cast, steps: list[str], turns: list[Turn], at: datetime | None
) -> tuple[list[ModelCall] | None, Decimal | None]:
    entries = [entry for entry in objects(call.get("costs")) if entry.get("type") == "model"]
    # The breakdown comes second because it names no model, and rounds to a hundredth of a cent.
    entries = entries or [{ours: dig(call, "costBreakdown", theirs) for ours, theirs in BREAKDOWN.items()}]
    # Zeros may mean that a model was not used, or that it did not count. The rest of the call tells which.
    if not _answered(turns):
        if all(value is None for entry in entries for value in entry.values()):
            return None, None
        entries = [entry for entry in entries if not _is_zero(entry)]
    elif not all(map(_is_zero, entries)):
        entries = [e for e in entries if not _is_zero(e) or dig(e, "model", "provider") == "custom-llm"]

    models = {step: model_name(cast.model_of(step)) for step in steps}
    calls, costs = [], []
    for entry in entries:
        name = model_name(entry.get("model"))
        if not name and len(set(models.values())) == 1:
            name = models[steps[0]]
        usage = count_usage(
            entry.get("promptTokens"), entry.get("completionTokens"), cached=entry.get("cachedPromptTokens")
        )
        complete = entry.get("usageComplete") is not False
        calls.append(ModelCall(name, usage if complete else None, at, _step_of(name, models), summed=True))
        # Vapi charges nothing for a model called with the customer's own key, but the provider does.
        costs.append((read_dollars(entry.get("cost")) or None) if complete else None)
    known = [cost for cost in costs if cost is not None]
    return calls, sum(known, Decimal(0)) if len(known) == len(costs) else None


def _is_zero(entry: dict[str, Any]) -> bool:
    return entry.get("promptTokens") == 0 and not (entry.get("completionTokens") or entry.get("cost"))


def _answered(turns: list[Turn]) -> bool:
    """The greeting is usually a fixed text."""
    return any(turn.role == "assistant" for turn in dropwhile(lambda turn: turn.role != "user", turns))


def _step_of(name: str | None, models: dict[str, str | None]) -> str:
    """An entry names its model and not its assistant."""
    possible = [step for step, model in models.items() if len(models) == 1 or model in {name, None}]
    return possible[0] if len(possible) == 1 and (name or len(models) == 1) else SQUAD_STEP
