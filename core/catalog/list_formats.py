"""Providers' lists of models: where each is, how it pages, and what an entry says."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from yarl import URL

from ..chat.endpoints import BEARER_HEADER
from ..chat.pricing import Rates
from ..kit.reading import Unreadable
from ..kit.text import name_problem, tidy
from .prices import MAX_RATE
from .tables import ListFormat

# OpenAI's list gives no capabilities, so names have to do. Fine-tuned models are the operator's own business.
NOT_FOR_AGENTS = re.compile(
    r"^(ft:|babbage|davinci)|\b(audio|dall-e|embedding|image|moderation|realtime|sora|transcribe|tts|whisper)\b"
)


@dataclass(frozen=True)
class Entry:
    name: str
    is_offered: bool
    shutdown_date: date | None = None
    rates: Rates | None = None


@dataclass(frozen=True)
class Format:
    root_suffix: str
    """What to take off the base URL's path before adding `route`."""
    route: str
    entries_key: str | None
    """None for a bare array."""
    read_entry: Callable[[Mapping[str, Any]], Entry]
    query: Mapping[str, str] = field(default_factory=dict)
    cursor_key: str | None = None
    cursor_parameter: str = ""
    key_header: str = BEARER_HEADER

    def url(self, base_url: str, cursor: str | None) -> str:
        base = URL(base_url)
        path = base.raw_path.rstrip("/").removesuffix(self.root_suffix) + self.route
        query = {**self.query, **({self.cursor_parameter: cursor} if cursor else {})}
        return str(base.with_path(path, encoded=True, keep_query=True).extend_query(query))

    def read_page(self, body: Any) -> tuple[list[Entry], str | None]:
        """Its entries, but for any without a usable name, and the cursor of the next page."""
        fields = body if isinstance(body, dict) else {}
        # Google leaves an empty array out.
        items = fields.get(self.entries_key, [] if body == {} else None) if self.entries_key else body
        if not isinstance(items, list):
            raise Unreadable(
                f"it has no array `{self.entries_key}`" if self.entries_key else "it is no array"
            )
        cursor = fields.get(self.cursor_key) or None
        if not (cursor is None or isinstance(cursor, str)) or (fields.get("has_more") and not cursor):
            raise Unreadable("it goes on to another page in a way that this format does not")
        entries = (self.read_entry(item) for item in items if isinstance(item, dict))
        return [entry for entry in entries if not name_problem(entry.name)], cursor


def _openai(item: Mapping[str, Any]) -> Entry:
    name = _name(item.get("id"))
    return Entry(name, not NOT_FOR_AGENTS.search(name), _date(item.get("shutdown_date")))


def _google(item: Mapping[str, Any]) -> Entry:
    name = _name(item.get("name")).removeprefix("models/")
    return Entry(name, _holds(item.get("supportedGenerationMethods"), "generateContent"))


def _together(item: Mapping[str, Any]) -> Entry:
    is_offered = (
        _holds(item.get("capabilities"), "CAPABILITY_CHAT")
        # Where features are left out, the tool probe will tell.
        and (item.get("features") is None or _holds(item["features"], "FEATURE_TOOL_CALLING"))
        and not str(item.get("status")).endswith(("_DEPRECATED", "_HIDDEN"))
    )
    # Its `id` is not what a call names it by.
    name = _name(item.get("serverlessEndpoint") or item.get("name"))
    return Entry(name, is_offered, rates=_rates(item.get("pricing"), "cachedInput"))


def _together_v1(item: Mapping[str, Any]) -> Entry:
    rates = _rates(item.get("pricing"), "cached_input")
    return Entry(_name(item.get("id")), item.get("type") == "chat", rates=rates)


def _name(value: object) -> str:
    return tidy(value) if isinstance(value, str) else ""


def _holds(values: object, wanted: str) -> bool:
    return isinstance(values, list) and wanted in values


def _date(value: object) -> date | None:
    if isinstance(value, str):
        with suppress(ValueError):
            return date.fromisoformat(value[:10])
    return None


def _rates(pricing: object, cached_key: str) -> Rates | None:
    if not isinstance(pricing, dict):
        return None
    input_, output, cached = (_rate(pricing.get(key)) for key in ("input", "output", cached_key))
    if input_ is None or output is None:
        return None
    return Rates(input_, output, cached if cached and cached <= input_ else None)


def _rate(value: object) -> Decimal | None:
    """A zero may stand for a price that is not by the token, and would make the model the cheapest of all."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= MAX_RATE:
        return None
    # Rounded, since a float arrives as 0.8800000000000001.
    return Decimal(str(round(value, 9))) or None


FORMATS = {
    ListFormat.OPENAI: Format("", "/models", "data", _openai),
    ListFormat.GOOGLE: Format(
        "/openai",
        "/models",
        "models",
        _google,
        query={"pageSize": "1000"},
        cursor_key="nextPageToken",
        cursor_parameter="pageToken",
        key_header="x-goog-api-key",
    ),
    ListFormat.TOGETHER: Format(
        "/v1",
        "/v2/supported-models",
        "data",
        _together,
        query={"product": "PRODUCT_SERVERLESS", "limit": "100"},
        cursor_key="next_cursor",
        cursor_parameter="after",
    ),
    ListFormat.TOGETHER_V1: Format("", "/models", None, _together_v1),
}
