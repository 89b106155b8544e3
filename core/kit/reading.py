"""Reading JSON that comes from outside, within limits."""

import re
from array import array
from itertools import accumulate
from typing import Any

import msgspec

MAX_DEPTH = 100
MAX_VALUES = 2_000_000

NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
# Text cut in the middle of an emoji leaves half of a surrogate pair, which is not worth losing a record for.
ESCAPES = re.compile(rb"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(\\u[dD][89a-fA-F]\w\w)")


class Unreadable(ValueError):
    """The input cannot be used. The message is the cause, in words for whoever sent it."""


class TooLarge(Unreadable):
    pass


def decode_json(data: bytes | str, *, max_values: int = MAX_VALUES) -> Any:
    """The limits are checked first, since a small body can unfold into very many objects."""
    data = (data.encode(errors="replace") if isinstance(data, str) else data).removeprefix(b"\xef\xbb\xbf")
    if len(data) > max_values or data.count(b"[") + data.count(b"{") > MAX_DEPTH:
        check_structure(data, max_values)
    if b"\\ud" in data or b"\\uD" in data:
        data = ESCAPES.sub(lambda found: b"\\ufffd" if found[1] else found[0], data)
    try:
        return msgspec.json.decode(data)
    except ValueError as error:
        if data.decode(errors="ignore").encode() != data:
            raise Unreadable("it is not UTF-8") from None
        raise Unreadable(f"it is not JSON ({str(error).removeprefix('JSON is malformed: ')})") from None


def check_structure(data: bytes, max_values: int) -> None:
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    brackets = outside_strings.translate(STEPS, b",")
    if len(outside_strings) - len(brackets) // 2 > max_values:
        raise TooLarge(f"it has more than {max_values:,} values")
    if max(accumulate(array("b", brackets)), default=0) > MAX_DEPTH:
        raise TooLarge(f"it is nested more than {MAX_DEPTH} levels deep")
