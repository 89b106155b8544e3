"""JSON's escapes in text, where JSON may be written inside a JSON string, and so on to any depth."""

import re
from collections.abc import Callable

MARKS = re.compile(r'(\\*)"|(\\+)(u[0-9a-fA-F]{4}|[ntrbf])?|\x00')
# Not control characters, quotes, backslashes, halves of a pair, or the characters that masks are made of.
PLAIN = re.compile(r"u(?!00[01]|0022|005[cC]|[dD][89a-fA-F]|[eE]00[0-4])([0-9a-fA-F]{4})")
OUTERMOST = re.compile(rf"\\{PLAIN.pattern}")
BEFORE_A_STRING = ("{", "[", ",", ":", '"')
LONGEST_INDENT = 80


def unescaped(text: str) -> str:
    """JSON may spell any character as an escape, as some encoders do with `+` and with accents."""
    if "\\\\" not in text:
        return OUTERMOST.sub(lambda found: chr(int(found[1], 16)), text)
    return _change_escapes(text, _spelt_out)


def blanked(text: str) -> str:
    """The same length, with spaces for escapes, so that `\\n` is not the first letter of an address."""
    if "\\\\" in text:
        text = _change_escapes(text, lambda escape: " " * len(escape)).replace("\\\\", "  ")
    else:
        text = re.sub(r"\\u[0-9a-fA-F]{4}", "      ", text)
        for escape in ("\\n", "\\t", "\\r", "\\b", "\\f"):
            text = text.replace(escape, "  ")
    return text.replace('\\"', ' "')


def _spelt_out(escape: str) -> str:
    plain = PLAIN.match(escape.lstrip("\\"))
    return chr(int(plain[1], 16)) if plain else escape


def _change_escapes(text: str, change: Callable[[str], str]) -> str:
    """Each level of nesting doubles an escape's backslashes, and a string's quotes have one fewer than its escapes.

    So `\\\\n` is a line break between escaped quotes, and elsewhere a backslash and a letter.
    """
    widest = 1

    def replace(mark: re.Match[str]) -> str:
        nonlocal widest
        before_quote, backslashes, letters = mark.groups()
        if letters:
            if (own := _lowest_bit(len(backslashes))) <= widest:
                return backslashes[own:] + change(backslashes[:own] + letters)
        elif before_quote is not None:
            width, start = _lowest_bit(len(before_quote) + 1), mark.start()
            if width <= widest or _opens_a_string(text[max(0, start - LONGEST_INDENT) : start]):
                widest = width
        elif not backslashes:
            widest = 1
        return mark[0]

    return MARKS.sub(replace, text)


def _opens_a_string(before: str) -> bool:
    """Or else the quote is only part of what a string says."""
    return before.rstrip(" \\nrt").endswith(BEFORE_A_STRING)


def _lowest_bit(number: int) -> int:
    return number & -number
