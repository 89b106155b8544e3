"""Placeholders, made in two steps.

A span often arrives before the one that names its conversation, and must be redacted at once. So a value first
becomes a mask, which holds only its kind, its layout and a keyed hash of it. Once the conversation is known, the
mask becomes a look-alike drawn from a keyed hash of the conversation and that first hash.
"""

import hashlib
import hmac
import re
import string
from collections.abc import Callable
from functools import lru_cache, partial

from .detection import Sensitive, digits_of, iban_remainder, is_luhn

OPEN, CLOSE, DIGIT, LOWER, UPPER = "\ue000\ue001\ue002\ue003\ue004"
RESERVED = re.compile("[\x00\ue000-\ue004]")
MASK = re.compile(f"{OPEN}([a-z]+):([0-9a-f]{{16}})([^{CLOSE}]*){CLOSE}")
ALPHABETS = {DIGIT: string.digits, LOWER: string.ascii_lowercase, UPPER: string.ascii_uppercase}
WILDCARDS = {ord(character): wildcard for wildcard, alphabet in ALPHABETS.items() for character in alphabet}
# An escape stays as it is, so that JSON stays JSON.
CHARACTERS = re.compile(r"\\u[0-9a-fA-F]{4}|\\.|[^\W_]")
DATE = re.compile(
    f"({DIGIT}{{4}})([-/.]){DIGIT}{{2}}\\2{DIGIT}{{2}}|{DIGIT}{{2}}([-/.]){DIGIT}{{2}}\\3{DIGIT}{{4}}"
)
NEGATIVE = re.compile(rf"-{DIGIT}{{2,}}(?:\.{DIGIT}+)?[\]}}]*")
SHORTEST_MAILBOX = 8


class Placeholders:
    def __init__(self, key: bytes) -> None:
        self._keyed = hmac.new(key, digestmod="sha256")

    def mask(self, kind: Sensitive, value: str, kept: int = 0, blanked: str = "") -> str:
        """One value gets one hash however it is spelt, so the customer's spelling and the agent's still agree.

        `blanked` is the value with spaces for its escapes, which in nested JSON cannot be told from the value alone.
        """
        layout = value[:kept] + _layout(value[kept:], blanked[kept:])
        if kind is Sensitive.EMAIL:
            same = value.lower().replace("%40", "@")
            layout = LOWER * max(SHORTEST_MAILBOX, same.index("@")) + "@example.com"
        elif kind is Sensitive.PHONE:
            same = digits_of(value)[-9:]
        else:
            same = value if kind is Sensitive.SECRET else re.sub(r"[\W_]", "", value).lower()
        return f"{OPEN}{kind}:{self._hash(same).hex()[:16]}{layout}{CLOSE}"

    def stand_in_id(self, kind: Sensitive, conversation_id: str) -> str:
        """From every character, since two ids that shared a stand-in would become one conversation."""
        return f"{kind}-{self._hash(f'id {conversation_id}').hex()[:24]}"

    def key_for(self, conversation_id: str) -> bytes:
        """For hashes that are compared within one conversation, and must not be across two."""
        return self._hash(f"key {conversation_id}")

    def reveal(self, text: str, conversation_id: str, name: Callable[[str, str], str] | None = None) -> str:
        """Turn masks into look-alikes. `name` is given each one's kind and look-alike, and says what to write."""
        if OPEN not in text:
            return text

        def replace(mask: re.Match[str]) -> str:
            kind, first_hash, layout = mask.groups()
            drawn = _look_alike(Sensitive(kind), layout, self._hash(f"{conversation_id}\x00{first_hash}"))
            return name(kind, drawn) if name else drawn

        return MASK.sub(replace, text)

    def _hash(self, text: str) -> bytes:
        # Copying costs a third of what setting the key up again does.
        keyed = self._keyed.copy()
        keyed.update(text.encode())
        return keyed.digest()


def _layout(value: str, blanked: str) -> str:
    return (
        value.translate(WILDCARDS)
        if value.isascii() and "\\" not in value
        else CHARACTERS.sub(partial(_wildcard, blanked), value)
    )


def _wildcard(blanked: str, found: re.Match[str]) -> str:
    character = found[0]
    if len(character) > 1:
        return LOWER if character[1] == "u" else character
    if blanked.startswith(" ", found.start()):
        return character
    return DIGIT if character.isdigit() else UPPER if character.isupper() else LOWER


# Each request of a conversation brings its earlier values again.
@lru_cache(maxsize=50_000)
def _look_alike(kind: Sensitive, layout: str, seed: bytes) -> str:
    # Drawn from the right, so that a number with its country code ends like the same number without.
    draws = iter(hashlib.shake_128(seed).digest(len(layout)))
    drawn = [
        ALPHABETS[each][next(draws) % len(ALPHABETS[each])] if each in ALPHABETS else each
        for each in reversed(layout)
    ][::-1]
    # A JSON number cannot start with 0.
    if layout[:1] == DIGIT and drawn[0] == "0":
        drawn[0] = "2"
    elif NEGATIVE.fullmatch(layout) and drawn[1] == "0":
        drawn[1] = "2"
    text = "".join(drawn)
    if kind is Sensitive.CARD:
        return next(text[:-1] + digit for digit in string.digits if is_luhn(text[:-1] + digit))
    if kind is Sensitive.IBAN:
        check = 98 - iban_remainder(f"{text[:2]}00{text[4:]}".replace(" ", ""))
        return f"{text[:2]}{check:02}{text[4:]}"
    if date := DATE.match(layout):
        parts = [str(1950 + seed[0] % 55), f"{1 + seed[1] % 12:02}", f"{1 + seed[2] % 12:02}"]
        return (date[2].join(parts) if date[1] else date[3].join(reversed(parts))) + text[10:]
    return text
