"""A call as a record. A report is first made to look like a listed call, so that both give the same one."""

from datetime import datetime
from typing import Any

from .. import Record, Scalar, Unreadable, dig, maybe_json, read_metadata, read_time
from .assistants import cast_of, snapshot_of
from .costs import read_costs
from .privacy import Mask
from .transcript import messages_of, read_transcript

REPORT = "end-of-call-report"
CALL_TYPES = {"inboundPhoneCall", "outboundPhoneCall", "webCall", "vapi.websocketCall"}


def is_call(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return str(value.get("type")) in CALL_TYPES or (
        "orgId" in value and not value.keys().isdisjoint(("endedReason", "assistantId", "squadId", "costs"))
    )


def has_ended(call: dict[str, Any]) -> bool:
    return call.get("status") == "ended" or bool(call.get("endedAt") or call.get("endedReason"))


def read_report(report: dict[str, Any]) -> Record:
    call = report.get("call")
    if not isinstance(call, dict):
        raise Unreadable("the report has no `call`")
    # The embedded call is as it was when it began.
    news = {field: value for field, value in report.items() if value and field != "call"}
    return read_call(call | news | {"id": call.get("id"), "status": "ended"})


def read_call(call: dict[str, Any]) -> Record:
    if not (isinstance(call.get("id"), str) and call["id"].strip()):
        raise Unreadable("the call has no `id`")
    reason = call.get("endedReason")
    record = Record(
        call["id"], ended=has_ended(call), ending=reason if isinstance(reason, str) and reason else None
    )
    record.started_at = read_time(call.get("startedAt") or call.get("createdAt"))
    record.last_at = read_time(call.get("endedAt")) or _last_message_at(call)

    mask, cast = Mask(call), cast_of(call)
    turns, prompts = read_transcript(messages_of(call), cast)
    steps = list(prompts)
    if record.ended:
        record.calls, record.cost = read_costs(call, cast, steps, turns, record.started_at)
    snapshots = [snapshot_of(step, cast.model_of(step), prompts[step], record.calls or []) for step in steps]
    record.snapshots = [mask.snapshot(snapshot) for snapshot in snapshots]
    for turn in turns:
        turn.snapshot = (steps.index(turn.step) or None) if turn.role == "assistant" else None
    record.turns = [mask.turn(turn) for turn in turns] or None
    record.metadata = mask.metadata(_metadata(call))
    return record


def _last_message_at(call: dict[str, Any]) -> datetime | None:
    times = (dig(message, field) for message in messages_of(call) for field in ("time", "endTime"))
    return read_time(max((time for time in times if isinstance(time, int | float)), default=None) or None)


def _metadata(call: dict[str, Any]) -> dict[str, Scalar]:
    found = read_metadata("endedReason", call.get("endedReason"))
    for holder in (call.get("assistant"), call.get("assistantOverrides"), call):
        found |= read_metadata("metadata", dig(holder, "metadata"))
    for field in ("successEvaluation", "structuredData"):
        found |= read_metadata(f"analysis.{field}", maybe_json(dig(call, "analysis", field)))
    outputs = dig(call, "artifact", "structuredOutputs")
    for key, output in outputs.items() if isinstance(outputs, dict) else ():
        found |= read_metadata(f"structuredOutputs.{dig(output, 'name') or key}", dig(output, "result"))
    return found
