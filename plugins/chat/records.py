"""Reading one conversation, in the route's shape or from a log whose fields have other names."""

import hashlib
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NoReturn

from .. import (
    MAIN_STEP,
    Fragment,
    Item,
    Kind,
    ModelCall,
    ReadOptions,
    Record,
    Snapshot,
    Turn,
    Unreadable,
    dig,
    is_messages,
    maybe_json,
    read_dollars,
    read_flag,
    read_message,
    read_metadata,
    read_output,
    read_parameters,
    read_time,
    read_tools,
    read_turns,
    read_usage,
    split_prompt,
)

ID_FIELDS = ("id", "conversation_id", "thread_id", "session_id")
TIME_FIELDS = ("started_at", "timestamp", "created_at", "created", "time", "date")
OWN_FIELDS = ("messages", "outcomes", "ended", "cost", "config", "started_at", "metadata", "exchange")


def recognises(document: dict[str, Any], options: ReadOptions) -> bool:
    if options.messages_field or "messages" in document or _message_fields(document):
        return True
    return "id" in document and any(field in document for field in OWN_FIELDS)


def read_sent(sent: object) -> Iterator[Item]:
    record = _read_record(sent, None)
    exchange = _read_exchange(record.id, sent)
    if exchange is None or record != Record(record.id):
        yield record
    if exchange:
        yield exchange


def _read_exchange(conversation_id: str, sent: Any) -> Fragment | None:
    """One model call, from a sender that keeps no state. Duet joins a conversation's exchanges as it does spans."""
    if not (exchange := _object(sent, "exchange")):
        return None
    request, response = _object(exchange, "request"), _object(exchange, "response")
    exchange_id = _id(exchange.get("id"))
    return Fragment(
        trace=hashlib.sha256(f"{conversation_id}\x00{exchange_id}".encode()).hexdigest()[:32],
        id="exchange",
        kind=Kind.MODEL,
        conversation=conversation_id,
        step=_text(exchange.get("step"), "`exchange.step`"),
        started_at=read_time(exchange.get("at")) or _missing("`exchange.at`"),
        failed=_flag(exchange.get("failed"), "`exchange.failed`"),
        requested_model=_text(request.get("model"), "the request's model"),
        model=_text(response.get("model"), "the response's model"),
        usage=read_usage(response.get("usage")),
        input=read_turns(request.get("messages")),
        output=read_output(response) if response.get("choices") else [],
        tools=read_tools(request.get("tools")),
        parameters=read_parameters(_object(request, "parameters") | request),
    )


def _missing(what: str) -> NoReturn:
    raise Unreadable(f"{what} is required")


def _read_record(sent: object, day_first: bool | None) -> Record:
    if not isinstance(sent, dict):
        raise Unreadable("it is not a JSON object")
    record = Record(_id(sent.get("id")))
    record.started_at = read_time(sent.get("started_at"), day_first=day_first)
    record.ended = _flag(sent.get("ended"), "`ended`")
    record.ending = _text(sent.get("ending"), "`ending`")
    record.cost = read_dollars(sent.get("cost"))
    record.outcomes = {name: _outcome(name, value) for name, value in _object(sent, "outcomes").items()}
    record.metadata = read_metadata("metadata", sent.get("metadata"))

    config = _object(sent, "config")
    step = _text(config.get("step"), "`config.step`") or MAIN_STEP
    snapshot = Snapshot(
        model=_text(config.get("model"), "`config.model`"),
        prompt=_text(config.get("prompt"), "`config.prompt`"),
        values={name: str(value) for name, value in _object(config, "values").items()},
        tools=read_tools(config.get("tools")),
        parameters=read_parameters(config.get("parameters")),
        step=step,
    )
    if sent.get("messages") is not None:
        turns, record.calls = _read_messages(sent["messages"], step, day_first)
        prompt, record.turns = split_prompt(turns)
        snapshot.prompt = snapshot.prompt or prompt
    if snapshot != Snapshot(step=step):
        record.snapshots = [snapshot]
    return record


def read_logged(logged: dict[str, Any], options: ReadOptions) -> Record:
    """A log of requests and their responses has `model`, `tools` and `usage` beside its messages."""
    holders: list[Any] = [logged.get("response"), logged]
    response: dict[str, Any] = next((each for each in holders if dig(each, "choices", 0, "message")), {})
    request = logged["request"] if dig(logged, "request", "messages") else logged
    messages = _logged_messages(request, logged, options)
    if response and isinstance(messages, list):
        messages = [*messages, response["choices"][0]["message"]]
    usage = response.get("usage") or logged.get("usage")
    own = {"model": request.get("model"), "tools": request.get("tools"), "parameters": request}

    sent = logged | {"messages": messages, "config": own | _object(logged, "config")}
    sent["id"] = _logged_id(logged, options)
    times = (logged.get(field) for field in TIME_FIELDS)
    sent["started_at"] = (
        _named(logged, options.time_field) if options.time_field else next(filter(None, times), None)
    )
    outcomes = {name: _at(logged, field) for name, field in options.outcome_fields.items()}
    sent["outcomes"] = _object(logged, "outcomes") | {
        n: value for n, value in outcomes.items() if value is not None
    }
    record = _read_record(sent, options.day_first)

    if usage and record.calls and not any(call.usage for call in record.calls):
        # Nothing says whether it covers the last answer or all of them, and either way it is all that is known.
        whole = ModelCall(response.get("model"), read_usage(usage), step=record.calls[-1].step)
        whole.summed = len(record.calls) > 1 and not response
        record.calls = [whole]
    if messages is not None:
        record.last_at = max(
            filter(None, [record.started_at, *(c.at for c in record.calls or ())]), default=None
        )
    return record


def _logged_messages(request: dict[str, Any], logged: dict[str, Any], options: ReadOptions) -> Any:
    if options.messages_field:
        return maybe_json(_named(logged, options.messages_field))
    if "messages" in request:
        return maybe_json(request["messages"])
    fields = _message_fields(logged)
    if len(fields) > 1:
        raise Unreadable(f"it has messages in {' and '.join(fields)}. Choose one with --messages-field")
    return logged[fields[0]] if fields else None


def _message_fields(logged: dict[str, Any]) -> list[str]:
    fields = [field for field, value in logged.items() if isinstance(value, list) and is_messages(value)]
    return [field for field in fields if field != "tools"] + ["request"] * bool(
        dig(logged, "request", "messages")
    )


def _logged_id(logged: dict[str, Any], options: ReadOptions) -> object:
    if options.id_fields:
        return "/".join(_id(_named(logged, field)) for field in options.id_fields)
    given = next((logged[field] for field in ID_FIELDS if logged.get(field) not in (None, "")), None)
    # The same line always gets the same id, so importing it twice changes nothing.
    digest = (
        "" if given is not None else hashlib.sha256(json.dumps(logged, sort_keys=True).encode()).hexdigest()
    )
    return f"log-{digest[:24]}" if digest else given


def _read_messages(messages: object, step: str, day_first: bool | None) -> tuple[list[Turn], list[ModelCall]]:
    if not isinstance(messages, list):
        raise Unreadable("its messages are not a list")
    turns, calls = [], []
    for number, message in enumerate(messages, 1):
        try:
            read = read_message(message)
            get = message.get if isinstance(message, dict) else {}.get
            own_step = _text(get("step"), "has a step that") or step
            if get("usage") or any(turn.role == "assistant" for turn in read):
                at: datetime | None = read_time(get("at"), day_first=day_first)
                model = _text(get("model"), "has a model that")
                calls.append(ModelCall(model, read_usage(get("usage")), at, own_step))
        except Unreadable as error:
            raise Unreadable(f"message {number} {error}") from None
        for turn in read:
            turn.step = own_step
        turns += read
    return turns, calls


def _outcome(name: str, value: object) -> bool | str | None:
    if (flag := read_flag(value)) is not None:
        return flag
    try:
        amount = read_dollars(value)
    except Unreadable:
        raise Unreadable(
            f"the outcome {name[:60]!r} is neither true, false nor an amount in dollars"
        ) from None
    return None if amount is None else format(amount, "f") if amount else False


def _id(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) not in {str, int} or not str(value).strip():
        raise Unreadable("it needs an `id`, as text or a whole number")
    return str(value).strip()


def _flag(value: object, what: str) -> bool | None:
    if value is None:
        return None
    if (flag := read_flag(value)) is None:
        raise Unreadable(f"{what} is neither true nor false")
    return flag


def _text(value: object, what: str) -> str | None:
    if not (value is None or isinstance(value, str)):
        raise Unreadable(f"{what} is not text")
    return value or None


def _object(holder: dict[str, Any], field: str) -> dict[str, Any]:
    value = holder.get(field)
    if not (value is None or isinstance(value, dict)):
        raise Unreadable(f"`{field}` is not an object")
    return value or {}


def _at(logged: dict[str, Any], path: str) -> Any:
    return logged[path] if path in logged else dig(logged, *path.split("."))


def _named(logged: dict[str, Any], path: str) -> Any:
    if (value := _at(logged, path)) is None:
        raise Unreadable(f"it has no field {path!r}")
    return value
