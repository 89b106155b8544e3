"""Why a call to a model got no answer, in words for the person who has to fix it."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp

from ..kit.addresses import AddressNotPublic
from ..kit.reading import Unreadable, decode_json
from ..kit.text import clip
from .echoes import Echo

TRANSIENT_STATUSES = {408, 409, 425, 429}
TOO_LONG = re.compile(
    r"(?i)context|too (long|large|many tokens)|token (count|limit)|max\w* .{0,30}(tokens|length)"
)


@dataclass
class CallFailed(Exception):
    reason: str
    transient: bool = True
    """Whether the same request might be answered later."""
    timed_out: bool = False
    retry_after: float | None = None
    rejected_parameter: str | None = None
    status: int | None = None

    def __str__(self) -> str:
        return self.reason

    @property
    def too_long(self) -> bool:
        """No status or code says that a request exceeds the context, so this goes by providers' wording."""
        return self.status == 413 or (self.status in {400, 422} and bool(TOO_LONG.search(self.reason)))


class GivenUp(CallFailed):
    """The call did not get all its tries, since the endpoint has stopped answering anything."""


def from_status(
    status: int,
    body: str,
    retry_after: str | None,
    now: datetime,
    *,
    secrets: Collection[str],
    parameters: Collection[str] = (),
) -> CallFailed:
    message, named = explain(body, secrets)
    said = f": {clip(message)}" if message.strip() else ""
    if status in {400, 422} and (parameter := _blamed(parameters, named, message)):
        return CallFailed(
            f"rejected the parameter {parameter}{said}", transient=False, rejected_parameter=parameter
        )
    if status == 429:
        what = "is rate limiting (HTTP 429)"
    elif status in {401, 403}:
        what = f"refused the API key (HTTP {status})"
    elif 300 <= status < 400:
        what = f"answered with a redirect, which is never followed (HTTP {status})"
    else:
        what = f"answered HTTP {status}"
    transient = status >= 500 or status in TRANSIENT_STATUSES
    return CallFailed(what + said, transient=transient, retry_after=_seconds(retry_after, now), status=status)


def from_transport(error: Exception) -> CallFailed:
    """Libraries' own messages quote the URL, which a workspace may not see, so only the kind is told."""
    match error if isinstance(error, aiohttp.ClientError) else error.__cause__:
        case aiohttp.ClientSSLError():
            return CallFailed("could not be reached: its TLS certificate was not accepted", transient=False)
        case aiohttp.ClientConnectorDNSError():
            return CallFailed("could not be reached: its host name does not resolve")
        case aiohttp.ClientConnectorError(os_error=cause) if cause.errno == AddressNotPublic().errno:
            return CallFailed(f"may not be called: {AddressNotPublic().strerror}", transient=False)
        case aiohttp.ClientConnectorError():
            return CallFailed("could not be reached: the connection was refused")
    return CallFailed("closed the connection without a whole HTTP answer")


def explain(body: str, secrets: Collection[str]) -> tuple[str, Any]:
    """An error body's message without the secrets that it may echo, and the parameter if it names one."""
    message, named = _read_error(body)
    for secret in secrets:
        message = Echo(secret).blanked_in(message.encode(errors="replace")).decode()
    return message, named


def _read_error(body: str) -> tuple[str, Any]:
    try:
        parsed = decode_json(body)
    except Unreadable:
        return body, None
    match parsed:
        case {"error": {"message": str(message)} as error} | [{"error": {"message": str(message)} as error}]:
            return message, error.get("param")
        case {"error": str(message)} | {"message": str(message)} | {"detail": str(message)}:
            return message, None
    return body, None


def _blamed(parameters: Collection[str], named: Any, message: str) -> str | None:
    if isinstance(named, str) and named in parameters:
        return named
    # The first one mentioned is the culprit. A later one is usually the suggested replacement.
    return next((word for word in re.findall(r"\w+", message[:2000]) if word in parameters), None)


def _seconds(retry_after: str | None, now: datetime) -> float | None:
    if retry_after is None:
        return None
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after.strip(), re.ASCII):
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds())
