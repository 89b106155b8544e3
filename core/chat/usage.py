"""Token counts, in one shape whatever the provider's."""

from collections.abc import Mapping
from dataclasses import dataclass

MAX_TOKENS = 10**9


@dataclass(frozen=True)
class Usage:
    input: int
    """Includes cache reads and writes."""
    output: int
    """Includes reasoning."""
    cached: int = 0
    cache_write: int = 0


def read_usage(reported: object) -> Usage | None:
    """Read a Chat Completions `usage`. Missing or impossible counts are unknown, never zero."""
    prompt, completion = _count(reported, "prompt_tokens"), _count(reported, "completion_tokens")
    # Some servers fill in zeros when they have not counted, and no real request has an empty prompt.
    if not prompt or completion is None:
        return None
    cached = (
        _count(reported, "prompt_tokens_details", "cached_tokens")
        or _count(reported, "cached_tokens")
        or _count(reported, "prompt_cache_hit_tokens")
        or 0
    )
    written = _count(reported, "prompt_tokens_details", "cache_write_tokens") or 0
    if cached + written > prompt:
        # More was cached than sent, so this provider counts its cache on top of the prompt.
        prompt += cached + written
    # A total above the two parts means that reasoning was left out of the completion count.
    output = max(completion, (_count(reported, "total_tokens") or 0) - prompt)
    return Usage(input=prompt, output=output, cached=cached, cache_write=written)


def _count(value: object, *path: str) -> int | None:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if type(value) is int and 0 <= value <= MAX_TOKENS else None
