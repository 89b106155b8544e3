"""Microsoft Teams, through Workflows. A TextBlock or a FactSet would render Markdown, so the card has only TextRuns."""

import re
from typing import Any

from .. import ChannelType, Courier, Notice, fitted_json

MAX_BYTES = 20_000


async def _send(notice: Notice, courier: Courier) -> None:
    await courier.post(fitted_json(notice, _message, MAX_BYTES))


def _message(notice: Notice) -> dict[str, Any]:
    body = [_paragraph(_run(notice.title, weight="Bolder", size="Medium"))]
    if notice.text:
        body.append(_paragraph(_run(notice.text)))
    body += (
        _paragraph(_run(f"{name}: ", weight="Bolder"), _run(value or " ")) | {"spacing": "Small"}
        for name, value in notice.facts.items()
    )
    body.append(_paragraph(_run(f"Duet · {notice.workspace_name} · {notice.uid}", isSubtle=True)))
    link = {"type": "Action.OpenUrl", "title": "Open in Duet", "url": notice.url}
    card = {"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": [link]}
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def _paragraph(*runs: dict[str, Any]) -> dict[str, Any]:
    return {"type": "RichTextBlock", "inlines": runs}


def _run(text: str, **style: object) -> dict[str, Any]:
    # Even a TextRun evaluates {{DATE(…)}} and {{TIME(…)}}.
    return {"type": "TextRun", "text": re.sub(r"\{(?=\{(DATE|TIME)\()", "{ ", text), **style}


def _host_problem(host: str) -> str | None:
    is_connector = f".{host}".endswith(".webhook.office.com")
    return (
        "That is the URL of an Office 365 connector, which Microsoft has retired." if is_connector else None
    )


TEAMS = ChannelType(
    "teams",
    "Give the URL of a Teams workflow that posts to a channel when a webhook request is received.",
    _send,
    host_problem=_host_problem,
)
