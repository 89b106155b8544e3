"""What a plugin offers. It is handed plain values and returns plain values, and never sees the database."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import IO, Any, Protocol

from .values import Item, Rejected

Read = Iterable[Item | Rejected]


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about a file's fields, as dotted paths. A format uses those that make sense for it."""

    id_fields: Sequence[str] = ()
    messages_field: str | None = None
    time_field: str | None = None
    outcome_fields: Mapping[str, str] = field(default_factory=dict)
    """By the outcome's name."""
    day_first: bool | None = None


@dataclass(frozen=True)
class FileFormat:
    name: str
    """Also the source of the conversations that it reads."""
    recognises: Callable[[dict[str, Any], ReadOptions], bool]
    """Asked about a document: a line of JSON Lines, an item of a JSON list, or a whole JSON object."""
    read: Callable[[dict[str, Any], ReadOptions], Read]
    """It may raise `Unreadable` to reject the whole document."""
    unpack: Callable[[IO[bytes]], Iterator[dict[str, Any]] | None] | None = None
    """For files that are not JSON: the documents in the file, or None if it is not of this format."""
    last_resort: bool = False
    """Asked only after the others, because it recognises a lot."""


@dataclass(frozen=True)
class Delivery:
    body: bytes
    """Already decompressed, and within the size limit."""
    content_type: str
    """In lower case, without parameters."""
    query: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Receipt:
    stored: int
    rejected: Sequence[Rejected]


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    content_type: str = "application/json"


@dataclass(frozen=True)
class Receiver:
    """A route under `/api/agents/{uid}/`. Duet authenticates, decompresses and stores, and only then replies."""

    source: str
    path: str
    read: Callable[[Delivery], Read]
    """It may raise `Unreadable` to refuse the whole request."""
    acknowledge: Callable[[Delivery, Receipt], Reply] | None = None
    refuse: Callable[[Delivery, int, str], Reply] | None = None
    """Given an HTTP status and a message, and a delivery whose body may be empty. Both default to Duet's JSON."""
    key_header: str | None = None
    """A header that may carry the API key, for a sender that cannot set Authorization."""


class SyncFailed(Exception):
    """The outside service could not be used. The message is shown to the workspace, so it holds no secret."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Link(Protocol):
    """A connection, as its connector sees it."""

    @property
    def key(self) -> str: ...

    @property
    def settings(self) -> Mapping[str, str]: ...

    @property
    def since(self) -> datetime:
        """How far back the backfill goes."""

    def now(self) -> datetime: ...

    async def request(
        self,
        method: str,
        path: str,
        *,
        headers: Mapping[str, str],
        params: Mapping[str, Any] | None = None,
        json: Any = None,
        spacing: float = 0,
    ) -> Any:
        """The JSON answer from a path under the connection's URL, or `SyncFailed`.

        It guards the address, keeps deadlines, and retries 429 and 5xx as Retry-After asks. It starts no sooner
        than `spacing` seconds after the request before it. An answer past the size limit has the status 413.
        """


@dataclass(frozen=True)
class Batch:
    items: Sequence[Item | Rejected]
    cursor: dict[str, Any]
    """JSON, stored in one transaction with the items. The next sync, or this one if it is killed, starts from it."""


@dataclass(frozen=True)
class Setting:
    name: str
    description: str
    required: bool = False


class Connector(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def default_url(self) -> str: ...

    @property
    def settings(self) -> Sequence[Setting]: ...

    async def check(self, link: Link) -> None:
        """Raise `SyncFailed` unless the key and the settings work."""

    def sync(self, link: Link, cursor: dict[str, Any]) -> AsyncIterator[Batch]:
        """All that is new or changed since the cursor, which is empty at first. Repeating an item is harmless."""


@dataclass(frozen=True)
class Importers:
    file_formats: Sequence[FileFormat] = ()
    receivers: Sequence[Receiver] = ()
    connectors: Sequence[Connector] = ()
