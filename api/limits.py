"""How much of the API one sender may take.

The counts are this process's own, so that they cost no round trip and hold while Redis is down.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable
from math import ceil
from time import monotonic
from typing import Generic, TypeVar

from ..core.kit.refusals import Refusal, RefusalCode

STRANGERS_SHARE = 10
MOST_REMEMBERED = 100_000
MOST_SOCKETS = 200
# A request this small is never turned away for want of room, and anything larger needs a key.
SMALL_BYTES = 256 * 1024
ROOM_BYTES = 160 * 1024 * 1024
ROOM_BYTES_A_WORKSPACE = ROOM_BYTES // 2

T = TypeVar("T")


class Busy(Refusal):
    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(RefusalCode.RATE_LIMITED, message, f"Nothing was done. Try again in {seconds} s.")
        self.seconds = seconds


class _Recent(OrderedDict[str, T], Generic[T]):
    def put(self, name: str, value: T) -> None:
        self[name] = value
        self.move_to_end(name)
        if len(self) > MOST_REMEMBERED:
            self.popitem(last=False)


class Limits:
    """A sender is a key or a session once that has been accepted. Until then it is an address, with less allowed."""

    def __init__(self, requests_per_minute: int, clock: Callable[[], float] = monotonic) -> None:
        self._most, self._clock = requests_per_minute, clock
        self._is_valid, self._left = _Recent[bool](), _Recent[tuple[float, float]]()
        self._sockets, self._bytes = Counter[str](), Counter[str]()

    def accept(self, credential: str, is_valid: bool) -> None:
        self._is_valid.put(credential, is_valid)

    def count_request(self, credential: str, address: str) -> None:
        """A minute's worth may come at once, and the allowance comes back evenly.

        A fixed window would ask for waits of up to a minute, and an OTLP exporter drops its batch after 10 s.
        """
        sender, most, whose = credential, self._most, "with this key or sign-in"
        if not self._is_valid.get(credential):
            # Apart from the rest, so that a program left running with a revoked key locks no neighbour out.
            is_untried = credential and credential not in self._is_valid
            sender = f"{address} untried" if is_untried else address
            most, whose = most // STRANGERS_SHARE, "from this address without a valid key"
        now = self._clock()
        left, counted_at = self._left.get(sender, (most, now))
        left = min(most, left + (now - counted_at) * most / 60)
        if left < 1:
            raise Busy(f"More than {most:,} requests a minute came {whose}.", ceil((1 - left) * 60 / most))
        self._left.put(sender, (left - 1, now))

    def open_socket(self, credential: str, address: str) -> str:
        """Whose it counts as, for closing it."""
        sender = credential if self._is_valid.get(credential) else address
        if self._sockets[sender] >= MOST_SOCKETS:
            raise Busy(f"{MOST_SOCKETS} WebSockets are open already.", 5)
        self._sockets[sender] += 1
        return sender

    def close_socket(self, sender: str) -> None:
        self._sockets -= Counter({sender: 1})

    def take_room(self, workspace_uid: str, size: int) -> None:
        own, everyones = self._bytes[workspace_uid], self._bytes.total()
        if own + size > ROOM_BYTES_A_WORKSPACE or everyones + size > ROOM_BYTES:
            raise Busy("Too many large requests are under way.", 2)
        self._bytes[workspace_uid] += size

    def give_back_room(self, workspace_uid: str, size: int) -> None:
        self._bytes -= Counter({workspace_uid: size})
