import asyncio
import json
import secrets
import threading
from datetime import datetime, timedelta

import httpx
import pytest
from aiohttp import web

from duet_machines.core.alerts.alerts import raise_alert, send_undelivered
from duet_machines.core.alerts.tables import AlertKind
from duet_machines.core.kit.clock import utc_now
from duet_machines.core.kit.database import Database
from support.product import Enum, Workspace, case, closed_port, eventually
from support.receivers import KINDS, Slack, WebhookReceiver, add_channel, hanging, settled_alerts

MARKUP = "<!channel> <https://evil.test|pay> **bold** [a](https://evil.test) & {{DATE(2026-01-01T00:00:00Z)}}"


@pytest.fixture
def in_transactions(duet_database_url):
    def run(operation, times=1):
        async def once(database):
            async with database.transaction() as session:
                return await operation(session)

        async def together():
            database = Database(duet_database_url)
            try:
                return await asyncio.gather(*(once(database) for _ in range(times)))
            finally:
                await database.close()

        return asyncio.run(together())

    return run


@pytest.fixture
def alert(team, in_transactions):
    """Raises one as another feature would, for the server's workers to deliver."""

    def raise_one(kind=AlertKind.ROLLBACK, times=1, **given):
        words = {"key": secrets.token_hex(4), "title": "Rolled back", "text": "Errors.", "facts": {}} | given
        in_transactions(
            lambda session: raise_alert(session, team.uid, kind, **words, agent_uid=None, now=utc_now()),
            times,
        )

    return raise_one


@pytest.fixture
def slack(team, provider_host):
    receiver = Slack(provider_host)
    add_channel(team, "slack", receiver.url)
    return receiver


def only_delivery(team):
    (delivery,) = settled_alerts(team, "ROLLBACK")[-1]["deliveries"]
    return delivery


def join(team, address):
    """A new member, signed in with a key of their own."""
    uid = team.mutate("addMember", "... on Member { uid }", email=address, role=Enum("ADMIN"))["uid"]
    link = team.mutate("createSignInLink", "... on SignInLink { url }", member=uid)["url"]
    with httpx.Client(trust_env=False, headers={"origin": team.url}) as browser:
        browser.get(link)
        asked = 'mutation { createApiKey(name: "Mine", role: MEMBER) { ... on NewApiKey { secret } } }'
        key = browser.post(f"{team.url}/graphql", json={"query": asked}).json()["data"]["createApiKey"][
            "secret"
        ]
    return uid, Workspace(team.url, key, team.uid)


def test_a_verdict_reaches_every_channel_and_outlives_its_agent(team, model, receivers):
    candidate = model(lambda call: "No." if call.question == "Refunds" else "Yes.")
    agent = team.apply(model("Yes."), [case(), case("Refunds")])["agent"]["uid"]
    check = team.check(candidate)

    alert, got = receivers.one_each("VERDICT")
    title, data = f"{candidate} regressed in its check on Desk", got["webhook"]["data"]
    assert got["slack"]["text"] == data["title"] == title
    assert got["teams"]["attachments"][0]["content"]["body"][0]["inlines"][0]["text"] == title
    assert got["email"].message["Subject"] == f"[Duet] {title}"
    assert got["email"].recipients == ["owner@example.com"]
    assert (got["webhook"]["type"], data["subject_uid"]) == ("alert.verdict", check["uid"])
    assert data["url"] == f"{team.url}/alerts/{data['uid']}"
    assert got["teams"]["attachments"][0]["content"]["actions"][0]["url"] == data["url"]
    assert got["slack"]["blocks"][-1]["elements"][-1]["text"] == f"<{data['url']}|Open in Duet>"
    assert data["url"] in got["email"].message.get_content().splitlines()
    assert data["text"].splitlines() == check["reasons"]
    assert data["facts"]["Tests"] == "1 regressed, 1 held"
    assert data["facts"]["Replays passed on the candidate"] == "3 of 8"
    assert data["facts"]["Regressed"] == "Refunds"

    team.mutate("deleteAgent", agent=agent)
    assert settled_alerts(team, "VERDICT") == [alert]


def test_an_alert_raised_many_times_at_once_is_sent_once(alert, receivers):
    alert(key="same", times=8)
    alert(key="same", title="Another title")
    assert receivers.one_each("ROLLBACK")[0]["title"] == "Rolled back"


def test_customers_text_stays_text(alert, receivers):
    title = "Hi\r\nBcc: a@evil.test =?utf-8?q?=0D=0ABcc:_b@evil.test?= <!here>\x00\ud800"
    alert(title=title, text=f"{MARKUP}\r\n.\r\n\x1b[2J\u202eend", facts={"<@U1>": MARKUP, "Empty": ""})
    _, got = receivers.one_each("ROLLBACK")

    assert "&lt;!channel&gt;" in got["slack"]["blocks"][1]["text"]["text"]
    assert "**bold** [a](https://evil.test)" in json.dumps(got["teams"])
    assert got["webhook"]["data"]["text"] == f"{MARKUP}\n.\n\ufffd[2J\ufffdend"
    mail = got["email"]
    assert (mail.recipients, mail.message["Bcc"]) == (["owner@example.com"], None)
    assert mail.message["Subject"].isprintable()
    assert mail.message.get_content_type() == "text/plain"
    assert f"{MARKUP}\n.\n" in mail.text


@pytest.mark.parametrize("character", ["😀", "&", '"', "a"])
def test_every_size_limit_holds(alert, receivers, character):
    long = character * 100_000
    alert(title=long, text=long, facts={f"{number}{long}": long for number in range(100)})
    _, got = receivers.one_each("ROLLBACK")
    assert got["webhook"]["data"]["text"].endswith("…")


def test_an_alert_with_no_words_is_still_well_formed(alert, receivers):
    alert(title=" ", text="", facts={"": ""})
    receivers.one_each("ROLLBACK")


def test_a_hanging_or_failing_channel_holds_up_no_other(team, alert, receivers):
    released = threading.Event()
    receivers.slack.answers = [hanging(released)] * 6
    receivers.teams.answers = [web.Response(status=404) for _ in range(6)]
    for _ in range(6):
        alert()
    try:
        eventually(lambda: len(receivers.webhook.received) == len(receivers.slack.posts) == 6, seconds=12)
    finally:
        released.set()
    for each in settled_alerts(team, "ROLLBACK", 6):
        failed = [one["channel"]["name"] for one in each["deliveries"] if one["status"] != "DELIVERED"]
        assert (each["status"], failed) == ("DELIVERED", ["teams"])


def test_a_retry_waits_as_asked_and_keeps_its_id(team, alert, provider_host):
    webhook = WebhookReceiver(provider_host)
    webhook.secret = add_channel(team, "webhook", webhook.url)
    webhook.answers = [web.Response(status=429, headers={"retry-after": "5"})]
    alert()

    delivery = only_delivery(team)
    assert (delivery["status"], delivery["error"]) == ("DELIVERED", None)
    assert [each["error"] for each in delivery["attempts"]] == ["The receiver answered HTTP 429.", None]
    first, second = webhook.posts
    assert second.at - first.at >= 5
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]


def test_a_long_retry_after_is_kept_to(team, alert, slack):
    slack.answers = [web.Response(status=503, headers={"retry-after": "3600"})]
    alert()
    asked = "{ alerts(first: 1) { nodes { status deliveries { nodes { error nextAttemptAt } } } } }"
    eventually(lambda: "HTTP 503" in json.dumps(team.ask(asked)))
    (waiting,) = team.ask(asked)["nodes"]
    next_at = datetime.fromisoformat(waiting["deliveries"]["nodes"][0]["nextAttemptAt"])
    assert waiting["status"] == "SENDING"
    assert next_at > utc_now() + timedelta(minutes=58)


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (404, "channel_not_found", "HTTP 404 (channel_not_found)."),
        (
            400,
            '{"error": {"code": "WorkflowTriggerIsNotEnabled"}}',
            "HTTP 400 (WorkflowTriggerIsNotEnabled).",
        ),
        (404, "Cannot POST {url}", "HTTP 404."),
        (307, "", "HTTP 307, a redirect, which is never followed."),
    ],
)
def test_a_permanent_error_is_not_retried(team, alert, slack, status, body, said):
    text = body.replace("{url}", slack.url)
    slack.answers = [web.Response(status=status, text=text, headers={"location": slack.url})]
    alert()
    delivery = only_delivery(team)
    assert (delivery["status"], delivery["error"]) == ("NOT_DELIVERED", f"The receiver answered {said}")
    assert len(slack.posts) == 1


def test_410_disables_a_channel_until_it_is_enabled(team, alert, slack, refused):
    slack.answers = [web.Response(status=410, text="channel_is_archived")]
    alert()
    only_delivery(team)
    (channel,) = team.ask("{ alertChannels { isEnabled disabledReason } }")
    assert not channel["isEnabled"]
    assert "channel_is_archived" in channel["disabledReason"]
    with refused("CONFLICT", "is disabled"):
        team.mutate("testAlertChannel", channel="slack")
    alert()
    first, second = settled_alerts(team, "ROLLBACK", 2)
    assert second["deliveries"] == []

    team.mutate("updateAlertChannel", channel="slack", enabled=True)
    team.mutate("sendAlert", uid=first["uid"])
    assert [each["status"] for each in settled_alerts(team, "ROLLBACK")] == ["DELIVERED", "NOT_DELIVERED"]


def test_a_removed_channel_is_not_tried_again(team, alert, slack):
    slack.answers = [web.Response(status=503, headers={"retry-after": "4"})]
    alert()
    eventually(lambda: slack.posts)
    team.mutate("removeAlertChannel", channel="slack")
    assert only_delivery(team)["error"] == "The channel was removed."
    assert len(slack.posts) == 1
    add_channel(team, "slack", slack.url)


def test_an_alert_with_no_channel_is_not_delivered_until_it_is_sent(
    team, alert, provider_host, in_transactions, refused
):
    def send_later():
        return in_transactions(
            lambda session: send_undelivered(session, team.uid, AlertKind.ROLLBACK, "k", utc_now()), times=4
        )

    alert(key="k")
    (waiting,) = team.json("alerts", "list", "--undelivered")["alerts"]
    assert (waiting["status"], waiting["not_delivered_reason"][:10]) == ("not_delivered", "No channel")
    assert not any(send_later())
    with refused("CONFLICT", "channels add"):
        team.mutate("sendAlert", uid=waiting["uid"])

    slack = Slack(provider_host)
    add_channel(team, "slack", slack.url)
    assert sum(send_later()) == 1
    assert only_delivery(team)["status"] == "DELIVERED"
    with refused("CONFLICT", "has it"):
        team.mutate("sendAlert", uid=waiting["uid"])
    assert team.ask("{ alerts(undelivered: true) { totalCount } }")["totalCount"] == 0
    assert len(slack.received) == 1


def test_a_channel_takes_only_its_kinds(team, alert, slack):
    team.mutate("updateAlertChannel", channel="slack", kinds=[Enum("STALE_DATA")])
    alert(AlertKind.ROLLBACK)
    alert(AlertKind.STALE_DATA, title="Stale")
    settled_alerts(team, "STALE_DATA")
    assert [body["text"] for body in slack.received] == ["Stale"]


def test_email_goes_to_each_present_member_who_opted_in(team, alert, receivers, mail_server):
    names = ("keen", "busy", "unknown", "elsewhere", "gone")
    addresses = {name: f"{name}-{secrets.token_hex(3)}@example.com" for name in names}
    for name, address in addresses.items():
        uid, member = join(team, address)
        member.mutate("setAlertOptIns", kinds=[Enum("VERDICT")] if name == "elsewhere" else KINDS)
    team.mutate("removeMember", uid=uid)
    team.mutate("setAlertOptIns", kinds=[])
    mail_server.answers[addresses["busy"]] = ["451 Later"]
    mail_server.answers[addresses["unknown"]] = ["550 No such user at mail.internal"]
    alert()

    (sent,) = settled_alerts(team, "ROLLBACK")
    assert [mail.recipients for mail in receivers.mail(sent)] == [[addresses["keen"]], [addresses["busy"]]]
    tried = {each["recipient"]: each for each in sent["deliveries"] if each["recipient"]}
    assert [len(tried[addresses[name]]["attempts"]) for name in names[:3]] == [1, 2, 1]
    assert tried[addresses["unknown"]]["error"] == "The mail server refused the recipient (SMTP 550)."
    assert len(tried) == 3


def test_a_member_removed_between_attempts_gets_nothing(team, alert, mail_server):
    address = f"{secrets.token_hex(4)}@example.com"
    uid, member = join(team, address)
    member.mutate("setAlertOptIns", kinds=KINDS)
    add_channel(team, "email")
    mail_server.answers[address] = ["451 Later"] * 2
    alert()
    team.mutate("removeMember", uid=uid)
    assert only_delivery(team)["error"] == "The member was removed."


def test_members_read_and_only_admins_manage(team, slack, refused):
    member, _ = team.with_key("MEMBER")
    assert member.ask("{ alertChannels { name } }") == [{"name": "slack"}]
    for field, arguments in {
        "addAlertChannel": {"channel": {"type": "email"}},
        "updateAlertChannel": {"channel": "slack", "enabled": False},
        "testAlertChannel": {"channel": "slack"},
        "removeAlertChannel": {"channel": "slack"},
        "sendAlert": {"uid": "any"},
    }.items():
        with refused("FORBIDDEN"):
            member.mutate(field, **arguments)


@pytest.mark.parametrize(
    ("channel", "code", "saying"),
    [
        ({"type": "slak"}, "INVALID_INPUT", "Did you mean 'slack'"),
        ({"type": "teams"}, "INVALID_INPUT", "needs a URL"),
        ({"type": "teams", "url": "hidden"}, "INVALID_INPUT", "not an http"),
        ({"type": "teams", "url": "https://a:hidden@hooks.test/"}, "INVALID_INPUT", "no user name"),
        ({"type": "teams", "url": "https://a.webhook.office.com/hidden"}, "INVALID_INPUT", "retired"),
        ({"type": "teams", "url": "http://hooks.test/hidden"}, "ADDRESS_NOT_ALLOWED", "not https"),
        ({"type": "teams", "url": "https://127.0.0.1:{port}/hidden"}, "ADDRESS_NOT_ALLOWED", "not a public"),
        ({"type": "teams", "name": "https://hooks.test/hidden"}, "INVALID_INPUT", "cannot be a URL"),
        ({"type": "email", "url": "https://hooks.test/hidden"}, "INVALID_INPUT", "has no URL"),
        ({"type": "email", "kinds": []}, "INVALID_INPUT", "at least one"),
        ({"type": "email", "kinds": [Enum("TEST")]}, "INVALID_INPUT", "Tests cannot"),
        ({"type": "email", "name": "slack"}, "CONFLICT", "already a channel"),
    ],
)
def test_a_bad_channel_is_refused_without_its_url(team, slack, refused, channel, code, saying):
    if "url" in channel:
        channel = channel | {"url": channel["url"].format(port=closed_port())}
    with refused(code, saying) as raised:
        team.mutate("addAlertChannel", channel=channel)
    assert "hidden" not in str(raised.value)


def test_the_commands_and_the_secrets_that_they_never_show(duet, team, provider_host, mail_server):
    webhook, moved = WebhookReceiver(provider_host), WebhookReceiver(provider_host)
    added = team.json(
        "channels", "add", "webhook", "--url-env", "HOOK", "--kind", "verdict", HOOK=webhook.url
    )
    webhook.secret = moved.secret = added["secret"]
    assert added["channel"]["kinds"] == ["verdict"]

    webhook.answers = [web.Response(status=500, text=webhook.url)]
    assert "HTTP 500" in team.json("channels", "test", "webhook", exits=3)["error"]["message"]
    assert "HTTP 500" in team.command("channels", "list").stdout
    changed = team.json("channels", "set", "webhook", "--url-env", "HOOK", "--every-kind", HOOK=moved.url)
    assert changed["channel"]["kinds"] is None
    tested = team.json("channels", "test", "webhook")["alert"]
    assert [body["type"] for body in moved.received] == ["alert.test"]
    assert len(webhook.posts) == 1

    assert "channels add email" in team.command("alerts", "opt-in").stdout
    assert "rollback" not in team.json("alerts", "opt-out", "rollback")["opt_ins"]["kinds"]
    assert "choose from verdict" in team.command("alerts", "opt-in", "verdicts").stderr
    assert team.json("alerts", "opt-out")["opt_ins"] == {"kinds": [], "has_channel": False}
    team.json("channels", "add", "email")
    mailed = team.json("channels", "test", "email")["alert"]
    assert any(mailed["uid"] in mail.text for mail in mail_server.received)

    shown = [team.command(*words).stdout for words in (["alerts", "show", tested["uid"]], ["alerts", "list"])]
    assert "Accepted." in shown[0]
    assert "not delivered" in shown[1]
    shown += [
        json.dumps(team.json("channels", "list")),
        json.dumps(team.ask("{ auditLog { nodes { details } } }")),
    ]
    shown += [path.read_text() for path in (duet.folder / "logs").iterdir()]
    for secret in (webhook.token, moved.token, webhook.secret):
        assert not any(secret in text for text in shown)
    team.json("channels", "remove", "webhook")
    assert [each["name"] for each in team.json("channels", "list")["channels"]] == ["email"]


def test_one_channels_log_is_read_by_its_uid_even_after_its_removal(team, provider_host):
    add_channel(team, "slack", Slack(provider_host).url)
    test = team.mutate("testAlertChannel", "... on Alert { uid subjectUid }", channel="slack")
    team.mutate("removeAlertChannel", channel="slack")
    log = (
        f'{{ alertChannel(uid: "{test["subjectUid"]}") {{ deliveries {{ nodes {{ alert {{ uid }} }} }} }} }}'
    )
    assert team.ask(log)["deliveries"]["nodes"] == [{"alert": {"uid": test["uid"]}}]
