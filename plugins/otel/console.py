"""The Python SDK's console exporters print one indented object after another, which is neither JSON nor JSON Lines."""

import re
from collections.abc import Iterator
from typing import IO, Any

from .. import Unreadable, decode_json

BOM = b"\xef\xbb\xbf"
HEAD_BYTES = 64 * 1024
# The exact indentation tells it from a list of such objects, which is ordinary JSON.
OPENING = re.compile(
    rb'^\{\r?\n {4}(?:"name": .*\n {4}"context": \{\r?\n {8}"trace_id": "0x'
    rb'|"body": .*\n(?: {4}.*\n)*? {4}"severity_number": )',
    re.MULTILINE,
)


def unpack(file: IO[bytes]) -> Iterator[dict[str, Any]] | None:
    if not OPENING.search(file.read(HEAD_BYTES).removeprefix(BOM)):
        return None
    file.seek(0)
    return map(_decoded, _objects(file))


def _objects(file: IO[bytes]) -> Iterator[bytes]:
    """Lines between them are whatever else the program printed."""
    lines: list[bytes] = []
    for line in file:
        bare = line.removeprefix(BOM).rstrip()
        if bare == b"{" and lines:
            yield b"".join(lines)
            lines = []
        if bare == b"{" or lines:
            lines.append(line)
        if bare == b"}" and lines:
            yield b"".join(lines)
            lines = []
    if lines:
        yield b"".join(lines)


def _decoded(text: bytes) -> Any:
    """Raising would lose the rest of the file, while an error in a document's place rejects only that one."""
    try:
        return decode_json(text)
    except Unreadable as error:
        return error
