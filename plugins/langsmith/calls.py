"""What a model run cost: its model, its tokens and LangSmith's own estimate."""

import re
from decimal import Decimal
from typing import Any

from .. import Fragment, Usage, count_usage, dig, read_dollars, read_usage

RESPONSE_KEYS = {"generations", "choices", "candidates", "usage_metadata", "usage"}
FREE = Usage(0, 0, caching_reported=True)


def may_be_call(run: dict[str, Any]) -> bool:
    """A patch has no type. Its post decides whether it counts, so a wrong guess here costs only room."""
    if run["run_type"]:
        return bool(run["run_type"] == "llm")
    marked = {"ls_model_name", "usage_metadata"} & run["metadata"].keys()
    return bool(marked or RESPONSE_KEYS & run["outputs"].keys())


def requested_model(run: dict[str, Any]) -> str | None:
    invoked = run["extra"].get("invocation_params")
    return _first_name(
        run["metadata"].get("ls_model_name"),
        *(dig(invoked, key) for key in ("model", "model_name", "model_id")),
        run["inputs"].get("model"),
    )


def answering_model(run: dict[str, Any]) -> str | None:
    outputs = run["outputs"]
    holders = (
        dig(_message(outputs), "response_metadata"),
        dig(first_generation(outputs), "generation_info"),
        outputs.get("llm_output"),
        outputs,
        outputs.get("output"),
    )
    keys = ("model_name", "model", "model_id", "model_version")
    name = _first_name(*(dig(holder, key) for holder in holders for key in keys))
    # LangChain joins a stream's chunks by adding their text, so a name sent in two of them comes out twice.
    repeated = re.fullmatch(r"(.{4,200}?)\1+", name or "")
    return repeated[1] if repeated else name


def usage_of(run: dict[str, Any], fragment: Fragment) -> Usage | None:
    outputs = run["outputs"]
    if _came_from_cache(outputs):
        return FREE
    message = _message(outputs)
    holders = (
        outputs,
        message,
        run["metadata"],
        dig(message, "response_metadata"),
        dig(first_generation(outputs), "generation_info"),
        outputs.get("llm_output"),
        outputs.get("output"),
    )
    keys = ("usage_metadata", "usage", "token_usage", "tokenUsage")
    reports = [usage for holder in holders for key in keys if (usage := _read(dig(holder, key)))]
    if reports:
        # Some integrations drop the cache counts when they convert the provider's own report.
        return next((usage for usage in reports if usage.caching_reported or usage.cache_write), reports[0])
    return _server_usage(run, fragment)


def cost_of(run: dict[str, Any], usage: Usage | None) -> Decimal | None:
    if usage is FREE:
        return Decimal(0)
    # More tokens than the call's own show a sum that takes in the calls under it, and those count themselves.
    if usage and (columns := count_usage(run.get("prompt_tokens"), 0)) and columns.input > usage.input:
        return None
    # Zero may only mean that the model is not in LangSmith's price table.
    return read_dollars(run.get("total_cost")) or None


def first_generation(outputs: dict[str, Any]) -> Any:
    """With several choices, each repeats the usage of the whole call."""
    return dig(outputs, "generations", 0, 0) or dig(outputs, "generations", 0)


def _message(outputs: dict[str, Any]) -> Any:
    message = dig(first_generation(outputs), "message")
    return dig(message, "kwargs") or dig(message, "data") or message


def _came_from_cache(outputs: dict[str, Any]) -> bool:
    """An answer from LangChain's own cache keeps the tokens of the original call, and is marked by this."""
    return bool(dig(_message(outputs), "usage_metadata", "total_cost") == 0)


def _server_usage(run: dict[str, Any], fragment: Fragment) -> Usage | None:
    """The run's own columns, unless they can only be LangSmith's guess from the text."""
    provider_sent_none = "choices" in run["outputs"] and run["outputs"].get("usage_metadata", {}) is None
    succeeded = not fragment.failed and (fragment.ended_at or run["status"] == "success")
    if provider_sent_none or not (succeeded or run.get("completion_tokens") not in (None, 0, "0")):
        return None
    details = run["prompt_token_details"]
    return _read(
        {
            "input_tokens": run.get("prompt_tokens"),
            "output_tokens": run.get("completion_tokens"),
            "total_tokens": run.get("total_tokens"),
            "input_token_details": details.get("raw", details),
        }
    )


def _read(reported: Any) -> Usage | None:
    """Core reads the providers' shapes and LangChain's. These spellings are found only in LangSmith."""
    if dig(reported, "promptTokens") is not None:
        prompt, completion = reported["promptTokens"], reported.get("completionTokens")
        return count_usage(prompt, completion, total=reported.get("totalTokens"))
    if isinstance(details := dig(reported, "input_token_details"), dict):
        details = {"cache_creation": details.get("cache_write")} | details
        # The SDK's Gemini wrapper splits the cached tokens in two.
        under, over = details.get("cache_read"), details.get("cache_read_over_200k")
        if isinstance(under, int | float) and isinstance(over, int | float):
            details["cache_read"] = under + over
        reported = reported | {"input_token_details": details}
    return read_usage(reported)


def _first_name(*names: object) -> str | None:
    return next((name.strip() for name in names if isinstance(name, str) and name.strip()), None)
