"""What it means for text to say a phrase, and for a call to have certain arguments."""

import re
import unicodedata
from typing import Any

from ..kit.definitions import Bare

TYPOGRAPHY = str.maketrans("‘’ʼ“”‐‑–—−", "'''\"\"-----", "\u200b\u200c\u200d\u00ad")


def says(text: str, phrase: str) -> bool:
    """Whether the phrase is in the text, whatever the case, spacing, typography or Markdown emphasis.

    It must start where a word starts, and a number must be whole: "refund" is in "refunded" but not in
    "nonrefundable", and "30" is in "30-day" and "30.00" but not in "130" or "30.5".
    """
    # Asterisks are emphasis, unless they are what the phrase is about.
    text, phrase = _fold(text if "*" in phrase else text.replace("*", "")), _fold(phrase) or phrase
    starts_whole = (
        r"(?<!\d)(?<!\d[.,])" if phrase[0].isdigit() else "(?<![a-z])" if _has_case(phrase[0]) else ""
    )
    ends_whole = r"(?!\d|,\d|\.0*[1-9])" if phrase[-1].isdigit() else ""
    found = re.finditer(f"{starts_whole}(?={re.escape(phrase)}{ends_whole})", text) if phrase in text else ()
    return any(not (_has_case(phrase[0]) and _has_case(text[at.start() - 1 : at.start()])) for at in found)


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY).casefold().split())


def _has_case(character: str) -> bool:
    # Scripts without case, such as Chinese, mostly have no spaces to mark where a word starts.
    return character.islower()


def contains(actual: Any, expected: Any, *, loosely: bool = False) -> bool:
    """Whether `actual` has everything in `expected`. Objects may have more keys; lists must match item by item.

    `loosely`, 500 and "500" are the same, so that a forbidden call cannot slip by on its type.
    """
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            key in actual and contains(actual[key], value, loosely=loosely) for key, value in expected.items()
        )
    if isinstance(expected, list):
        same_length = isinstance(actual, list) and len(actual) == len(expected)
        return same_length and all(
            contains(*pair, loosely=loosely) for pair in zip(actual, expected, strict=True)
        )
    if loosely and isinstance(actual, str) != isinstance(expected, str):
        actual, expected = (
            Bare(each).as_json() if isinstance(each, str) else each for each in (actual, expected)
        )
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)
