"""Cutting a stream of bytes into server-sent events. Only CR and LF end a line, so nothing is decoded first."""

import re

from ..core.kit.reading import BYTE_ORDER_MARK

# A blank line. After LF, a lone CR at the very end may still be the first half of a CRLF.
EVENT_END = re.compile(rb"\n\r?\n|\r\r\n?|\n\r(?=[^\n])")
LONGEST_END = 3


class Framer:
    __slots__ = ("_after_cr", "rest")

    def __init__(self) -> None:
        self.rest = bytearray()
        """The start of an event whose end has not come."""
        self._after_cr = False

    def feed(self, received: bytes) -> list[bytes]:
        """The events that are now whole, each exactly as it came, with its blank line.

        One that ends in CR CR is not kept waiting. If the LF of a CRLF then follows, it is given by itself.
        """
        rest = self.rest
        if self._after_cr:
            self._after_cr = False
            if received.startswith(b"\n"):
                return [b"\n", *self.feed(received[1:])]
        if not rest and received.endswith(b"\n\n") and b"\r" not in received and received[-3:-2] != b"\n":
            return [event + b"\n\n" for event in received[:-2].split(b"\n\n")]
        searched = max(0, len(rest) - LONGEST_END)
        rest += received
        ends = [found.end() for found in EVENT_END.finditer(rest, searched)]
        events = [bytes(rest[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
        del rest[: ends[-1] if ends else 0]
        self._after_cr = not rest and bool(events) and events[-1].endswith(b"\r\r")
        return events


def read_event(event: bytes) -> tuple[bytes, bytes]:
    """Its name and its data. Both are empty for a comment."""
    if event.startswith(b"data: ") and event.find(b"\n") == len(event) - 2 and b"\r" not in event:
        return b"", event[6:].strip()
    name, data = b"", []
    for line in event.removeprefix(BYTE_ORDER_MARK).splitlines():
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif line.startswith(b"event:"):
            name = line[6:].strip()
    return name, b"\n".join(data).strip()
