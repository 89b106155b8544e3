"""Braintrust's project logs, from exported files and through a connection."""

from collections.abc import Sequence
from typing import Any

from .. import Connector, FileFormat, Read, ReadOptions, hookimpl
from .connector import Braintrust
from .spans import is_span, read_span, read_spans

REPLY_FIELDS = {"events", "data", "cursor", "schema", "realtime_state", "freshness_state", "warnings"}


@hookimpl
def duet_file_formats() -> Sequence[FileFormat]:
    return [FileFormat("braintrust", _recognises, _read_document)]


@hookimpl
def duet_connectors() -> Sequence[Connector]:
    return [Braintrust()]


def _recognises(document: dict[str, Any], _options: ReadOptions) -> bool:
    rows = _rows(document)
    is_last_page = rows == [] and document.keys() <= REPLY_FIELDS
    return is_span(document) or is_last_page or any(map(is_span, rows or ()))


def _read_document(document: dict[str, Any], options: ReadOptions) -> Read:
    rows = None if is_span(document) else _rows(document)
    return read_span(document, options.id_fields) if rows is None else read_spans(rows, options.id_fields)


def _rows(reply: dict[str, Any]) -> list[Any] | None:
    """The fetch route has them in `events`, and a query in `data`."""
    return next((reply[field] for field in ("events", "data") if isinstance(reply.get(field), list)), None)
