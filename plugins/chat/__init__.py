"""Conversations as Chat Completions messages: Duet's own route, and logs of such messages in files."""

from collections.abc import Sequence

from .. import Delivery, FileFormat, Read, ReadOptions, Receiver, Rejected, Unreadable, decode_json, hookimpl
from .records import read_logged, read_sent, recognises


@hookimpl
def duet_file_formats() -> Sequence[FileFormat]:
    return [FileFormat("chat", recognises, _read_document, last_resort=True)]


@hookimpl
def duet_receivers() -> Sequence[Receiver]:
    return [Receiver("chat", "conversations", _read_delivery)]


def _read_document(document: dict[str, object], options: ReadOptions) -> Read:
    return read_sent(document) if "exchange" in document else read_logged(document, options)


def _read_delivery(delivery: Delivery) -> Read:
    sent = decode_json(delivery.body)
    for number, conversation in enumerate(sent if isinstance(sent, list) else [sent], 1):
        try:
            yield from read_sent(conversation)
        except Unreadable as error:
            yield Rejected(str(error), f"item {number}")
