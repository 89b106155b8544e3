"""Deliveries that would take hours, or a server set up another way, run through core with no worker."""

import asyncio
import threading
from datetime import timedelta

import aiohttp
import pytest
from pydantic import ValidationError

from duet_machines.core.alerts import channels, courier, delivery, history
from duet_machines.core.alerts.alerts import raise_alert
from duet_machines.core.alerts.dispatch import DeliveryDue
from duet_machines.core.alerts.opt_ins import set_opt_ins
from duet_machines.core.alerts.protocols import ChannelType, DeliveryFailed
from duet_machines.core.alerts.tables import AlertKind, DeliveryStatus
from duet_machines.core.kit.clock import utc_now
from duet_machines.core.kit.outbound import Outbound
from duet_machines.core.kit.paging import Window
from duet_machines.core.kit.refusals import Refusal
from duet_machines.core.kit.settings import Settings
from duet_machines.core.workspaces.workspaces import found_workspace
from duet_machines.plugins.alerts.mail import EMAIL
from duet_machines.plugins.alerts.slack import SLACK
from support.product import closed_port
from support.receivers import Slack, hanging, serve_mail


@pytest.fixture
def settings(settings, provider_host):
    return settings.model_copy(update={"allow_hosts": frozenset({provider_host.address})})


@pytest.fixture
def slack(provider_host):
    return Slack(provider_host)


async def prepare(runtime, channel_type, url=None, address="owner@example.com"):
    """Gives a function that makes one of an alert's attempts, and gives its delivery."""
    now, kind = utc_now(), AlertKind.ROLLBACK
    async with runtime.database.transaction() as session:
        owner = (await found_workspace(session, "Team", address, now)).owner
        request = channels.ChannelRequest(channel_type.name, url=url)
        uid = (await channels.add_channel(session, owner, runtime, [channel_type], request, now)).channel.uid
        await set_opt_ins(session, owner, [kind], now)
        words = {"key": "k", "title": "t", "text": "", "facts": {}}
        await raise_alert(session, owner.workspace_uid, kind, **words, agent_uid=None, now=now)

    async def read():
        async with runtime.database.transaction() as session:
            return (await history.deliveries_by_channel(session, owner, [uid], Window()))[uid].items[0]

    async def attempt(made=0):
        await delivery.deliver(runtime, [channel_type], DeliveryDue((await read()).uid, made))
        return await read()

    return attempt


def with_variables(settings, variables):
    given = {name.removeprefix("DUET_").lower(): value for name, value in variables.items()}
    return Settings.model_validate(settings.model_dump() | given)


async def test_retries_back_off_and_end(runtime, slack):
    async def fail(*_):
        raise DeliveryFailed("Busy.", transient=True)

    attempt = await prepare(runtime, ChannelType("busy", "", fail), slack.url)
    rows = [await attempt(made) for made in range(12)]
    assert rows[7].next_attempt_at > utc_now() + timedelta(hours=5)
    assert (rows[-1].status, len(rows[-1].attempts)) == (DeliveryStatus.NOT_DELIVERED, 9)


async def test_a_job_that_runs_again_sends_nothing(runtime, slack):
    attempt = await prepare(runtime, SLACK, slack.url)
    await attempt()
    assert (await attempt()).status is DeliveryStatus.DELIVERED
    assert len(slack.posts) == 1


async def test_a_receiver_that_hangs_is_tried_again(runtime, slack, monkeypatch):
    monkeypatch.setattr(courier, "DEADLINES", aiohttp.ClientTimeout(total=0.3))
    slack.answers = [hanging(threading.Event())]
    row = await (await prepare(runtime, SLACK, slack.url))()
    assert (row.status, row.error) == (DeliveryStatus.SENDING, "The receiver did not answer in time.")


async def test_a_plugin_that_hangs_or_breaks_is_contained(runtime, slack, monkeypatch):
    async def crash(*_):
        raise KeyError("private")

    monkeypatch.setattr(delivery, "ATTEMPT_SECONDS", 0.1)
    for send, said in ((crash, "plugin went wrong"), (lambda *_: asyncio.sleep(60), "in time")):
        row = await (await prepare(runtime, ChannelType("odd", "", send), slack.url))()
        assert said in row.error


async def test_the_guard_is_asked_again_when_sending(runtime, slack):
    attempt = await prepare(runtime, SLACK, slack.url)
    runtime.outbound = Outbound(allow_hosts=())
    assert "no longer allows" in (await attempt()).error
    assert not slack.posts


async def test_mail_goes_over_implicit_tls(runtime, tmp_path):
    with serve_mail(tmp_path, "tls") as server:
        runtime.settings = with_variables(runtime.settings, server.variables)
        assert (await (await prepare(runtime, EMAIL))()).error is None
        assert len(server.received) == 1


@pytest.mark.parametrize(
    ("wrong", "said", "status"),
    [
        ({"DUET_SMTP_PASSWORD": "wrong"}, "refused Duet's login", DeliveryStatus.NOT_DELIVERED),
        ({"DUET_SMTP_CA_FILE": None}, "certificate was not accepted", DeliveryStatus.NOT_DELIVERED),
        ({"DUET_SMTP_SECURITY": "none"}, "does not offer", DeliveryStatus.NOT_DELIVERED),
        ({"DUET_SMTP_PORT": closed_port()}, "could not be reached", DeliveryStatus.SENDING),
    ],
)
async def test_a_mail_server_set_up_wrongly(runtime, mail_server, wrong, said, status):
    runtime.settings = with_variables(runtime.settings, mail_server.variables | wrong)
    row = await (await prepare(runtime, EMAIL))()
    assert said in row.error
    assert row.status is status


async def test_an_address_that_reads_as_two_is_not_mailed(runtime, mail_server):
    runtime.settings = with_variables(runtime.settings, mail_server.variables)
    row = await (await prepare(runtime, EMAIL, address="root,a@example.com"))()
    assert "not one that mail can be sent to" in row.error


async def test_email_needs_a_mail_server_and_a_sender(runtime):
    with pytest.raises(Refusal, match="DUET_SMTP_HOST"):
        await prepare(runtime, EMAIL)
    with pytest.raises(ValidationError, match="needs a sender"):
        with_variables(runtime.settings, {"DUET_SMTP_HOST": "127.0.0.1"})
