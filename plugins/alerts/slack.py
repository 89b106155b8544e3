"""Slack's incoming webhooks. An alert's words are plain text, in which nothing is a mention, a link or markup."""

import html
import json
from itertools import accumulate
from typing import Any

from .. import ChannelType, Courier, Notice

MAX_HEADER = 150
MAX_SECTION = 3000
MAX_FIELD = 2000
FIELDS_A_SECTION = 10


async def _send(notice: Notice, courier: Courier) -> None:
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(notice.title, MAX_HEADER)}]
    if notice.text:
        blocks.append({"type": "section", "text": _plain(notice.text, MAX_SECTION)})
    fields = [_plain(f"{name}: {value}", MAX_FIELD) for name, value in notice.facts.items()]
    for start in range(0, len(fields), FIELDS_A_SECTION):
        blocks.append({"type": "section", "fields": fields[start : start + FIELDS_A_SECTION]})
    footer = _plain(f"Duet · {notice.workspace_name} · {notice.uid}", MAX_FIELD)
    link = {"type": "mrkdwn", "text": f"<{_escaped(notice.url, MAX_FIELD)}|Open in Duet>"}
    message = {
        # What a notification shows. Unlike the blocks, it is parsed unless told not to be.
        "text": _escaped(notice.title, MAX_SECTION),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
        "blocks": [*blocks, {"type": "context", "elements": [footer, link]}],
    }
    await courier.post(json.dumps(message, ensure_ascii=False).encode())


def _plain(text: str, length: int) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, length), "emoji": False}


def _escaped(text: str, length: int) -> str:
    """Cut between entities, and counted in UTF-16 units, which holds however Slack counts an emoji."""
    pieces = [html.escape(character, quote=False) for character in text]
    ends = list(accumulate(len(piece.encode("utf-16-le")) // 2 for piece in pieces))
    if ends[-1] <= length:
        return "".join(pieces)
    return "".join(piece for piece, end in zip(pieces, ends, strict=True) if end < length) + "…"


SLACK = ChannelType("slack", "Give the URL of a Slack app's incoming webhook.", _send)
