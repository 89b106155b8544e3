"""When two conversations are the same, and when one asks what a test does. There is no I/O here."""

import hashlib
import re
import string
from collections.abc import Iterable, Sequence

from ..chat.answers import Message
from ..replays.definitions import Customer

# Many customers open with the same few words, so a shorter test matches only conversations that say no more.
WORDS_TO_TELL_APART = 5
WORDS_IN_A_GREETING = 2
# Redaction gives one value another look-alike in each conversation, so addresses and long numbers count for nothing.
EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+")
LONG_NUMBER = re.compile(r"[0-9](?:[ ().-]{0,2}[0-9]){8,}")
DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
# Bytes are searched and thinned several times as fast as text, so only what is not ASCII is done on the text.
SPACING, PUNCTUATION = string.whitespace.encode(), string.punctuation.encode()
OTHER_PUNCTUATION = re.compile("[‘’“”…¿¡。、，！？]")


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _without_values(text: str) -> str:
    if "@" in text:
        text = EMAIL.sub("@", text)
    may_have_one = b"0" * 9 in text.encode().translate(DIGITS_TO_ZERO, b" ().-")
    return LONG_NUMBER.sub("0", text) if may_have_one else text


def _folded(text: str) -> bytes:
    if not text.isascii():
        text = "".join(text.split())
    return text.casefold().encode().translate(None, SPACING)


def _bare(question: str) -> bytes:
    folded = _folded(_without_values(question)).translate(None, PUNCTUATION)
    return folded if folded.isascii() else OTHER_PUNCTUATION.sub("", folded.decode()).encode()


def dialogue_digest(messages: Iterable[Message]) -> str:
    """It ignores case, spacing, calls' ids, and the prompt, which may hold the date."""
    said = []
    for message in messages:
        said += ["\x00", message["role"], _without_values(message["content"] or "")]
        for call in message.get("tool_calls", ()):
            said += [call["function"]["name"], _without_values(call["function"]["arguments"])]
    return digest_of(_folded("\x01".join(said)))


def asked_in(messages: Iterable[Message]) -> list[str]:
    return [str(message["content"]) for message in messages if message["role"] == "user"]


def _past_the_greeting(asked: Sequence[str]) -> Sequence[str]:
    return (
        asked[1:]
        if len(asked) > 1 and len(asked[0].split()) <= WORDS_IN_A_GREETING and asked[0].isascii()
        else asked
    )


def fingerprints_of(asked: Sequence[str]) -> list[int]:
    """A number for the customer's words up to each of their turns, and a last one for their having said no more."""
    so_far, prints = hashlib.blake2b(digest_size=8), []
    for text in (*_past_the_greeting(asked), ""):
        so_far.update(_bare(text) + b"\x00")
        prints.append(int.from_bytes(so_far.digest(), signed=True))
    return prints


def fingerprint_of(asked: Sequence[str]) -> int:
    """The one that is among the `fingerprints_of` of every conversation that asks this."""
    *_, opens_so, says_no_more = [0, *fingerprints_of(asked)]
    return (
        opens_so if len(" ".join(_past_the_greeting(asked)).split()) >= WORDS_TO_TELL_APART else says_no_more
    )


def asked_by(customer: Customer) -> list[str]:
    """Nothing, for one who only has a goal."""
    return [*asked_in(customer.prefix), *customer.says]
