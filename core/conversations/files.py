"""Reading a file of any format that a plugin knows, a record at a time."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from ..kit.reading import MAX_VALUES, TooLarge, Unreadable, decode_json
from .decoding import MAX_BODY_BYTES
from .protocols import FileFormat, Read, ReadOptions
from .validation import checked
from .values import Item, Rejected

MAX_DOCUMENT_BYTES = 256 * 1024 * 1024
LINES_TO_RECOGNISE = 20

Documents = Iterator[tuple[str, Any]]
"""Each after its position. One that could not be decoded is its `Unreadable`."""


def read_file(
    file: IO[bytes], formats: Sequence[FileFormat], options: ReadOptions
) -> Iterator[tuple[str, Item | Rejected]]:
    """Items and rejections, each after its source. Raises `Unreadable` if the file as a whole is no use."""
    formats = sorted(formats, key=lambda each: each.last_resort)
    chosen, seen = None, False
    try:
        for position, document in _documents(file, formats):
            seen = True
            if isinstance(document, dict):
                # The lines of a file are alike, so a damaged one is best explained by the format of its neighbours.
                chosen = next((each for each in formats if each.recognises(document, options)), chosen)
            if isinstance(document, Unreadable):
                yield "", Rejected(str(document), position)
            elif not isinstance(document, dict):
                yield "", Rejected("it is not a JSON object", position)
            elif chosen is None:
                names = ", ".join(each.name for each in formats)
                yield (
                    "",
                    Rejected(f"it is in none of the known formats ({names}). See --messages-field", position),
                )
            else:
                for item in _read_document(chosen, document, options):
                    if isinstance(item, Rejected):
                        item.position = ", ".join(filter(None, (position, item.position)))
                    yield chosen.name, item
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Unreadable("its gzip data is damaged or cut short") from None
    if not seen:
        raise Unreadable("it is empty")


def _read_document(format_: FileFormat, document: dict[str, Any], options: ReadOptions) -> Read:
    try:
        yield from map(checked, format_.read(document, options))
    except Unreadable as error:
        yield Rejected(str(error))


def _documents(file: IO[bytes], formats: Sequence[FileFormat]) -> Documents:
    start = _start_of(file)
    if start.startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=file)  # type: ignore[assignment]
        start = _start_of(file)
    for format_ in formats:
        if format_.unpack and (unpacked := format_.unpack(file)) is not None:
            return ((f"record {number}", document) for number, document in enumerate(unpacked, 1))
        file.seek(0)
    encoding = json.detect_encoding(start)
    # Escaping keeps a line that is not UTF-8 for rejection, but cannot stand for the bytes of wider encodings.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    return _json_documents(io.TextIOWrapper(file, encoding, errors))


def _start_of(file: IO[bytes]) -> bytes:
    start = file.read(4)
    file.seek(0)
    return start


def _json_documents(text: IO[str]) -> Documents:
    """JSON Lines is streamed. One JSON value laid out over many lines has to be read whole."""
    lines = _lines(text)
    first = list(islice(lines, LINES_TO_RECOGNISE))
    # In a laid-out value, a whole object on a line is indented or has a comma after it.
    has_whole_line = any(line[0] + line.rstrip()[-1] in {"{}", "[]"} for _, line in first)
    opens_a_list = bool(first) and first[0][1].strip() == "["
    if len(first) > 1 and has_whole_line and not opens_a_list:
        for number, line in chain(first, lines):
            yield from _spread(f"line {number}", _decode(line, MAX_BODY_BYTES))
    elif first:
        text.seek(0)
        whole = _decode(text.read(MAX_DOCUMENT_BYTES + 1), MAX_DOCUMENT_BYTES)
        if isinstance(whole, Unreadable):
            advice = (
                ". Write it as JSON Lines, which may be of any size" if isinstance(whole, TooLarge) else ""
            )
            raise Unreadable(f"{whole}{advice}")
        yield from _spread("", whole)


def _lines(text: IO[str]) -> Iterator[tuple[int, str]]:
    """Those that are not blank. Of an overlong line only enough is kept to refuse it."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_BODY_BYTES + 1), ""), 1):
        rest = line
        while len(rest) > MAX_BODY_BYTES and not rest.endswith("\n"):
            rest = text.readline(MAX_BODY_BYTES + 1)
        if (unmarked := line.lstrip("\ufeff")).strip():
            yield number, unmarked


def _decode(text: str, limit: int) -> Any:
    if len(text) > limit:
        return TooLarge(f"it is larger than {limit >> 20} MiB")
    try:
        return decode_json(
            text.encode(errors="surrogateescape"), max_values=MAX_VALUES * (limit // MAX_BODY_BYTES)
        )
    except Unreadable as error:
        return error


def _spread(position: str, value: Any) -> Documents:
    # A list of messages is one conversation, and any other list holds documents.
    if isinstance(value, list) and value and isinstance(value[0], dict) and "role" in value[0]:
        yield position, {"messages": value}
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _spread(", ".join(filter(None, (position, f"item {number}"))), item)
    else:
        yield position, value
