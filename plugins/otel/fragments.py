"""From spans and log records to fragments. Even a span that says nothing becomes one, as a link in its trace."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from .. import Fragment, Kind, Read, Rejected, Scalar, Unreadable, read_parameters
from .events import DETAILS, name_of, said_in
from .kinds import kind_of
from .messages import exchange_of, instructions_of, request_of, tool_result_of, tools_of
from .metadata import OUTCOMES, custom_of, metadata_of
from .usage import cost_of, usage_of
from .values import Attributes, Entry, Event, Span, first_text

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CONVERSATIONS = ("gen_ai.conversation.id", "session.id")
CUSTOM_CONVERSATIONS = tuple(
    f"metadata.{noun}{suffix}" for noun in ("conversation", "thread", "session") for suffix in ("_id", "Id")
)
STEPS = ("graph.node.name", "graph.node.id", "gen_ai.agent.name", "agent.name", "ai.telemetry.functionId")
REQUESTED_MODELS = ("gen_ai.request.model", "ai.model.id", "llm.request.model_name")
MODELS = ("gen_ai.response.model", "ai.response.model", "llm.response.model_name", "llm.model_name")
MAX_STEP_LENGTH = 200


def read_entries(entries: Iterable[Entry], id_fields: Sequence[str]) -> Read:
    ties: Counter[tuple[object, ...]] = Counter()
    for number, entry in enumerate(entries, 1):
        try:
            if isinstance(entry, Rejected):
                is_numbered = entry.position[-1:].isdigit()
                yield entry if is_numbered else Rejected(entry.cause, f"{entry.position} {number}")
            elif isinstance(entry, Span):
                yield _from_span(entry, id_fields)
            elif fragment := _from_record(entry, id_fields, ties):
                yield fragment
        except Unreadable as error:
            yield Rejected(str(error), f"{'span' if isinstance(entry, Span) else 'log record'} {number}")


def _from_span(span: Span, id_fields: Sequence[str]) -> Fragment:
    if not (span.trace and span.id):
        raise Unreadable(f"it has no {'span' if span.trace else 'trace'} id")
    attributes = span.attributes
    for event in span.events:
        if event.name == DETAILS:
            attributes = event.attributes | attributes
    fragment = Fragment(span.trace, span.id, span.parent, kind_of(attributes, span.name))
    fragment.started_at, fragment.ended_at = _moment(span.start), _moment(span.end)
    fragment.failed = span.failed or "error.type" in attributes or None

    custom = custom_of(attributes)
    fragment.metadata = metadata_of(attributes, custom)
    for event in span.events:
        fragment.metadata |= _news_in(event)
    _name_conversation(fragment, span, attributes, custom, id_fields)
    _name_step(fragment, span, attributes, custom)

    if fragment.kind is Kind.TOOL:
        fragment.output = tool_result_of(attributes)
    elif fragment.kind in (Kind.MODEL, Kind.AGENT):
        _describe_call(fragment, attributes, span.events)
    return fragment


def _describe_call(fragment: Fragment, attributes: Attributes, events: list[Event]) -> None:
    request = request_of(attributes)
    fragment.requested_model = first_text(attributes, REQUESTED_MODELS) or first_text(
        request, ("model", "model_name")
    )
    fragment.model = first_text(attributes, MODELS)
    fragment.usage, fragment.cost = usage_of(attributes), cost_of(attributes)
    fragment.tools, fragment.parameters = tools_of(attributes, request), read_parameters(request)
    sent, answer = exchange_of(attributes, request)
    if events:
        said = [said_in(event) for event in events]
        sent = sent or [turn for turns, _ in said for turn in turns]
        answer = answer or [turn for _, turns in said for turn in turns]
    # Instructions alone would pass for the whole input, and hide the messages that log records bring.
    if sent and sent[0].role != "system":
        sent = instructions_of(attributes) + sent
    fragment.input, fragment.output = sent, answer


def _name_conversation(
    fragment: Fragment,
    span: Span,
    attributes: Attributes,
    custom: dict[str, Scalar],
    id_fields: Sequence[str],
) -> None:
    declared = _declared("duet.conversation.id", attributes, span.resource)
    if id_fields and not declared:
        names = [_declared(field, attributes, custom, span.resource) for field in id_fields]
        declared = "/".join(filter(None, names)) if all(names) else None
    fragment.conversation_declared = bool(declared) or None
    fragment.conversation = (
        declared or first_text(attributes, CONVERSATIONS) or first_text(custom, CUSTOM_CONVERSATIONS)
    )


def _name_step(fragment: Fragment, span: Span, attributes: Attributes, custom: dict[str, Scalar]) -> None:
    declared = _declared("duet.step", attributes, span.resource)
    step = declared or first_text(custom, ["metadata.langgraph_node"]) or first_text(attributes, STEPS)
    if not step and attributes.get("traceloop.span.kind") == "agent":
        step = first_text(attributes, ["traceloop.entity.name"])
    if not step and attributes.get("openinference.span.kind") == "AGENT":
        step = span.name
    if step:
        # An unwieldy name must not get the span rejected, and its tokens with it.
        printable = "".join(filter(str.isprintable, " ".join(step[:MAX_STEP_LENGTH].split())))
        fragment.step, fragment.step_declared = printable or None, bool(declared and printable) or None


def _declared(key: str, *places: Attributes) -> str | None:
    return next(filter(None, (first_text(place, [key]) for place in places if key in place)), None)


def _news_in(event: Event) -> dict[str, Scalar]:
    """Scores and outcomes. An event's other attributes describe the event, and not the conversation."""
    outcomes = {key: value for key, value in event.attributes.items() if key.startswith(OUTCOMES)}
    return metadata_of(event.attributes, custom_of(outcomes))


def _from_record(
    record: Event, id_fields: Sequence[str], ties: Counter[tuple[object, ...]]
) -> Fragment | None:
    """None for the application's ordinary logs, which come by the same exporter."""
    sent, answer = said_in(record)
    if sent or answer:
        if not (record.trace and record.span):
            raise Unreadable("it has a message, but not the trace and span ids of its call")
        # A coarse clock gives a call's messages one time. Their order in the request then tells them apart,
        # and their digest does if they were split between requests.
        moment = (record.trace, record.span, record.time)
        ties[moment] += 1
        part = f"{record.time:020}.{ties[moment]:05}.{_digest(sent, answer)[:8]}"
        return Fragment(record.trace, record.span, part=part, input=sent, output=answer)

    is_call, news = name_of(record) == DETAILS, _news_in(record)
    if not (is_call or news):
        return None
    # These stand as spans under their own. A span may have several, each a call to count or a later verdict.
    attributes = record.attributes | (record.body if is_call and isinstance(record.body, dict) else {})
    if is_call:
        attributes = {"gen_ai.operation.name": "chat"} | attributes
    named = first_text(attributes, ["gen_ai.response.id"])
    own = _digest(record.span, record.time, named, news, is_call and usage_of(attributes))
    time = record.time
    span = Span(
        record.trace or own, own[:16], record.span, "", time, time, False, attributes, [], record.resource
    )
    fragment = _from_span(span, id_fields)
    if is_call:
        return fragment
    if not (record.trace or fragment.conversation):
        raise Unreadable("it has a score or an outcome, but neither a trace id nor a conversation id")
    return Fragment(
        fragment.trace,
        fragment.id,
        fragment.parent,
        conversation=fragment.conversation,
        conversation_declared=fragment.conversation_declared,
        ended_at=fragment.ended_at,
        metadata=news,
    )


def _digest(*values: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(values, order="sorted"), digest_size=16).hexdigest()


def _moment(nanoseconds: int) -> datetime | None:
    return EPOCH + timedelta(microseconds=nanoseconds // 1000) if nanoseconds else None
