"""A row of a project's logs as fragments."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from .. import (
    Fragment,
    Kind,
    Read,
    Rejected,
    Unreadable,
    Usage,
    dig,
    is_messages,
    maybe_json,
    read_dollars,
    read_metadata,
    read_parameters,
    read_time,
    read_tools,
)
from .content import read_answer, read_request, read_result
from .metadata import conversation_in, own_metadata, step_in
from .tokens import read_tokens

# What Braintrust runs over a trace after the agent has finished.
REVIEWING_TYPES = {"score", "classifier", "facet", "preprocessor", "automation", "review"}
# The SDKs give these calls the type `llm` too.
NOT_CHAT = re.compile(r"embed(ding)?|moderation|rerank|speech|transcription|image generation", re.IGNORECASE)


def is_span(row: Any) -> bool:
    return isinstance(row, dict) and ("root_span_id" in row or {"span_attributes", "span_id"} <= row.keys())


def read_spans(rows: list[Any], id_fields: Sequence[str]) -> Read:
    for number, row in enumerate(rows, 1):
        try:
            yield from read_span(row, id_fields)
        except Unreadable as error:
            named = dig(row, "span_id") or dig(row, "id")
            yield Rejected(str(error), f"span {named[:60]!r}" if isinstance(named, str) else f"row {number}")


def read_span(row: Any, id_fields: Sequence[str]) -> Iterator[Fragment | Rejected]:
    if not isinstance(row, dict):
        raise Unreadable("it is not a JSON object")
    attributes, metadata, metrics = (
        _object(row, name) for name in ("span_attributes", "metadata", "metrics")
    )
    span = Fragment(
        trace=_id(row, "root_span_id"),
        id=_id(row, "span_id"),
        parent=_first_text(dig(maybe_json(row.get("span_parents")), 0)),
        version=_version(row.get("_xact_id")),
        started_at=read_time(metrics.get("start") or row.get("created")),
        ended_at=read_time(metrics.get("end")),
    )
    scores = _object(row, "scores")
    type_, name = str(attributes.get("type")).strip().lower(), _first_text(attributes.get("name")) or ""
    if type_ in REVIEWING_TYPES or attributes.get("purpose") == "scorer":
        span.kind = Kind.IGNORED
        yield span
        if scores:
            # It has no parent, since the scorer's own may be ignored too.
            yield Fragment(
                span.trace,
                f"{span.id}/scores",
                version=span.version,
                started_at=span.started_at,
                metadata=read_metadata("scores", scores),
            )
        return

    span.kind = {"llm": Kind.MODEL, "tool": Kind.TOOL}.get(type_, Kind.AGENT)
    span.failed = bool(row.get("error"))
    span.conversation = conversation_in(metadata, id_fields)
    span.step = step_in(metadata, name)
    span.metadata = own_metadata(metadata, span.kind) | read_metadata("scores", scores)
    sent, output = row.get("input"), row.get("output")
    if span.kind is Kind.MODEL:
        _describe_call(span, row, metadata, metrics)
    try:
        if span.kind is Kind.TOOL:
            span.output = read_result(output, metadata)
        elif span.kind is Kind.AGENT:
            if not span.parent and _is_speech(sent):
                span.input = read_request(sent, metadata)
                span.output = read_answer(output) if _is_speech(output) else []
        elif service := _other_service(name, sent, output):
            span.step = service
            # Without tokens it is free or billed by another measure, and must not make the chat's cost unknown.
            span.kind = Kind.MODEL if span.usage else None
        else:
            span.input, span.output = read_request(sent, metadata), read_answer(output)
    except Unreadable as error:
        # The call was paid for whatever it said.
        yield Rejected(f"its figures are kept without its words, as {error}", f"span {span.id[:60]!r}")
    yield span


def _describe_call(
    span: Fragment, row: dict[str, Any], metadata: dict[str, Any], metrics: dict[str, Any]
) -> None:
    sent, output = maybe_json(row.get("input")), maybe_json(row.get("output"))
    request: dict[str, Any] = {}
    for holder in (sent, dig(sent, "config"), metadata, metadata.get("invocation_params")):
        if isinstance(holder, dict):
            request |= {name: value for name, value in holder.items() if value is not None}
    span.tools = read_tools(request.get("tools", request.get("functions")))
    span.parameters = read_parameters(request)
    # LangChain's handler overwrites `metadata.model` with the response's.
    span.requested_model = _first_text(
        dig(metadata, "metadata", "ls_model_name"), request.get("model"), row.get("model")
    )
    span.model = _first_text(
        *(dig(output, name) for name in ("model", "modelVersion", "model_version")),
        dig(output, "llm_output", "model_name"),
        dig(output, "generations", 0, 0, "message", "response_metadata", "model_name"),
        metadata.get("model"),
    )
    if metrics.get("cached") == 1:
        # Braintrust's proxy answered from its own cache, and the counts are those of the first answer.
        span.usage, span.cost = Usage(0, 0), Decimal(0)
    else:
        span.usage, span.cost = read_tokens(metrics, output), read_dollars(metrics.get("estimated_cost"))


def _is_speech(value: Any) -> bool:
    value = maybe_json(value)
    return isinstance(value, str) or is_messages(value)


def _other_service(span_name: str, sent: Any, output: Any) -> str | None:
    if dig(output, "embedding_length"):
        return "embedding"
    sent, named = maybe_json(sent), NOT_CHAT.search(span_name)
    return (
        named[0].lower() if named and not (is_messages(sent) or is_messages(dig(sent, "messages"))) else None
    )


def _id(row: dict[str, Any], field: str) -> str:
    if (found := _first_text(row.get(field))) is None:
        raise Unreadable(f"it has no `{field}`")
    return found


def _version(transaction: object) -> int:
    if transaction is None:
        return 0
    if not re.fullmatch(r"[0-8]?[0-9]{1,18}", str(transaction)):
        raise Unreadable("its `_xact_id` is not a transaction number")
    return int(str(transaction))


def _object(row: dict[str, Any], field: str) -> dict[str, Any]:
    value = maybe_json(row.get(field)) or {}
    if not isinstance(value, dict):
        raise Unreadable(f"its `{field}` is not an object")
    return value


def _first_text(*values: object) -> str | None:
    return next((value for value in values if isinstance(value, str) and value.strip()), None)
