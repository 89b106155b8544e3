"""Reading what comes from outside, within limits."""

import re
import zlib
from array import array
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

MAX_DEPTH = 100
MAX_VALUES = 2_000_000
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
# Text cut in the middle of an emoji leaves half of a surrogate pair, which is not worth losing a record for.
SURROGATES = re.compile(rb"\\u[dD](?:[89abAB]\w\w\\u[dD][c-fC-F]\w\w|([89a-fA-F]\w\w))")
# Joining takes 80 bytes for each piece, so marks are split this many at a time.
MARKS_AT_ONCE = 256 * 1024

T = TypeVar("T")

_ANYTHING = msgspec.json.Decoder()
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class Unreadable(ValueError):
    """The input cannot be used. The message is the cause, in words for whoever sent it."""


class TooLarge(Unreadable):
    pass


def decode_json(data: bytes | str, *, max_values: int = MAX_VALUES) -> Any:
    """The limits are checked first, since a small body can unfold into very many objects."""
    data = (data.encode(errors="replace") if isinstance(data, str) else data).removeprefix(BYTE_ORDER_MARK)
    if len(data) > max_values or data.count(b"[") + data.count(b"{") > MAX_DEPTH:
        check_structure(data, max_values)
    return _decode(data, _ANYTHING)


def decode_fields(data: bytes) -> dict[str, msgspec.Raw]:
    """An object's fields, whose values are checked to be JSON and left unparsed."""
    if len(data) > MAX_VALUES:
        check_structure(data, MAX_VALUES)
    try:
        return _decode(data, _FIELDS)
    except RecursionError:
        raise TooLarge("it is nested too deeply") from None


def _decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError:
            return decoder.decode(without_lone_surrogates(data))
    except ValueError as error:
        if data.decode(errors="ignore").encode() != data:
            raise Unreadable("it is not UTF-8") from None
        if decoder is _FIELDS and isinstance(error, msgspec.ValidationError):
            raise Unreadable("it is not a JSON object") from None
        raise Unreadable(f"it is not JSON ({str(error).removeprefix('JSON is malformed: ')})") from None


def without_lone_surrogates(data: bytes) -> bytes:
    """JSON of the same length, with everything in the same place."""
    if b"\\ud" not in data and b"\\uD" not in data:
        return data
    mended = bytearray(data)
    for found in SURROGATES.finditer(data.replace(b"\\\\", b"  ")):
        if found[1]:
            mended[found.start() : found.end()] = b"\\ufffd"
    return bytes(mended)


def check_structure(data: bytes, max_values: int) -> None:
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE).replace(b'""', b"")
    brackets, commas, quotes = bytearray(), 0, 0
    for start in range(0, len(marks), MARKS_AT_ONCE):
        pieces = marks[start : start + MARKS_AT_ONCE].split(b'"')
        outside_strings = b"".join(pieces[quotes % 2 :: 2])
        quotes += len(pieces) - 1
        commas += outside_strings.count(b",")
        brackets += outside_strings.translate(STEPS, b",")
        if commas + (len(brackets) + 1) // 2 > max_values:
            raise TooLarge(f"it has more than {max_values:,} values")
    if max(accumulate(array("b", brackets)), default=0) > MAX_DEPTH:
        raise TooLarge(f"it is nested more than {MAX_DEPTH} levels deep")


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    """Undo a Content-Encoding, stopping as soon as the result passes the limit."""
    encoding = encoding.strip().lower()
    if encoding in {"", "identity"}:
        return body
    if encoding not in {"gzip", "deflate"}:
        raise Unreadable("its Content-Encoding is neither gzip nor deflate")
    # This window size accepts either header.
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        plain = stream.decompress(body, limit + 1)
    except zlib.error:
        raise Unreadable(f"it is not {encoding}, as its Content-Encoding says") from None
    size = len(plain)
    if size <= limit and stream.eof and not stream.unused_data:
        return plain
    # The error would keep it for as long as its traceback lives.
    del plain
    if size > limit:
        raise TooLarge(f"it is larger than {limit >> 20} MiB once decompressed")
    raise Unreadable(f"it is not one whole {encoding} stream")
