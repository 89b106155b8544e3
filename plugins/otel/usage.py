"""A span's tokens and cost. Some spans report them in two dialects, and counts from both are never mixed."""

from decimal import Decimal
from typing import NamedTuple

from .. import Unreadable, Usage, count_usage, dig, maybe_json, read_dollars, read_usage
from .values import Attributes, first

COSTS = ("gen_ai.usage.cost", "llm.cost.total", "operation.cost")


class Names(NamedTuple):
    input: list[str]
    output: list[str]
    cached: list[str]
    cache_write: list[str]
    total: list[str]


def _under(prefix: str, *spellings: str) -> Names:
    return Names(*([prefix + name for name in names.split()] for names in spellings))


def _conventional(prefix: str) -> Names:
    return _under(
        prefix,
        "input_tokens prompt_tokens",
        "output_tokens completion_tokens",
        "cache_read.input_tokens cache_read_input_tokens details.cache_read_tokens",
        "cache_write.input_tokens cache_creation.input_tokens cache_creation_input_tokens "
        "cache_write_input_tokens details.cache_write_tokens",
        "total_tokens",
    )


CONVENTIONS = _conventional("gen_ai.usage.")
DIALECTS = (
    _under(
        "llm.token_count.",
        "prompt",
        "completion",
        "prompt_details.cache_read",
        "prompt_details.cache_write",
        "total",
    ),
    _under(
        "ai.usage.",
        "inputTokens promptTokens",
        "outputTokens completionTokens",
        "inputTokenDetails.cacheReadTokens cachedInputTokens",
        "inputTokenDetails.cacheWriteTokens",
        "totalTokens",
    ),
    CONVENTIONS._replace(total=[*CONVENTIONS.total, "llm.usage.total_tokens"]),
    _conventional("gen_ai.aggregated_usage."),
)


def usage_of(attributes: Attributes) -> Usage | None:
    if usage := _as_the_provider_put_it(attributes):
        return usage
    for names in DIALECTS:
        if (input_ := first(attributes, names.input)) is None:
            continue
        if usage := count_usage(
            input_,
            first(attributes, names.output),
            cached=first(attributes, names.cached),
            cache_write=first(attributes, names.cache_write),
            total=first(attributes, names.total),
        ):
            return usage
    return None


def _as_the_provider_put_it(attributes: Attributes) -> Usage | None:
    """Vercel's SDK and Google's ADK pass on the provider's own counts, with caching and reasoning that theirs lack."""
    if response := attributes.get("gcp.vertex.agent.llm_response"):
        return read_usage(dig(maybe_json(response), "usage_metadata"))
    if response := attributes.get("ai.response.providerMetadata"):
        return read_usage(dig(maybe_json(response), "anthropic", "usage"))
    return None


def cost_of(attributes: Attributes) -> Decimal | None:
    try:
        # Instrumentations write zero for a model that they have no price for.
        return read_dollars(first(attributes, COSTS)) or None
    except Unreadable:
        return None
