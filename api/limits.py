"""How much of the API one sender may take.

The counts are this process's own, so that they cost no round trip and hold while Redis is down.
"""

from collections import Counter
from collections.abc import Callable
from math import ceil
from time import monotonic

from ..core.kit.refusals import Refusal, RefusalCode

WINDOW_SECONDS = 60
STRANGERS_SHARE = 10
MOST_KNOWN = 100_000
MOST_SOCKETS = 200
# A request this small is never turned away for want of room, and anything larger needs a key.
SMALL_BYTES = 256 * 1024
ROOM_BYTES = 160 * 1024 * 1024
ROOM_BYTES_A_SENDER = ROOM_BYTES // 2


class Busy(Refusal):
    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(RefusalCode.RATE_LIMITED, message, f"Nothing was done. Try again in {seconds} s.")
        self.seconds = seconds


class Limits:
    """A sender is a key or a session once that has been accepted. Until then it is an address, with less allowed."""

    def __init__(self, requests_per_minute: int, clock: Callable[[], float] = monotonic) -> None:
        self._most, self._clock = requests_per_minute, clock
        self._known: dict[str, None] = {}
        self._requests, self._window_ends = Counter[str](), 0.0
        self._sockets, self._bytes = Counter[str](), Counter[str]()

    def accept(self, credential: str, is_valid: bool) -> None:
        self._known.pop(credential, None)
        if is_valid:
            self._known[credential] = None
        if len(self._known) > MOST_KNOWN:
            del self._known[next(iter(self._known))]

    def count_request(self, credential: str, address: str) -> None:
        if (now := self._clock()) >= self._window_ends:
            self._requests, self._window_ends = Counter(), now + WINDOW_SECONDS
        sender, most, whose = (
            (credential, self._most, "with this key or sign-in")
            if credential in self._known
            else (address, self._most // STRANGERS_SHARE, "from this address without a valid key")
        )
        self._requests[sender] += 1
        if self._requests[sender] > most:
            raise Busy(
                f"More than {most:,} requests came in a minute {whose}.", ceil(self._window_ends - now)
            )

    def open_socket(self, sender: str) -> None:
        if self._sockets[sender] >= MOST_SOCKETS:
            raise Busy(f"{MOST_SOCKETS} WebSockets are open already.", WINDOW_SECONDS)
        self._sockets[sender] += 1

    def close_socket(self, sender: str) -> None:
        self._sockets -= Counter({sender: 1})

    def take_room(self, sender: str, size: int) -> None:
        if self._bytes[sender] + size > ROOM_BYTES_A_SENDER or self._bytes.total() + size > ROOM_BYTES:
            raise Busy("Too many large requests are under way.", 2)
        self._bytes[sender] += size

    def give_back_room(self, sender: str, size: int) -> None:
        self._bytes -= Counter({sender: size})
