import asyncio
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

import pytest
from aiohttp import web

from duet_machines.core.catalog import repricing
from duet_machines.core.catalog.discovery import read_due_lists, refresh_catalog
from duet_machines.core.catalog.known import KNOWN_PROVIDERS
from duet_machines.core.catalog.list_client import MAX_BYTES, MAX_MODELS
from duet_machines.core.catalog.list_formats import FORMATS
from duet_machines.core.catalog.listed import awaiting_admission, rates_of
from duet_machines.core.catalog.prices import flat_price, price_at, price_histories
from duet_machines.core.catalog.providers import ProviderSettings, update_provider
from duet_machines.core.catalog.published import SINCE_ALWAYS
from duet_machines.core.catalog.tables import ListFormat, Provider
from duet_machines.core.chat.pricing import Price, Rates
from duet_machines.core.kit.paging import Window
from duet_machines.core.kit.refusals import Refusal
from support.lists import KEY, google, openai, together
from support.provider import error

DAY = timedelta(days=1)


async def refresh(direct):
    return await refresh_catalog(direct.runtime, direct.operator, None, direct.now)


async def awaiting(direct):
    page = await direct.call(lambda session, _: awaiting_admission(session, Window()))
    return {row.name: row for row in page.items}


async def history(direct, model):
    return (await direct.call(lambda session, _: price_histories(session, [model.uid])))[model.uid]


async def input_rate(direct, model, at=None):
    return price_at(await history(direct, model), at or direct.now).price.tiers[0].input


def test_each_known_provider_is_asked_where_its_list_is():
    assert {
        known.name: FORMATS[known.list_format].url(known.base_url, None).partition("?")[0]
        for known in KNOWN_PROVIDERS
        if known.list_format is not ListFormat.NONE
    } == {
        "openai": "https://api.openai.com/v1/models",
        "google": "https://generativelanguage.googleapis.com/v1beta/models",
        "together": "https://api.together.ai/v2/supported-models",
    }


LISTS = {
    "openai": [
        *map(openai, ["a", "text-embedding-3-small", "tts-1", "ft:a:acme::1", "", "x" * 300, "nul\x00"]),
        *[None, {"id": 7}, openai("b", shutdown="soon"), openai("b")],
    ],
    "google": [google("a"), google("embed", "embedContent"), {"name": "models/bare"}, {}, google("b")],
    "together": [
        together("a"),
        together("painter", capabilities=["CAPABILITY_IMAGE_GENERATION"]),
        together("toolless", features=[]),
        together("old", status="SUPPORTED_MODEL_STATUS_DEPRECATED"),
        together("b-weights", serverlessEndpoint="b", features=None),
    ],
    "together_v1": [
        {"id": "a", "type": "chat"},
        {"id": "e", "type": "embedding"},
        {"id": "b", "type": "chat"},
    ],
}


@pytest.mark.parametrize("format_", LISTS)
async def test_every_page_of_a_list_is_read_for_its_chat_models(direct, format_):
    await direct.listing(format_, LISTS[format_])
    assert [provider.list_error for provider in (await refresh(direct)).providers] == [None]
    assert set(await awaiting(direct)) == {"a", "b"}


async def test_a_listed_price_is_exact_and_one_that_is_no_price_is_unknown(direct):
    prices = {
        "float": {"input": 0.8800000000000001, "cached_input": 0.1, "output": 3},
        "uncached": {"input": 1, "cached_input": 0, "output": 2},
        "by the hour": {"input": 0, "output": 0, "hourly": 3},
        "half": {"input": 1},
        "nonsense": {"input": -1, "output": "2"},
    }
    await direct.listing("together_v1", [{"id": n, "type": "chat", "pricing": p} for n, p in prices.items()])
    await refresh(direct)
    assert {name: rates_of(row) for name, row in (await awaiting(direct)).items()} == {
        "float": Rates(Decimal("0.88"), Decimal(3), Decimal("0.1")),
        "uncached": Rates(Decimal(1), Decimal(2)),
        **dict.fromkeys(["by the hour", "half", "nonsense"]),
    }


async def test_a_whole_list_withdraws_a_model_and_its_return_keeps_when_it_was_first_seen(direct):
    listing = await direct.listing("openai", [openai("a"), openai("b")])
    await refresh(direct)
    first_seen = (await awaiting(direct))["b"].created_at
    listing.models.pop()
    await refresh(direct)
    assert set(await awaiting(direct)) == {"a"}
    listing.models.append(openai("b", shutdown="2027-01-14"))
    await refresh(direct)
    back = (await awaiting(direct))["b"]
    assert (back.created_at, back.shutdown_date) == (first_seen, date(2027, 1, 14))


def sends(make, *, on_page=1):
    async def fault(request):
        return make() if ("pageToken" in request.query) == (on_page == 2) else None

    return fault


async def breaks_off(request):
    response = web.StreamResponse(headers={"content-length": "5000"})
    await response.prepare(request)
    await response.write(b'{"models": []}')
    request.transport.close()
    return response


async def never_ends(_):
    return web.json_response({"models": [google("new")], "nextPageToken": "again"})


async def is_slow_on_each_page(_):
    await asyncio.sleep(1.2)


FAULTS = {
    "HTTP 500: down": sends(lambda: error(500, "down")),
    "HTTP 503": sends(lambda: error(503), on_page=2),
    "refused the API key": sends(lambda: error(401, f"{KEY} is wrong")),
    "redirect": sends(lambda: web.Response(status=302, headers={"location": "/elsewhere"})),
    "listed no chat models": sends(lambda: web.json_response({})),
    "not JSON": sends(lambda: web.Response(text='{"models": [{"name": "mod'), on_page=2),
    "no array `models`": sends(lambda: web.json_response({"error": "later"}), on_page=2),
    "goes on to another page": sends(
        lambda: web.json_response({"models": [google("new")], "has_more": True})
    ),
    "more than 8 MiB": sends(lambda: web.Response(body=b" " * (MAX_BYTES + 1))),
    "more than 10,000": sends(
        lambda: web.json_response({"models": [google(f"m{n}") for n in range(MAX_MODELS + 1)]})
    ),
    "closed the connection": breaks_off,
    "100 pages": never_ends,
    "within 2 s": is_slow_on_each_page,
}


@pytest.mark.parametrize("saying", FAULTS)
async def test_a_list_that_is_not_whole_changes_nothing_and_says_why(direct, saying):
    listing = await direct.listing("google", map(google, "abc"), timeout_seconds=2 if "2 s" in saying else 60)
    (good,) = (await refresh(direct)).providers
    listing.models[0], listing.fault = google("new"), FAULTS[saying]
    (failed,) = (await refresh(direct)).providers
    assert saying in failed.list_error
    assert KEY not in failed.list_error
    assert (set(await awaiting(direct)), failed.list_read_at) == (set("abc"), good.list_read_at)

    listing.fault = None
    (mended,) = (await refresh(direct)).providers
    assert (set(await awaiting(direct)), mended.list_error) == ({"new", "b", "c"}, None)


async def test_a_list_is_read_once_a_day_by_any_number_of_workers_and_hourly_while_it_fails(direct):
    listing = await direct.listing("openai", [openai("a")])

    async def requests_after(pause):
        direct.now += pause
        await asyncio.gather(*(read_due_lists(direct.runtime) for _ in range(3)))
        return len(listing.requests)

    assert [await requests_after(pause) for pause in (0 * DAY, 0.9 * DAY, 0.1 * DAY)] == [1, 1, 2]
    listing.models = []
    assert [await requests_after(pause) for pause in (DAY, DAY / 48, DAY / 48)] == [3, 3, 4]


async def test_a_slow_reading_does_not_undo_a_later_one(direct):
    listing, arrived, released = await direct.listing("openai", [openai("new")]), [], []

    async def stale(_):
        listing.fault = None
        arrived.append(True)
        while not released:  # noqa: ASYNC110 (the provider has another event loop)
            await asyncio.sleep(0.01)
        return web.json_response({"data": [openai("old")]})

    listing.fault = stale
    slow = asyncio.create_task(refresh(direct))
    while not arrived:  # noqa: ASYNC110 (as above)
        await asyncio.sleep(0.01)
    await refresh(direct)
    released.append(True)
    await slow
    assert set(await awaiting(direct)) == {"new"}


async def test_a_list_that_is_turned_off_is_forgotten_and_not_read(direct):
    listing = await direct.listing("openai", [openai("a")])
    await refresh(direct)
    off = ProviderSettings(list_format=ListFormat.NONE)
    await direct.call(update_provider, listing.url, off, direct.runtime.sealer, direct.now)
    await read_due_lists(direct.runtime)
    assert (await awaiting(direct), len(listing.requests)) == ({}, 1)
    with pytest.raises(Refusal, match="--list-format"):
        await refresh_catalog(direct.runtime, direct.operator, listing.url, direct.now)
    with pytest.raises(Refusal, match="Only the operator"):
        await refresh_catalog(direct.runtime, replace(direct.operator, is_operator=False), None, direct.now)


async def test_a_listed_price_is_followed_daily_and_the_old_one_keeps_its_days(direct):
    listing = await direct.listing("together", [together("a", (1, 0.5, 2))])
    await read_due_lists(direct.runtime)
    model = await direct.admit("a", base_url=None)
    (provider,) = await direct.rows(Provider)
    assert model.provider_uid == provider.uid

    for price in [(0.8, 0.4, 2), (0.8, 0.4, 2), None]:
        listing.models = [together("a", price)]
        direct.now += DAY
        await read_due_lists(direct.runtime)
    assert len(await history(direct, model)) == 2
    assert await input_rate(direct, model) == Decimal("0.8")
    assert await input_rate(direct, model, direct.now - 30 * DAY) == 1


async def test_the_operators_price_outranks_a_refreshed_one(direct):
    listing = await direct.listing("together", [together("a", (1, 1, 2))])
    await refresh(direct)
    model = await direct.admit("a", base_url=None, price=flat_price(Decimal(7), None, Decimal(7)))
    listing.models = [together("a", (3, 3, 3))]
    (change,) = (await refresh(direct)).price_changes
    assert [each.price.tiers[0].input for each in (change.before, change.after)] == [1, 3]
    assert await input_rate(direct, model) == 7


async def test_a_lists_price_counts_before_the_packages_and_the_two_do_not_alternate(direct):
    await direct.listing("together", [together("gpt-4o", (1, 1, 2))])
    await refresh(direct)
    model = await direct.admit("gpt-4o", base_url=None)
    assert (await refresh(direct)).price_changes == []
    await direct.admit("gpt-4o", base_url=None)
    assert [entry.price.tiers[0].input for entry in await history(direct, model)] == [Decimal("2.5"), 1]


async def test_a_price_that_a_later_package_corrects_applies_from_then_on(direct):
    model = await direct.admit("gpt-4o-twin")
    tiered = Price(
        (Rates(Decimal(9), Decimal(9)), Rates(Decimal(18), Decimal(18), above_input_tokens=200_000))
    )
    flat = Price((Rates(Decimal(5), Decimal(5)),))
    for price in (flat, tiered, tiered):
        direct.now += DAY
        packaged = {SINCE_ALWAYS: price}
        async with direct.runtime.database.transaction() as session:
            await repricing.follow_published(session, model, packaged, direct.now)
    assert [(entry.effective_at, entry.price) for entry in await history(direct, model)] == [
        (SINCE_ALWAYS, flat),
        (direct.now - DAY, tiered),
    ]
