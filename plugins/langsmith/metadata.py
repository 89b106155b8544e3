"""What a run's metadata and feedback say about its conversation."""

from collections.abc import Sequence
from typing import Any

from .. import Scalar, dig, read_metadata

THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
AGENT_KEYS = ("lc_agent_name", "agent_name")
# Every prebuilt agent calls its model from a node with one of these names.
STOCK_NODES = {None, "model", "agent", "model_request"}
NOISE_PREFIXES = ("ls_", "lc_", "langgraph_", "langsmith_", "langchain_", "checkpoint_", "otel_", "x-", "__")
NOISE = {
    "revision_id", "usage_metadata", "assistant_id", "graph_id", "run_id", "run_attempt", "created_by",
    "user-agent",
}  # fmt: skip


def conversation_of(run: dict[str, Any], id_fields: Sequence[str]) -> str | None:
    """The run's top-level `session_id` is its project, and never a thread."""
    metadata = run["metadata"]
    if id_fields:
        keys = (field.removeprefix("extra.").removeprefix("metadata.") for field in id_fields)
        parts = [_name(metadata.get(key, dig(metadata, *key.split(".")))) or "" for key in keys]
        return "/".join(parts) if all(parts) else None
    return next(filter(None, map(_name, (*map(metadata.get, THREAD_KEYS), run.get("thread_id")))), None)


def step_of(metadata: dict[str, Any]) -> str | None:
    node = _name(metadata.get("langgraph_node"))
    agent = next(filter(None, (_name(metadata.get(key)) for key in AGENT_KEYS)), None)
    return agent if agent and node in STOCK_NODES else node


def own_metadata(metadata: dict[str, Any]) -> dict[str, Scalar]:
    own = (key for key in metadata if key not in NOISE and not key.lower().startswith(NOISE_PREFIXES))
    return read_metadata("metadata", {key: metadata[key] for key in own})


def feedback(stats: dict[str, Any]) -> dict[str, Scalar]:
    """For each key its mean score, or without scores its most frequent label."""
    found: dict[str, Scalar] = {}
    for key, stat in stats.items():
        mean, labels = dig(stat, "avg"), dig(stat, "values")
        if isinstance(mean, int | float):
            found[f"feedback.{key}"] = mean
        elif isinstance(labels, dict) and (
            ranked := [(-count, label) for label, count in labels.items() if isinstance(count, int | float)]
        ):
            found[f"feedback.{key}"] = min(ranked)[1]
    return found


def _name(value: object) -> str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() or None if type(value) in {str, int} else None
