"""OpenTelemetry's spans and log records: OTLP over HTTP, and exported files."""

from collections.abc import Sequence
from typing import Any

from .. import FileFormat, Read, ReadOptions, Receiver, hookimpl
from .console import unpack
from .documents import entries_in, recognises
from .fragments import read_entries
from .routes import LOGS, TRACES, refuse


@hookimpl
def duet_file_formats() -> Sequence[FileFormat]:
    return [FileFormat("otel", recognises, _read_document, unpack)]


@hookimpl
def duet_receivers() -> Sequence[Receiver]:
    return [Receiver("otel", route.path, route.read, route.acknowledge, refuse) for route in (TRACES, LOGS)]


def _read_document(document: dict[str, Any], options: ReadOptions) -> Read:
    return read_entries(entries_in(document), options.id_fields)
