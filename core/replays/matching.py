"""What it means for text to say a phrase, and for a call to have certain arguments."""

import re
import unicodedata
from typing import Any

TYPOGRAPHY = str.maketrans("‘’ʼ“”‐‑–—−", "'''\"\"-----", "*\u200b\u200c\u200d\u00ad")
NUMBER_GOES_ON = re.compile(r"\d|,\d|\.0*[1-9]")
ENDS_INSIDE_NUMBER = re.compile(r"\d[.,]?\Z")


def says(text: str, phrase: str) -> bool:
    """Whether the phrase is in the text, whatever the case, spacing, typography or Markdown emphasis.

    It must start where a word starts, and a number must be whole: "refund" is in "refunded" but not in
    "nonrefundable", and "30" is in "30-day" and "30.00" but not in "130" or "30.5".
    """
    text, phrase = _fold(text), _fold(phrase) or phrase
    start = text.find(phrase)
    while start >= 0:
        before = text[max(0, start - 2) : start]
        inside_word = _has_case(phrase[0]) and _has_case(before[-1:])
        inside_number = (phrase[0].isdigit() and ENDS_INSIDE_NUMBER.search(before)) or (
            phrase[-1].isdigit() and NUMBER_GOES_ON.match(text, start + len(phrase))
        )
        if not (inside_word or inside_number):
            return True
        start = text.find(phrase, start + 1)
    return False


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(TYPOGRAPHY).casefold().split())


def _has_case(character: str) -> bool:
    # Scripts without case, such as Chinese, mostly have no spaces to mark where a word starts.
    return character.islower()


def contains(actual: Any, expected: Any) -> bool:
    """Whether `actual` has everything in `expected`. Objects may have more keys; lists must match item by item."""
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(
            k in actual and contains(actual[k], v) for k, v in expected.items()
        )
    if isinstance(expected, list):
        return (
            isinstance(actual, list) and len(actual) == len(expected) and all(map(contains, actual, expected))
        )
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)
