"""A call's usage, from Braintrust's metrics and from the provider's own account of it."""

import sys
from typing import Any

from .. import Usage, count_usage, dig, read_usage

PROVIDER_USAGE: tuple[tuple[str | int, ...], ...] = (
    ("usage",),
    ("usageMetadata",),
    ("usage_metadata",),
    ("llm_output", "usage"),
    ("llm_output", "token_usage"),
    ("generations", 0, 0, "message", "usage_metadata"),
)
COUNTS = ("input", "output", "cached", "cache_write", "cache_write_1h", "caching_reported")


def read_tokens(metrics: dict[str, Any], output: Any) -> Usage | None:
    """Some SDKs leave the cache out of `prompt_tokens`, and only the response shows it when the cache is small.

    A streamed response may hold early counts, so it is believed only if it falls short in nothing.
    """
    measured = _from_metrics(metrics)
    for path in PROVIDER_USAGE:
        own = read_usage(dig(output, *path))
        if own and (not measured or all(getattr(own, name) >= getattr(measured, name) for name in COUNTS)):
            return own
    return measured


def _from_metrics(metrics: dict[str, Any]) -> Usage | None:
    get = metrics.get
    prompt, completion = get("prompt_tokens"), get("completion_tokens")
    total = get("tokens") or get("total_tokens")
    if completion is None and total == prompt:  # An embedding.
        completion = 0
    reasoning = _number(get("completion_reasoning_tokens"))
    if completion is not None and not total and reasoning > _number(completion):
        completion = _number(completion) + reasoning
    for_an_hour = _number(get("prompt_cache_creation_1h_tokens"))
    by_lifetime = _number(get("prompt_cache_creation_5m_tokens")) + for_an_hour
    return count_usage(
        prompt,
        completion,
        cached=get("prompt_cached_tokens"),
        cache_write=max(by_lifetime, _number(get("prompt_cache_creation_tokens"))),
        cache_write_1h=for_an_hour,
        total=total,
    )


def _number(value: object) -> float:
    if isinstance(value, str) and value.isdecimal():
        return float(value)
    # A whole number too large for a float cannot be added to one, and is no count of tokens either.
    return value if isinstance(value, int | float) and abs(value) <= sys.float_info.max else 0
