"""Reading one conversation, in the route's shape or from a log whose fields have other names."""

import hashlib
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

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


def read_sent(sent: Any) -> list[Item]:
    record = _read_record(sent, None)
    if not (exchange := _object(sent, "exchange")):
        if record == Record(record.id) and (unknown := set(sent) - {"id", "ending", *OWN_FIELDS}):
            raise Unreadable(f"it has no known field beside `id`, only {min(unknown)[:60]!r}")
        return [record]
    if not exchange.get("at"):
        raise Unreadable("`exchange.at` is required")
    call = _read_exchange(record.id, exchange)
    return [call] if record == Record(record.id) else [record, call]


def _read_exchange(conversation_id: str, exchange: dict[str, Any]) -> Fragment:
    """One model call, from a sender that keeps no state. Duet joins a conversation's exchanges as it does spans."""
    request, response = _object(exchange, "request"), _object(exchange, "response")
    exchange_id = _id(exchange.get("id"))
    return Fragment(
        trace=hashlib.sha256(f"{conversation_id}\x00{exchange_id}".encode()).hexdigest()[:32],
        id="exchange",
        kind=Kind.MODEL,
        conversation=conversation_id,
        step=_text(exchange.get("step"), "`exchange.step`"),
        started_at=read_time(exchange.get("at")),
        failed=_flag(exchange.get("failed"), "`exchange.failed`"),
        requested_model=_text(request.get("model"), "the request's model"),
        model=_text(response.get("model"), "the response's model"),
        usage=read_usage(response.get("usage")),
        input=read_turns(request.get("messages")),
        output=read_output(response) if response.get("choices") else [],
        tools=read_tools(request.get("tools")),
        parameters=read_parameters(_object(request, "parameters") | request),
    )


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


def read_logged(logged: dict[str, Any], options: ReadOptions) -> Iterator[Item]:
    """A log may have `model`, `tools` and `usage` beside its messages."""
    holders: list[Any] = [logged.get("response"), logged]
    response: dict[str, Any] = next((each for each in holders if dig(each, "choices", 0, "message")), {})
    request = logged["request"] if dig(logged, "request", "messages") else logged
    messages = _logged_messages(request, logged, options)
    times = (logged.get(field) for field in TIME_FIELDS)
    when = _named(logged, options.time_field) if options.time_field else next(filter(None, times), None)
    outcomes = {name: _at(logged, field) for name, field in options.outcome_fields.items()}
    own = {"model": request.get("model"), "tools": request.get("tools"), "parameters": request}
    sent = logged | {
        # On a line that is one call, `id` is more often the call's than its conversation's.
        "id": _logged_id(logged, options, ID_FIELDS[1:] + ID_FIELDS[:1] if response else ID_FIELDS),
        "started_at": when,
        "messages": messages,
        "config": own | _object(logged, "config"),
        "outcomes": _object(logged, "outcomes") | {name: v for name, v in outcomes.items() if v is not None},
    }
    if response:
        # Other lines may be other calls of the same conversation, and each of them was paid for.
        news = _read_record(sent | dict.fromkeys(["messages", "config", "started_at", "cost"]), None)
        exchange = {
            "id": _digest(logged),
            "at": read_time(when or response.get("created"), day_first=options.day_first),
            "request": request | {"messages": messages},
            "response": {"usage": logged.get("usage")} | response,
        }
        call = _read_exchange(news.id, exchange)
        call.cost = read_dollars(logged.get("cost"))
        yield call
        if news != Record(news.id):
            yield news
        return

    record = _read_record(sent, options.day_first)
    if logged.get("usage") and record.calls is not None and not any(call.usage for call in record.calls):
        # Nothing says whether it covers the last answer or all of them, and either way it is all that is known.
        last, several = (record.calls or [ModelCall()])[-1], len(record.calls) > 1
        record.calls = [ModelCall(last.model, read_usage(logged["usage"]), step=last.step, summed=several)]
    if messages is not None:
        record.last_at = max(
            filter(None, [record.started_at, *(c.at for c in record.calls or ())]), default=None
        )
    yield record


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


def _logged_id(logged: dict[str, Any], options: ReadOptions, usual_fields: tuple[str, ...]) -> object:
    if options.id_fields:
        return "/".join(_id(_named(logged, field)) for field in options.id_fields)
    given = next((logged[field] for field in usual_fields if logged.get(field) not in (None, "")), None)
    return f"log-{_digest(logged)}" if given is None else given


def _digest(logged: dict[str, Any]) -> str:
    """The same line always gets the same id, so importing it twice changes nothing."""
    return hashlib.sha256(json.dumps(logged, sort_keys=True).encode()).hexdigest()[:24]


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
