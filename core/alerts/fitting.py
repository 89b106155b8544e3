"""Cutting a notice down to a receiver's limit, which is in bytes of JSON and not in characters."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..kit.text import shorten
from .protocols import DeliveryFailed, Notice
from .wording import MAX_FACT_VALUE, MAX_TEXT


def fitted_json(notice: Notice, shape: Callable[[Notice], Any], max_bytes: int) -> bytes:
    """`shape(notice)` as JSON, with the text and the facts shortened in step until it fits."""
    for share in (1, 0.75, 0.5, 0.3, 0.15, 0.05):
        fact_length = int(MAX_FACT_VALUE * share)
        cut = replace(
            notice,
            text=shorten(notice.text, int(MAX_TEXT * share)),
            facts={name: shorten(value, fact_length) for name, value in notice.facts.items()},
        )
        body = json.dumps(shape(cut), ensure_ascii=False, separators=(",", ":")).encode()
        if len(body) <= max_bytes:
            return body
    raise DeliveryFailed(f"The alert cannot be cut down to {max_bytes:,} bytes.")
