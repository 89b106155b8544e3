"""Vapi's voice calls, from its webhook, from files and through a connection."""

import json
from collections.abc import Sequence
from typing import Any

from .. import (
    Connector,
    Delivery,
    FileFormat,
    Read,
    ReadOptions,
    Receipt,
    Receiver,
    Reply,
    Unreadable,
    decode_json,
    dig,
    hookimpl,
)
from .calls import REPORT, is_call, read_call, read_report
from .connector import Vapi


@hookimpl
def duet_file_formats() -> Sequence[FileFormat]:
    return [FileFormat("vapi", _recognises, _read_document)]


@hookimpl
def duet_receivers() -> Sequence[Receiver]:
    return [Receiver("vapi", "vapi", _read_delivery, _acknowledge, key_header="X-Vapi-Secret")]


@hookimpl
def duet_connectors() -> Sequence[Connector]:
    return [Vapi()]


def _recognises(document: dict[str, Any], _options: ReadOptions) -> bool:
    message = _message_in(document)
    is_about_a_call = "type" in message and bool(dig(message, "call", "orgId"))
    return is_call(document) or message.get("type") == REPORT or is_about_a_call


def _read_document(document: dict[str, Any], _options: ReadOptions) -> Read:
    return [read_call(document)] if is_call(document) else _read_message(_message_in(document))


def _read_delivery(delivery: Delivery) -> Read:
    return _read_message(dig(decode_json(delivery.body), "message"))


def _message_in(document: dict[str, Any]) -> dict[str, Any]:
    """A saved webhook request, with its envelope or without."""
    message = document.get("message")
    return message if isinstance(message, dict) else document


def _read_message(message: Any) -> Read:
    if not isinstance(dig(message, "type"), str):
        raise Unreadable("it is not one of Vapi's server messages, which have a `message.type`")
    return [read_report(message)] if message["type"] == REPORT else []


def _acknowledge(_delivery: Delivery, receipt: Receipt) -> Reply:
    if receipt.rejected:
        return Reply(400, json.dumps({"rejected": receipt.rejected[0].cause}).encode())
    # Vapi acts on some answers, during a live call: `results`, `destination`, `assistant`, even `error`.
    return Reply(200, b"{}")
