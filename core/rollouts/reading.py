"""From a record to an exchange: pricing its calls, reading its text, and masking it. There is no I/O here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Any

import msgspec

from ..chat.pricing import Price, Rates, total
from ..chat.usage import Usage
from ..conversations.dialects import (
    PARAMETERS,
    read_message,
    read_parameters,
    read_tools,
    read_turns,
    split_prompt,
)
from ..conversations.exchanges import Exchange
from ..conversations.histories import marks_of
from ..conversations.redaction import Redactor
from ..conversations.validation import turn_problems
from ..conversations.values import ModelCall, Snapshot, Turn
from ..kit.reading import Unreadable, decode_fields, decode_json
from ..kit.text import MAX_NAME_LENGTH, clip
from .records import SHED, Answers, RecordText, RequestRecord
from .tables import Upstream
from .upstreams import price_of

SETTINGS = frozenset({"tools", "functions", *PARAMETERS})
MILLISECOND = timedelta(milliseconds=1)
# A call to the operator's model costs what is metered, and one that failed is not.
FREE = Price((Rates(Decimal(0), Decimal(0)),))


@dataclass(slots=True)
class Read:
    """Nothing in it but `record` and `exchange.labelled` holds unredacted text."""

    record: RequestRecord
    exchange: Exchange
    """It has calls if the model said or charged anything."""
    cost: Decimal | None = None
    failover_cost: Decimal | None = None
    error: str | None = None
    failover_cause: str | None = None
    not_logged: str | None = None
    answers: Answers | None = None


class Reader:
    """For one batch of one agent. It sends the same tools and parameters each time, so they are read once."""

    def __init__(self, redactor: Redactor, upstreams: Sequence[Upstream]) -> None:
        self._redactor = redactor
        self._models = {each.uid: each.model for each in upstreams}
        self._prices = {each.uid: FREE if each.model_uid else price_of(each) for each in upstreams}
        self._settings: dict[tuple[tuple[str, bytes], ...], tuple[Any, Any]] = {}

    def read(self, record: RequestRecord, text: RecordText | None) -> Read:
        ended_at = record.started_at + MILLISECOND * (record.latency_ms or 0)
        exchange = Exchange(self._redactor.mask_id(record.conversation_id or ""), record.started_at, ended_at)
        read, not_logged = Read(record, exchange), record.not_logged
        if record.upstream_uid is None:
            return read
        self._add_calls(read, record.upstream_uid)
        if text:
            try:
                self._add_text(read, text, self._models[record.upstream_uid])
            except Unreadable as error:
                not_logged = f"Its text could not be read: {error}."
        if record.was_served and not exchange.turns:
            read.not_logged = self._redacted(not_logged or SHED, exchange)
        read.error = record.error and self._redacted(record.error, exchange)
        read.failover_cause = record.failover_cause and self._redacted(record.failover_cause, exchange)
        return read

    def _add_calls(self, read: Read, upstream_uid: str) -> None:
        record, exchange = read.record, read.exchange

        def add(uid: str, usage: Usage | None, name: str | None = None) -> Decimal | None:
            is_name = name and name.isprintable() and len(name) <= MAX_NAME_LENGTH
            exchange.calls.append(ModelCall(name if is_name else self._models[uid], usage, record.started_at))
            return self._prices[uid].cost(usage) if usage else None

        if record.failed_call:
            exchange.cost = read.failover_cost = add(*record.failed_call)
        if record.was_served:
            read.cost = add(upstream_uid, record.usage, record.answered_as)
            if record.tariff and record.usage:
                read.cost = record.tariff.charge(record.usage)
            exchange.cost = total([read.failover_cost, read.cost]) if record.failed_call else read.cost

    def _add_text(self, read: Read, text: RecordText, model: str) -> None:
        exchange, placeholders = read.exchange, self._redactor.placeholders
        snapshot, sent = self._request(text.request, model)
        served, answer = _answer(text.served_answer), _answer(text.answer)
        turns = sent + served + answer
        if cause := next(turn_problems(turns), None):
            raise Unreadable(cause)
        marks = marks_of(turns, placeholders.key_for(exchange.conversation_id))
        exchange.labelled = self._redactor.mask_exchange(turns, snapshot)
        # A request that was refused adds no turns. Its text is read for what the error may quote of it.
        if read.record.was_served:
            exchange.turns, exchange.marks, exchange.snapshot = turns, marks, snapshot
            exchange.answered = bool(answer)
        if read.record.is_shadow:
            read.answers = Answers(next(iter(answer), None), next(iter(served), None))

    def _request(self, body: bytes, model: str) -> tuple[Snapshot, list[Turn]]:
        fields = decode_fields(body if body.isascii() else body.decode(errors="replace").encode())
        prompt, turns = split_prompt(read_turns(decode_json(bytes(fields["messages"]))))
        written = tuple((name, bytes(value)) for name, value in fields.items() if name in SETTINGS)
        if (settings := self._settings.get(written)) is None:
            given = {name: decode_json(value) for name, value in written}
            tools = read_tools(given.get("tools") or given.get("functions") or [])
            settings = self._settings[written] = (tools, read_parameters(given))
        return Snapshot(model, prompt, {}, *settings), turns

    def _redacted(self, cause: str, exchange: Exchange) -> str:
        """It is cut only afterwards, or half an address could get through."""
        (masked,) = self._redactor.mask_texts([cause], labelled=exchange.labelled)
        return clip(self._redactor.placeholders.reveal(masked, exchange.conversation_id))


def _answer(message: bytes) -> list[Turn]:
    return read_message(msgspec.json.decode(message)) if message else []
