"""Webhooks, signed as Standard Webhooks specifies."""

from typing import Any

from standardwebhooks import Webhook

from .. import ChannelType, Courier, Notice, fitted_json

MAX_BYTES = 20_000


async def _send(notice: Notice, courier: Courier) -> None:
    assert courier.secret is not None
    body = fitted_json(notice, _payload, MAX_BYTES)
    headers = {
        "webhook-id": courier.delivery_uid,
        "webhook-timestamp": str(int(courier.now.timestamp())),
        "webhook-signature": Webhook(courier.secret).sign(courier.delivery_uid, courier.now, body.decode()),
    }
    await courier.post(body, headers)


def _payload(notice: Notice) -> dict[str, Any]:
    return {
        "type": f"alert.{notice.kind}",
        "timestamp": notice.raised_at.isoformat(),
        "data": {
            "uid": notice.uid,
            "kind": notice.kind,
            "title": notice.title,
            "text": notice.text,
            "facts": dict(notice.facts),
            "workspace_uid": notice.workspace_uid,
            "agent_uid": notice.agent_uid,
            "subject_uid": notice.subject_uid,
            "url": notice.url,
        },
    }


WEBHOOK = ChannelType("webhook", "Give a URL of your own, which is sent signed JSON.", _send, signs=True)
