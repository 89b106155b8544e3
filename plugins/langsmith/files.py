"""The ways in which runs are wrapped in a file."""

from typing import Any

from .. import Read, ReadOptions, dig
from .runs import read_runs

RUN_TYPES = {"llm", "chain", "tool", "retriever", "embedding", "prompt", "parser"}
PAGING = {"runs": "cursors", "items": "next_cursor"}
UPLOADS = ("post", "patch")


def recognises(document: dict[str, Any], options: ReadOptions) -> bool:
    return (
        _is_run(document)
        or any(_is_run(run) for runs in _lists(document).values() for run in runs)
        or any(document.get(key) == [] and paging in document for key, paging in PAGING.items())
    )


def read_document(document: dict[str, Any], options: ReadOptions) -> Read:
    lists = _lists(document)
    if _is_run(document) or not lists:
        return read_runs([document], options)
    posts = {str(dig(post, "id")): post for post in lists.get("post", ())}
    patches = [_placed(patch, posts.get(str(dig(patch, "id")))) for patch in lists.pop("patch", ())]
    return read_runs([run for runs in (*lists.values(), patches) for run in runs], options)


def _lists(document: dict[str, Any]) -> dict[str, list[Any]]:
    return {key: document[key] for key in (*PAGING, *UPLOADS) if isinstance(document.get(key), list)}


def _is_run(value: object) -> bool:
    return isinstance(value, dict) and (
        str(value.get("run_type")).lower() in RUN_TYPES
        or "dotted_order" in value
        or ("trace_id" in value and ("run_type" in value or value.get("operation") in UPLOADS))
    )


def _placed(patch: Any, post: dict[str, Any] | None) -> Any:
    """A patch need not say what kind of run it finishes, or in which trace."""
    if not (post and isinstance(patch, dict)):
        return patch
    return patch | {key: patch.get(key) or post.get(key) for key in ("run_type", "trace_id", "dotted_order")}
