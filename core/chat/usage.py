"""Token counts, in one shape whatever the provider's."""

from collections.abc import Mapping
from typing import Any

import msgspec

MAX_TOKENS = 10**9


class Usage(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    input: int
    """Includes cache reads and writes."""
    output: int
    """Includes reasoning."""
    cached: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour, which costs more."""
    caching_reported: bool = False

    @property
    def is_possible(self) -> bool:
        counts = (self.input - self.cached - self.cache_write, self.cached, self.cache_write_1h, self.output)
        return (
            min(counts) >= 0
            and self.cache_write_1h <= self.cache_write
            and self.input + self.output <= MAX_TOKENS
        )


def count_usage(
    input_: object,
    output: object,
    *,
    cached: object = None,
    cache_write: object = None,
    cache_write_1h: object = None,
    total: object = None,
    reasoning: object = None,
    cache_on_top: bool = False,
) -> Usage | None:
    """Usage from counts as they were reported. Missing or impossible counts are unknown, never zero."""
    prompt, completion, read = _count(input_), _count(output), _count(cached)
    if prompt is None or completion is None:
        return None
    for_an_hour = _count(cache_write_1h) or 0
    written = max(_count(cache_write) or 0, for_an_hour)
    cache, everything = (read or 0) + written, _count(total) or 0
    # A cache larger than the input, or a total with just that much to spare, shows it to be counted on top.
    spare = everything - prompt - completion
    if cache_on_top or cache > prompt or spare == cache != _count(reasoning):
        prompt += cache
    # Some servers fill in zeros when they have not counted, and no real request has an empty prompt.
    if not prompt:
        return None
    # A total above the two parts means that reasoning was left out of the completion count.
    usage = Usage(
        prompt, max(completion, everything - prompt), read or 0, written, for_an_hour, read is not None
    )
    return usage if usage.is_possible else None


def read_usage(reported: object) -> Usage | None:
    """Read a provider's or LangChain's usage object. Its shape says how it counts, and the model's name does not."""
    if not isinstance(reported, Mapping):
        return None
    get = reported.get
    if "prompt_tokens" in reported:
        details = _mapping(get("prompt_tokens_details"))
        return count_usage(
            get("prompt_tokens"),
            get("completion_tokens"),
            cached=_largest(
                details.get("cached_tokens"),
                get("cached_tokens"),
                get("prompt_cache_hit_tokens"),
                get("cache_read_input_tokens"),
            ),
            cache_write=_largest(details.get("cache_write_tokens"), get("cache_creation_input_tokens")),
            total=get("total_tokens"),
            reasoning=_mapping(get("completion_tokens_details")).get("reasoning_tokens"),
        )
    if "cache_read_input_tokens" in reported or "cache_creation_input_tokens" in reported:  # Anthropic
        return count_usage(
            get("input_tokens"),
            get("output_tokens"),
            cached=get("cache_read_input_tokens"),
            cache_write=get("cache_creation_input_tokens"),
            cache_write_1h=_mapping(get("cache_creation")).get("ephemeral_1h_input_tokens"),
            cache_on_top=True,
        )
    if "input_tokens" in reported:  # OpenAI's Responses, and LangChain
        details = _mapping(get("input_tokens_details") or get("input_token_details"))
        reads = (count for key, count in details.items() if key.endswith(("cached_tokens", "cache_read")))
        writes = (
            count for key, count in details.items() if key.endswith(("cache_write_tokens", "cache_creation"))
        )
        by_lifetime = [_count(details.get(f"ephemeral_{time}_input_tokens")) or 0 for time in ("5m", "1h")]
        return count_usage(
            get("input_tokens"),
            get("output_tokens"),
            cached=_largest(*reads),
            cache_write=_largest(*writes, sum(by_lifetime)),
            cache_write_1h=by_lifetime[1],
            reasoning=_mapping(get("output_token_details")).get("reasoning"),
            total=get("total_tokens"),
        )
    if "inputTokens" in reported:  # Bedrock, whose cache is on top, and Vercel's SDK
        return count_usage(
            get("inputTokens"),
            get("outputTokens"),
            cached=_largest(get("cacheReadInputTokens"), get("cachedInputTokens")),
            cache_write=get("cacheWriteInputTokens"),
            total=get("totalTokens"),
            cache_on_top="cacheReadInputTokens" in reported or "cacheWriteInputTokens" in reported,
        )
    # Gemini, in either spelling.
    return count_usage(
        get("promptTokenCount", get("prompt_token_count")),
        get("candidatesTokenCount", get("candidates_token_count")) or 0,
        cached=get("cachedContentTokenCount", get("cached_content_token_count")),
        total=get("totalTokenCount", get("total_token_count")),
        reasoning=get("thoughtsTokenCount", get("thoughts_token_count")),
    )


def _count(value: object) -> int | None:
    """Exports and spreadsheets write whole numbers as text and as floats too."""
    if (isinstance(value, str) and value.isascii() and value.isdigit() and len(value) <= 10) or (
        isinstance(value, float) and value.is_integer()
    ):
        value = int(value)
    return value if type(value) is int and 0 <= value <= MAX_TOKENS else None


def _largest(*values: object) -> int | None:
    return max((count for count in map(_count, values) if count is not None), default=None)


def _mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
