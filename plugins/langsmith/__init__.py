"""LangSmith's runs, from its files and from its query API."""

from collections.abc import Sequence

from .. import Connector, FileFormat, hookimpl
from .files import read_document, recognises
from .parquet import unpack
from .sync import LangSmith


@hookimpl
def duet_file_formats() -> Sequence[FileFormat]:
    return [FileFormat("langsmith", recognises, read_document, unpack)]


@hookimpl
def duet_connectors() -> Sequence[Connector]:
    return [LangSmith()]
