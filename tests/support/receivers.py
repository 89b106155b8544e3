"""Slack, Teams, a webhook's receiver and a mail server on loopback, each as strict as the real one."""

import asyncio
import email
import email.policy
import inspect
import json
import re
import secrets
import ssl
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field

import trustme
from aiohttp import web
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from standardwebhooks import Webhook

from duet_machines.core.alerts.tables import AlertKind

from .product import Enum, closed_port, eventually

KINDS = [Enum(kind.name) for kind in AlertKind if kind is not AlertKind.TEST]
DELIVERY = "channel { name } recipient status error nextAttemptAt attempts { at error }"
ALERT = f"""uid kind title text facts {{ name value }} agentUid subjectUid status notDeliveredReason
  deliveries(first: 10) {{ nodes {{ {DELIVERY} }} }}"""


@dataclass
class Post:
    raw: bytes
    headers: dict
    at: float = field(default_factory=time.monotonic)


class HttpReceiver:
    path = None

    def __init__(self, provider_host):
        provider = provider_host.new_provider()
        provider.routes = self._handle
        self.token = f"token{secrets.token_hex(8)}"
        self.url = provider.url + self.path.format(token=self.token)
        self.posts = []
        """Every request, whatever it was answered."""
        self.received = []
        """The JSON of those that were well formed and accepted."""
        self.rejected = []
        """What was wrong with the others."""
        self.answers = []
        """Responses, or functions that give one, for the next requests. Then it behaves again."""

    async def _handle(self, request):
        post = Post(await request.read(), {name.lower(): value for name, value in request.headers.items()})
        self.posts.append(post)
        if self.answers:
            answer = self.answers.pop(0)
            return await answer() if inspect.iscoroutinefunction(answer) else answer
        try:
            assert request.method == "POST"
            assert self.url.endswith(request.raw_path), "the URL was rewritten"
            assert request.content_type == "application/json"
            body = json.loads(post.raw.decode())
            self.validate(body, post)
        except Exception as error:
            self.rejected.append(repr(error))
            return web.Response(status=400, text="invalid_payload")
        self.received.append(body)
        return self.accept()


class Slack(HttpReceiver):
    path = "/services/T000/B000/{token}"

    def validate(self, body, _):
        assert body["mrkdwn"] is False
        self._check(body["text"], 40_000)
        assert 1 <= len(body["blocks"]) <= 50
        for block in body["blocks"]:
            match block:
                case {"type": "header", "text": text}:
                    parts, limit = [text], 150
                case {"type": "section", "text": text}:
                    parts, limit = [text], 3000
                case {"type": "section", "fields": parts}:
                    limit = 2000
                case {"type": "context", "elements": [*parts, {"type": "mrkdwn", "text": link}]}:
                    assert re.fullmatch(r"<http://[\w.:]+/alerts/alr_\w+\|Open in Duet>", link)
                    limit = 2000
                case _:
                    raise AssertionError(f"unknown block {block}")
            assert 1 <= len(parts) <= 10
            for part in parts:
                assert part["type"] == "plain_text"
                self._check(part["text"], limit)

    def _check(self, text, limit):
        assert 1 <= len(text.encode("utf-16-le")) // 2 <= limit, f"a text is empty or over {limit}"
        assert not re.search(r"[<>]|&(?!amp;|lt;|gt;)", text), "a control character is not escaped"

    def accept(self):
        return web.Response(text="ok")


class Teams(HttpReceiver):
    path = "/workflows/1/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sig={token}"

    def validate(self, body, post):
        assert len(post.raw) <= 20_000, "it is too large"
        assert body["type"] == "message"
        (attachment,) = body["attachments"]
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        card = attachment["content"]
        assert (card["type"], card["version"]) == ("AdaptiveCard", "1.4")
        assert card["body"]
        for block in card["body"]:
            assert block["type"] == "RichTextBlock", "any other block renders Markdown"
            for run in block["inlines"]:
                assert run["type"] == "TextRun"
                assert run["text"]
                assert not re.search(r"\{\{(DATE|TIME)\(", run["text"]), "a function would be evaluated"

    def accept(self):
        return web.Response(status=202)


class WebhookReceiver(HttpReceiver):
    path = "/hooks/{token}"
    secret = None

    def validate(self, body, post):
        assert len(post.raw) <= 20_000, "it is too large"
        assert "." not in post.headers["webhook-id"]
        Webhook(self.secret).verify(post.raw, post.headers)
        assert set(body) == {"type", "timestamp", "data"}

    def accept(self):
        return web.Response(status=204)


@dataclass
class Mail:
    recipients: list
    message: email.message.EmailMessage

    @property
    def text(self):
        return self.message.get_content().replace("\r\n", "\n")


class MailServer:
    def __init__(self):
        self.variables = {}
        """The settings that point Duet at it."""
        self.received = []
        self.answers = defaultdict(list)
        """By recipient, replies such as `451 Later` for the next messages."""

    async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
        if self.answers[address]:
            return self.answers[address].pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if message.defects or not all(message[name] for name in ("From", "To", "Date", "Message-ID")):
            return "550 Malformed"
        self.received.append(Mail(envelope.rcpt_tos, message))
        return "250 OK"


@contextmanager
def serve_mail(folder, security="starttls"):
    """It takes mail only over TLS and after a login."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(folder / "mail-ca.pem")
    server, port, password = MailServer(), closed_port(), secrets.token_hex(8)

    def authenticate(_server, _session, _envelope, _mechanism, given):
        return AuthResult(success=tuple(given) == (b"duet", password.encode()), handled=False)

    if security == "starttls":
        options = {"tls_context": tls, "require_starttls": True, "auth_required": True}
    else:
        # aiosmtpd does not notice TLS that it did not start itself.
        options = {"ssl_context": tls, "auth_require_tls": False}
    controller = Controller(
        server, "127.0.0.1", port, server_hostname="mail.test", authenticator=authenticate, **options
    )
    controller.ready_timeout = 30
    server.variables = {
        "DUET_SMTP_HOST": "127.0.0.1",
        "DUET_SMTP_PORT": str(port),
        "DUET_SMTP_SECURITY": security,
        "DUET_SMTP_CA_FILE": str(folder / "mail-ca.pem"),
        "DUET_SMTP_USERNAME": "duet",
        "DUET_SMTP_PASSWORD": password,
        "DUET_SMTP_FROM": "Duet <duet@duet.test>",
    }
    controller.start()
    try:
        yield server
    finally:
        controller.stop()


def hanging(released):
    async def answer():
        while not released.is_set():  # noqa: ASYNC110 (the event belongs to another thread)
            await asyncio.sleep(0.02)
        return web.Response(text="ok")

    return answer


def add_channel(team, type_, url=None, **more):
    """Gives its signing secret, if it has one."""
    channel = {"type": type_, "url": url, **more}
    return team.mutate("addAlertChannel", "... on NewAlertChannel { secret }", channel=channel)["secret"]


def settled_alerts(team, kind, number=1):
    """Wait for that many alerts of a kind, and for each of their deliveries to end. Oldest first."""

    def read():
        found = team.ask(f"{{ alerts(kind: {kind}, first: 20) {{ nodes {{ {ALERT} }} }} }}")["nodes"]
        found = [alert | {"deliveries": alert["deliveries"]["nodes"]} for alert in reversed(found)]
        sending = any(each["status"] == "SENDING" for alert in found for each in alert["deliveries"])
        return len(found) >= number and not sending and found

    return eventually(read)


class Receivers:
    """Adds a channel of each type to a workspace, named after the type, and opts its owner in."""

    def __init__(self, team, provider_host, mail_server, kinds=None):
        self._team, self._mail_server = team, mail_server
        self.slack, self.teams = Slack(provider_host), Teams(provider_host)
        self.webhook = WebhookReceiver(provider_host)
        kinds = kinds and [Enum(kind) for kind in kinds]
        add_channel(team, "slack", self.slack.url, kinds=kinds)
        add_channel(team, "teams", self.teams.url, kinds=kinds)
        self.webhook.secret = add_channel(team, "webhook", self.webhook.url, kinds=kinds)
        add_channel(team, "email", kinds=kinds)
        team.mutate("setAlertOptIns", kinds=kinds or KINDS)

    def mail(self, alert):
        """Workspaces share the mail server, and their owners share an address."""
        return [mail for mail in self._mail_server.received if alert["uid"] in mail.text]

    def copies(self, alert):
        """What each receiver accepted of this alert. None may have been sent anything malformed."""
        posted = {"slack": self.slack, "teams": self.teams, "webhook": self.webhook}
        assert not [problem for receiver in posted.values() for problem in receiver.rejected]
        return {
            name: [body for body in receiver.received if alert["uid"] in json.dumps(body)]
            for name, receiver in posted.items()
        } | {"email": self.mail(alert)}

    def one_each(self, kind):
        """Wait for the workspace's only alert of this kind, and require that each receiver got it once."""
        (alert,) = settled_alerts(self._team, kind)
        copies = self.copies(alert)
        assert all(len(got) == 1 for got in copies.values()), (alert["deliveries"], copies)
        return alert, {name: got[0] for name, got in copies.items()}
