"""An alert's words may be a customer's. They are made plain and bounded once, before they are stored."""

import re
from collections.abc import Mapping
from itertools import islice

from ..kit.text import clip, shorten, storable

MAX_TITLE = 200
MAX_TEXT = 4000
MAX_FACTS = 20
MAX_FACT_NAME = 80
MAX_FACT_VALUE = 500

# Control characters other than tab and newline, and those that reverse the direction of what follows them.
UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain_title(title: str) -> str:
    return _line(title, MAX_TITLE) or "Alert"


def plain_text(text: str) -> str:
    lines = text.strip()[: MAX_TEXT * 2].splitlines()
    return shorten(_showable("\n".join(lines)), MAX_TEXT)


def plain_facts(facts: Mapping[str, str]) -> dict[str, str]:
    kept = islice(facts.items(), MAX_FACTS)
    return {_line(name, MAX_FACT_NAME): _line(value, MAX_FACT_VALUE) for name, value in kept}


def _line(text: str, length: int) -> str:
    return _showable(clip(text, length))


def _showable(text: str) -> str:
    return storable(UNSHOWABLE.sub("\ufffd", text))
