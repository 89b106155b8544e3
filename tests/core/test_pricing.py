from datetime import UTC, datetime
from decimal import Decimal

import pytest

from duet_machines.core.catalog.prices import ListPrice, flat_price, price_at
from duet_machines.core.catalog.published import published_prices
from duet_machines.core.catalog.tables import PriceOrigin
from duet_machines.core.chat.pricing import Price, Rates, total
from duet_machines.core.chat.usage import Usage, read_usage
from duet_machines.core.kit.refusals import Refusal

OPENAI = "https://api.openai.com/v1"


def price(*rates):
    return flat_price(*map(Decimal, rates))


def test_cost_is_exact_and_prices_cached_input_apart():
    assert price("2.50", "1.25", "10").cost(Usage(1_400_000, 251_250, cached=400_000)) == Decimal("5.5125")
    assert price("0.1", "0.1", "0.2").cost(Usage(1, 1)) == Decimal("0.0000003")


def test_a_long_prompt_pays_the_higher_tier_on_all_its_tokens():
    tiered = Price((Rates(Decimal(1), Decimal(2)), Rates(Decimal(3), Decimal(4), above_input_tokens=100)))
    assert tiered.cost(Usage(100, 10)) == Decimal("0.00012")
    assert tiered.cost(Usage(101, 10)) == Decimal("0.000343")


def test_one_unknown_cost_makes_the_total_unknown():
    assert total([Decimal("0.1"), Decimal("0.2")]) == Decimal("0.3")
    assert total([Decimal("0.1"), None]) is None


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, Usage(100, 10)),
        ({"prompt_tokens_details": {"cached_tokens": 60}}, Usage(100, 10, cached=60, caching_reported=True)),
        ({"prompt_tokens_details": None}, Usage(100, 10)),
        ({"prompt_cache_hit_tokens": 30}, Usage(100, 10, cached=30, caching_reported=True)),
        ({"cached_tokens": 500}, Usage(600, 10, cached=500, caching_reported=True)),
        ({"cached_tokens": 80, "total_tokens": 190}, Usage(180, 10, cached=80, caching_reported=True)),
        (
            {"cache_read_input_tokens": 900, "total_tokens": 1010},
            Usage(1000, 10, cached=900, caching_reported=True),
        ),
        ({"total_tokens": 150}, Usage(100, 50)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        ({"completion_tokens": None}, None),
        ({"completion_tokens": -1}, None),
        ({"prompt_tokens": "100", "completion_tokens": 10.0}, Usage(100, 10)),
        ({"prompt_tokens": "many"}, None),
        ({"prompt_tokens": True}, None),
    ],
)
def test_usage_in_providers_shapes(more, expected):
    assert read_usage({"prompt_tokens": 100, "completion_tokens": 10, **more}) == expected


@pytest.mark.parametrize("rates", [("-1", "0", "1"), ("NaN", "0", "1"), ("1", "2", "3"), ("1e-13", "0", "1")])
def test_impossible_prices_are_refused(rates):
    with pytest.raises(Refusal):
        price(*rates)


@pytest.mark.parametrize(
    "reported",
    [
        {"input_tokens": 90, "output_tokens": 7, "cache_read_input_tokens": 10},
        {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 10}},
        {"input_tokens": 100, "output_tokens": 7, "input_token_details": {"priority_cache_read": 10}},
        {"inputTokens": 90, "outputTokens": 7, "cacheReadInputTokens": 10},
        {"inputTokens": 100, "outputTokens": 7, "cachedInputTokens": 10},
        {
            "promptTokenCount": 100,
            "candidatesTokenCount": 2,
            "totalTokenCount": 107,
            "cachedContentTokenCount": 10,
        },
    ],
    ids=["Anthropic", "Responses", "LangChain", "Bedrock", "Vercel", "Gemini"],
)
def test_the_shape_of_usage_says_whether_the_cache_is_inside_the_input(reported):
    assert read_usage(reported) == Usage(100, 7, cached=10, caching_reported=True)


def test_cache_writes_are_priced_by_how_long_they_are_kept():
    (sonnet,) = published_prices("claude-sonnet-4-5", "https://api.anthropic.com/v1").values()
    written = {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    assert sonnet.cost(read_usage({"input_tokens": 0, "output_tokens": 0, **written})) == Decimal("0.0135")


def test_a_model_with_a_fee_for_each_request_has_no_price_by_the_token():
    assert published_prices("sonar", "https://api.perplexity.ai") == {}


def test_a_published_price_is_found_by_exact_name_or_alias_only():
    assert list(published_prices("gpt-4o", OPENAI).values()) == [price("2.5", "1.25", "10")]
    assert published_prices("gpt-4o-2024-08-06", OPENAI) == published_prices("gpt-4o", OPENAI)
    assert published_prices("gpt-4o-of-our-own", OPENAI) == {}
    assert published_prices("gpt-4o", "https://api.anthropic.com/v1") == {}


def test_a_listed_prefix_may_be_followed_by_a_date_and_nothing_else():
    assert published_prices("claude-sonnet-4-5-20250929") == published_prices("claude-sonnet-4-5") != {}
    assert published_prices("claude-sonnet-4-20250514") != {}
    assert published_prices("claude-sonnet-4-5-distilled") == published_prices("gpt-4o-20990101") == {}


def test_a_published_price_cut_keeps_its_date():
    history = [
        ListPrice(p, PriceOrigin.PUBLISHED, start) for start, p in published_prices("o3", OPENAI).items()
    ]
    assert price_at(history, datetime(2025, 5, 1, tzinfo=UTC)).price.tiers[0].input == 10
    assert price_at(history, datetime(2025, 7, 1, tzinfo=UTC)).price.tiers[0].input == 2


def test_the_operators_price_outranks_a_later_published_one():
    january, february, march = (datetime(2026, month, 1, tzinfo=UTC) for month in (1, 2, 3))
    own = ListPrice(price("1", "1", "1"), PriceOrigin.OPERATOR, february)
    history = [own, ListPrice(price("2", "2", "2"), PriceOrigin.PUBLISHED, march)]
    assert price_at(history, march) == own
    assert price_at(history, january) is None
