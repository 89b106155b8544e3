import asyncio
from datetime import timedelta

import pytest

from duet_machines.core.alerts.tables import Alert
from duet_machines.core.catalog.discovery import read_due_lists
from duet_machines.core.catalog.models import remove_model
from duet_machines.core.catalog.tables import Model
from duet_machines.core.checks.tables import Check
from duet_machines.core.kit.paging import Window
from duet_machines.core.plans.plans import set_plan
from duet_machines.core.plans.tables import Allowance, Reservation
from duet_machines.core.releases.alerts import announce_shutdowns
from duet_machines.core.releases.checking import check_release, pass_over, queue_release_checks
from duet_machines.core.releases.shutdowns import shutdowns
from duet_machines.core.releases.tables import ReleaseCheck
from duet_machines.core.releases.watches import set_watch
from duet_machines.core.workflows.deletion import delete_agent
from support.lists import openai
from support.provider import error

DAY = timedelta(days=1)


async def watch(direct, is_on=True, budget=None):
    return await direct.call(set_watch, "Desk", is_on, budget, direct.now)


async def results(direct):
    names = {model.uid: model.name for model in await direct.rows(Model)}
    return {names[row.model_uid]: row.reason or row.status for row in await direct.rows(ReleaseCheck)}


async def release(direct, *names):
    for name in names:
        await direct.admit(name)
    await direct.work()


@pytest.fixture
async def desk(direct):
    await release(direct, "live")
    await direct.apply("live")


@pytest.mark.usefixtures("desk")
class TestWatching:
    async def test_only_a_model_added_while_it_is_on_is_a_release(self, direct):
        await release(direct, "before")
        await direct.admit("just before")
        await watch(direct)
        await release(direct, "before", "during", "during")
        await watch(direct, False)
        await release(direct, "off")
        await watch(direct)
        await direct.admit("while the budget is changed")
        await watch(direct, budget=9)
        await direct.work()
        assert await results(direct) == dict.fromkeys(["during", "while the budget is changed"], "started")
        assert [check.verdict for check in await direct.rows(Check)] == ["pass", "pass"]

    async def test_jobs_that_run_again_and_at_once_start_one_check(self, direct):
        await watch(direct)
        model = await direct.admit("new")
        await asyncio.gather(*(queue_release_checks(direct.runtime, model.uid) for _ in range(4)))
        (row,) = await direct.rows(ReleaseCheck)
        await asyncio.gather(*(check_release(direct.runtime, row.uid) for _ in range(4)))
        await pass_over(direct.runtime, row.uid, "Given up, late.")
        await direct.work()
        assert await results(direct) == {"new": "started"}
        assert [len(await direct.rows(table)) for table in (Check, Reservation, Alert)] == [1, 1, 1]

    async def test_releases_at_once_keep_to_the_budget_and_those_left_out_stay_out(self, direct):
        await watch(direct, budget=2)
        await release(direct, *"abcde")
        spent = "The watch had used its budget of 2 checks for 2026-11."
        november = await results(direct)
        assert sorted(november.values()) == [spent] * 3 + ["started"] * 2

        await watch(direct, False)
        assert (await watch(direct)).checks_this_month == 2
        direct.now += 11 * DAY
        for row in await direct.rows(ReleaseCheck):
            await queue_release_checks(direct.runtime, row.model_uid)
            await check_release(direct.runtime, row.uid)
        await release(direct, "f")
        assert await results(direct) == november | {"f": "started"}

    async def test_what_the_plan_cannot_pay_for_uses_none_of_the_budget(self, direct):
        await watch(direct, budget=1)
        await direct.call(set_plan, None, {Allowance.SIMULATED: 9}, direct.now)
        await release(direct, "dear")
        await direct.call(set_plan, None, {Allowance.SIMULATED: 10}, direct.now)
        await release(direct, "paid")
        found = await results(direct)
        assert "needs 10 simulated conversations and the plan has 9 left" in found["dear"]
        assert (found["paid"], direct.provider.calls["dear"]) == ("started", [])

    async def test_a_worker_that_dies_before_the_check_starts_leaves_it_to_the_next(self, direct):
        await direct.apply("live", parameters={"temperature": 0})
        await watch(direct)
        await direct.admit("new", lambda _: asyncio.sleep(60))
        await direct.work_once()
        dying = asyncio.create_task(direct.work_once())
        while not direct.provider.calls["new"]:  # noqa: ASYNC110 (the provider has another event loop)
            await asyncio.sleep(0.01)
        dying.cancel()
        await asyncio.wait([dying])
        assert (await results(direct), await direct.rows(Reservation)) == ({"new": "waiting"}, [])
        direct.provider.scripts["new"] = "Yes."
        await direct.work()
        assert [check.verdict for check in await direct.rows(Check)] == ["pass"]

    async def test_a_release_that_rejects_a_parameter_is_not_checked(self, direct):
        await direct.apply("live", parameters={"temperature": 0})
        await watch(direct)
        await direct.admit("new", lambda _: error(400, "unsupported", param="temperature"))
        await direct.work()
        assert "new rejects temperature" in (await results(direct))["new"]

    @pytest.mark.parametrize(
        ("meanwhile", "saying"),
        [
            (lambda direct: watch(direct, False), "turned off"),
            (lambda direct: direct.call(remove_model, "new", direct.now), "removed from the catalog"),
            (lambda direct: direct.apply("new"), "already runs on it"),
            (lambda direct: direct.apply("live", tests=[]), "has no tests"),
        ],
    )
    async def test_what_changes_while_a_release_waits_is_heeded(self, direct, meanwhile, saying):
        await watch(direct)
        await direct.admit("new")
        await direct.work_once()
        await meanwhile(direct)
        await direct.work()
        assert saying in (await results(direct))["new"]
        assert await direct.rows(Reservation) == []

    async def test_deleting_the_agent_takes_its_watch_and_its_waiting_release(self, direct):
        await watch(direct)
        await direct.admit("new")
        await direct.work_once()
        (row,) = await direct.rows(ReleaseCheck)
        await direct.call(delete_agent, "Desk", direct.now)
        await check_release(direct.runtime, row.uid)
        await release(direct, "newer")
        assert (await results(direct), await direct.rows(Reservation)) == ({}, [])


async def warned(direct):
    page = await direct.call(shutdowns, None, Window(), direct.now)
    return [shutdown.describe(direct.now) for shutdown in page.items]


async def next_day(direct):
    direct.now += DAY
    await read_due_lists(direct.runtime)
    await asyncio.gather(direct.work(), *(announce_shutdowns(direct.runtime) for _ in range(2)))


async def test_a_shutdown_alerts_once_and_warns_until_the_agent_moves(direct):
    listing = await direct.listing("openai", [openai("old-1", "2026-11-23"), openai("other")])
    await direct.admit("old", base_url=listing.url, served_as="old-1")
    await direct.apply("old")
    await next_day(direct)
    await next_day(direct)
    assert await warned(direct) == ["Desk runs on old, which shuts down on 2026-11-23."]
    del listing.models[0]
    await next_day(direct)
    await next_day(direct)
    assert await warned(direct) == ["Desk runs on old, which was due to shut down on 2026-11-23."]

    await direct.apply("anchor")
    await direct.apply("old", name="Latecomer")
    await next_day(direct)
    assert [line.split()[0] for line in await warned(direct)] == ["Latecomer"]
    assert [alert.facts["Agent"] for alert in await direct.rows(Alert)] == ["Desk", "Latecomer"]


async def test_a_date_that_moves_is_announced_again_and_one_that_is_withdrawn_ends_the_warning(direct):
    listing = await direct.listing("openai", [])
    await direct.apply("anchor")
    for day in ("2027-03-01", "2027-01-01", None):
        listing.models = [openai("anchor", day)]
        await next_day(direct)
    assert [alert.facts["Shutdown"] for alert in await direct.rows(Alert)] == ["2027-03-01", "2027-01-01"]
    assert "no candidate" in (await direct.rows(Alert))[0].text
    assert await warned(direct) == []


async def test_a_providers_own_list_speaks_for_its_model_and_a_proxy_goes_by_the_makers(direct):
    await direct.listing("openai", [openai("shared", "2027-01-14")])
    other = await direct.listing("openai", [openai("shared")])
    await direct.admit("hosted elsewhere", base_url=other.url, served_as="shared")
    await direct.admit("proxied", served_as="shared")
    await direct.apply("hosted elsewhere", name="Safe")
    await direct.apply("proxied")
    await next_day(direct)
    assert await warned(direct) == ["Desk runs on proxied, which shuts down on 2027-01-14."]
