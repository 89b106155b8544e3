"""Where a model or an agent answers, as a plain value."""

import re
from dataclasses import dataclass, field

from yarl import URL

from .pricing import Price

DEFAULT_CONCURRENCY = 8
DEFAULT_TIMEOUT_SECONDS = 120
SHORTEST_KEY = 8
BEARER_HEADER = "authorization"
SECRET_NAME = re.compile(r"(?i)key|token|secret|sig|code|auth|pass|credential")
RANDOM_VALUE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z]).*[A-Za-z0-9+/_]{20}")


@dataclass(frozen=True)
class Endpoint:
    name: str
    """What reasons and refusals call it."""
    url: str
    model: str | None
    key: str | None = field(default=None, repr=False)
    price: Price | None = None
    trusted: bool = False
    """The operator's own providers are exempt from the address guard."""
    concurrency: int = DEFAULT_CONCURRENCY
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    key_header: str = BEARER_HEADER

    @property
    def headers(self) -> dict[str, str]:
        # Uncompressed, so that events are not held back, and a cap on bytes received is also a cap on memory.
        headers = {"content-type": "application/json", "accept-encoding": "identity"}
        if self.key:
            headers[self.key_header] = f"Bearer {self.key}" if self.key_header == BEARER_HEADER else self.key
        return headers

    @property
    def secrets(self) -> list[str]:
        return [*filter(None, [self.key]), *secrets_in_query(URL(self.url)).values()]


def secrets_in_query(url: URL) -> dict[str, str]:
    return {
        name: value
        for name, value in url.query.items()
        if len(value) >= SHORTEST_KEY and (SECRET_NAME.search(name) or RANDOM_VALUE.match(value))
    }


def base_url(url: URL) -> str:
    """One spelling for an API root, whether it was pasted with the route or a final slash or neither."""
    path = url.raw_path.rstrip("/").removesuffix("/chat/completions")
    return str(url.with_path(path, encoded=True, keep_query=True))


def completions_url(base: str) -> str:
    url = URL(base)
    return str(url.with_path(url.raw_path.rstrip("/") + "/chat/completions", encoded=True, keep_query=True))
