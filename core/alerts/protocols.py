"""What a channel's plugin offers. It is handed plain values, and never sees the database or the channel's URL."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol


@dataclass(frozen=True)
class Notice:
    """An alert. Its words are free of control characters, but may be a customer's and must be sent as text."""

    uid: str
    kind: str
    title: str
    text: str
    """The only part that may have several lines."""
    facts: Mapping[str, str]
    workspace_uid: str
    workspace_name: str
    agent_uid: str | None
    subject_uid: str | None
    raised_at: datetime
    url: str = ""
    """Its page in the console. This alone is Duet's own, and may be sent as a link."""


@dataclass
class DeliveryFailed(Exception):
    """The reason is shown to the workspace, so it holds no secret."""

    reason: str
    transient: bool = False
    """Whether to try again."""
    retry_after: float | None = None
    gone: bool = False
    """The receiver wants no more, so the channel is disabled."""


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int | None
    security: Literal["starttls", "tls", "none"]
    ca_file: Path | None
    username: str | None
    password: str | None = field(repr=False)
    sender: str


class Courier(Protocol):
    """One attempt at a delivery, as its plugin sees it."""

    @property
    def delivery_uid(self) -> str:
        """The same on every attempt, so that a receiver can drop a repeat."""

    @property
    def now(self) -> datetime: ...

    @property
    def secret(self) -> str | None:
        """For a type that `signs`."""

    @property
    def recipient(self) -> str | None:
        """For a type that goes `to_members`, one member's email address."""

    @property
    def mail_server(self) -> MailServer | None:
        """The operator's, for a type that goes `to_members`."""

    async def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        """Send JSON to the channel's URL, guarded and within deadlines. Anything but a 2xx is `DeliveryFailed`."""


@dataclass(frozen=True)
class ChannelType:
    name: str
    description: str
    send: Callable[[Notice, Courier], Awaitable[None]]
    """One attempt. Duet keeps the log and retries."""
    signs: bool = False
    """Each channel gets a `whsec_` secret, which is shown once."""
    to_members: bool = False
    """It has no URL, and sends through the operator's mail server to each member who opted in."""
    host_problem: Callable[[str], str | None] | None = None
    """Given the host of a new URL, a sentence on why it cannot work, if it cannot."""
