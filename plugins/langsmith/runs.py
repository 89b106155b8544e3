"""From a run, in any of its spellings, to a fragment."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from .. import Fragment, Kind, ReadOptions, Rejected, Unreadable, dig, maybe_json, read_time
from . import calls, messages, metadata

SHARED_FIELDS = (
    "id", "trace_id", "dotted_order", "run_type", "status", "error", "start_time", "end_time", "inputs", "outputs",
    "extra", "feedback_stats", "prompt_tokens", "completion_tokens", "total_tokens", "prompt_token_details",
    "total_cost",
)  # fmt: skip
V1_FIELDS = (*SHARED_FIELDS, "parent_run_id")
V2_FIELDS = (*SHARED_FIELDS, "parent_run_ids", "metadata", "thread_id")
FIELDS = {*V1_FIELDS, *V2_FIELDS}
OBJECTS = ("inputs", "outputs", "extra", "metadata", "feedback_stats", "prompt_token_details")

# Other runs get no kind. As agents they would be paid for the usage that they repeat from their children.
KINDS = {"llm": Kind.MODEL, "tool": Kind.TOOL}


def read_runs(
    runs: Sequence[Any], options: ReadOptions, above: Fragment | None = None
) -> Iterator[Fragment | Rejected]:
    for number, given in enumerate(runs, 1):
        position = f"run {str(dig(given, 'id'))[:60]!r}" if dig(given, "id") else f"run {number}"
        fragment = None
        try:
            run = _opened(given)
            fragment = _read_run(run, options, above)
        except Unreadable as error:
            yield Rejected(str(error), position)
        else:
            try:
                _add_words(run, fragment)
            except Unreadable as error:
                # The call was paid for, whatever was said in it.
                yield Rejected(f"its tokens were kept, but not its text: {error}", position)
            yield fragment
        if isinstance(children := dig(given, "child_runs"), list):
            yield from read_runs(children, options, fragment)


def _opened(given: object) -> dict[str, Any]:
    """A copy in which every object is there, and decoded: exports write them as JSON text."""
    if not isinstance(given, dict):
        raise Unreadable("it is not a JSON object")
    run = dict(given)
    for field in OBJECTS:
        value = maybe_json(run.get(field))
        if not (isinstance(value, dict) or value in (None, "", "null", [])):
            raise Unreadable(f"`{field}` is not a JSON object")
        run[field] = value if isinstance(value, dict) else {}
    in_extra = run["extra"].get("metadata")
    run["metadata"] = (in_extra if isinstance(in_extra, dict) else {}) | run["metadata"]
    for field in ("run_type", "status"):
        run[field] = str(run.get(field) or "").strip().lower()
    return run


def _read_run(run: dict[str, Any], options: ReadOptions, above: Fragment | None) -> Fragment:
    fragment = _place(run, above)
    fragment.kind = KINDS.get(run["run_type"])
    fragment.conversation = metadata.conversation_of(run, options.id_fields)
    fragment.step = metadata.step_of(run["metadata"])
    fragment.metadata = metadata.own_metadata(run["metadata"]) | metadata.feedback(run["feedback_stats"])
    fragment.started_at = read_time(run.get("start_time"), day_first=options.day_first)
    fragment.ended_at = read_time(run.get("end_time"), day_first=options.day_first)
    # Never False, which would let a post that is read after its patch undo the failure.
    fragment.failed = True if run.get("error") or run["status"] == "error" else None
    if calls.may_be_call(run):
        fragment.requested_model, fragment.model = calls.requested_model(run), calls.answering_model(run)
        fragment.usage = calls.usage_of(run, fragment)
        fragment.cost = calls.cost_of(run, fragment.usage)
    return fragment


def _add_words(run: dict[str, Any], fragment: Fragment) -> None:
    if calls.may_be_call(run):
        fragment.tools, fragment.parameters = messages.tools_of(run), messages.parameters_of(run)
        fragment.input, fragment.output = messages.sent(run["inputs"]), messages.answer(run["outputs"])
    elif run["run_type"] in {"tool", ""}:
        fragment.output = messages.tool_result(run)


def _place(run: dict[str, Any], above: Fragment | None) -> Fragment:
    if not (run_id := _id(run.get("id"))):
        raise Unreadable("it has no `id`")
    # Each part of the dotted order is a time, a Z and an id, from the root down to the run itself.
    path = [part.partition("Z")[2] for part in str(run.get("dotted_order") or "").split(".")]
    listed = maybe_json(run.get("parent_run_ids"))
    ancestors = path[:-1] or (listed if isinstance(listed, list) else [])
    parent = _id(run.get("parent_run_id")) or _id(dig(ancestors, -1)) or (above.id if above else None)
    trace = _id(run.get("trace_id")) or _id(dig(ancestors, 0)) or (above.trace if above else None)
    if parent and not trace:
        raise Unreadable("it has a parent, but no `trace_id`")
    return Fragment(trace or run_id, run_id, parent)


def _id(value: object) -> str | None:
    if isinstance(value, bytes) and len(value) == 16:
        value = UUID(bytes=value)
    return str(value).strip() or None if isinstance(value, str | int | UUID) else None
