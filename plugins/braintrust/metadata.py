"""A span's metadata, where the application's keys lie among those of SDKs and frameworks."""

from collections.abc import Sequence
from typing import Any

from .. import Kind, Scalar, dig, read_metadata

STEP_KEYS = ("langgraph_node", "agent_name", "gen_ai.agent.name")
SDK_PREFIXES = ("braintrust", "ls_", "lc_", "langgraph_", "checkpoint_", "gen_ai.", "ai.", "otel.", "_")
SDK_KEYS = {
    "metadata", "serialized", "invocation_params", "options", "batch_size", "run_id", "parent_run_id", "name",
    "model", "provider", "tools", "handoffs", "output_type", "turn", "agent_name", "tool_call_id", "tool_use_id",
}  # fmt: skip
# On other spans such a name, `status` for one, is the application's.
CALL_KEYS = {
    "temperature", "top_p", "top_k", "n", "seed", "stop", "max_tokens", "max_completion_tokens",
    "max_output_tokens", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs",
    "stream", "stream_options", "tool_choice", "parallel_tool_calls", "function_call", "response_format", "text",
    "text_format", "reasoning", "reasoning_effort", "thinking", "verbosity", "instructions", "system", "store",
    "truncation", "background", "service_tier", "usage_service_tier", "usage_inference_geo", "model_config",
    "id", "object", "status", "created_at", "completed_at", "previous_response_id", "incomplete_details",
    "stop_reason", "finish_reason", "endpoint", "request_base_uri", "request_method", "request_path",
    "api_key", "api_base", "base_url", "headers", "extra_headers", "extra_body", "timeout",
}  # fmt: skip


def own_metadata(metadata: dict[str, Any], kind: Kind) -> dict[str, Scalar]:
    noise = SDK_KEYS | CALL_KEYS if kind is Kind.MODEL else SDK_KEYS
    own = _nested(metadata) | {key: value for key, value in metadata.items() if key not in noise}
    return read_metadata("metadata", {k: value for k, value in own.items() if not k.startswith(SDK_PREFIXES)})


def conversation_in(metadata: dict[str, Any], id_fields: Sequence[str]) -> str | None:
    parts = [_lookup(metadata, field.removeprefix("metadata.")) for field in id_fields]
    return "/".join(parts) if parts and all(parts) else None


def step_in(metadata: dict[str, Any], span_name: str) -> str | None:
    named = next(filter(None, (_lookup(metadata, key) for key in STEP_KEYS)), None)
    # The OpenAI Agents SDK names an agent's span after it, and lists its handoffs there.
    return named or (span_name if "handoffs" in metadata else None) or None


def _lookup(metadata: dict[str, Any], path: str) -> str:
    for holder in (metadata, _nested(metadata)):
        value = holder[path] if path in holder else dig(holder, *path.split("."))
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if type(value) in {str, int} and str(value).strip():
            return str(value).strip()
    return ""


def _nested(metadata: dict[str, Any]) -> dict[str, Any]:
    """LangChain's handler puts a run's metadata one level down."""
    nested = metadata.get("metadata")
    return nested if isinstance(nested, dict) else {}
