"""Where a model or an agent answers, as a plain value."""

from dataclasses import dataclass, field

from yarl import URL

from .pricing import Price

DEFAULT_CONCURRENCY = 8
DEFAULT_TIMEOUT_SECONDS = 120
SHORTEST_KEY = 8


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

    @property
    def secrets(self) -> list[str]:
        """The key, and whatever in the URL's query is long enough to be one."""
        in_query = [value for value in URL(self.url).query.values() if len(value) >= SHORTEST_KEY]
        return [*filter(None, [self.key]), *in_query]


def base_url(url: URL) -> str:
    """One spelling for an API root, whether it was pasted with the route or a final slash or neither."""
    path = url.raw_path.rstrip("/").removesuffix("/chat/completions")
    return str(url.with_path(path, encoded=True, keep_query=True))


def completions_url(base: str) -> str:
    url = URL(base)
    return str(url.with_path(url.raw_path.rstrip("/") + "/chat/completions", encoded=True, keep_query=True))
