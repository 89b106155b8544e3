"""Finding what must not be stored. RE2 finds the candidates, and checksums and context decide."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

import phonenumbers

from ..kit.patterns import compile_pattern


class Sensitive(StrEnum):
    EMAIL = "email"
    PHONE = "phone"
    CARD = "card"
    IBAN = "iban"
    NUMBER = "number"
    SECRET = "secret"
    VALUE = "value"
    """Under one of the workspace's keys, or matching one of its patterns."""


class Find(NamedTuple):
    start: int
    end: int
    kind: Sensitive
    kept: int = 0
    """How many characters at its start say what it is and not whose, like `sk-` or `+44`."""


_LETTER = r"A-Za-z0-9\x{C0}-\x{24F}\x{370}-\x{52F}"
_SECRET_PREFIX = (
    r"sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-"
    r"|xox[abeprs]-|hf_|whsec_|lsv2_|gsk_|xai-|AIza|duet_"
)
_SECRET_LABEL = (
    r"(?i:api[ _-]?key|secret(?:[ _-]?(?:access[ _-]?)?key)?"
    r"|token|pass(?:word|wd|code|phrase)|pwd|(?:\b|_)pass)"
)
_JOINT = r"""[ "'*]*(?:[:=>]| is:?| - )[\s*`]*"""
_NUMBER_LABEL = (
    r"(?i:\b(?:account|acct|routing|sort|social security)[ _-]?(?:number|num|no|code)"
    r"|\b(?:bank account|account:|acct|routing|aba|ssn))"
)
_CODE_LABEL = r"(?i:\b(?:pin|cvv|cvc|security code))\b"
# No groups, so that RE2 can stay with its fastest engine. Python's `re` then takes each short candidate apart.
CANDIDATES = compile_pattern(
    "|".join(
        [
            rf"[{_LETTER}_][{_LETTER}._%+'-]*(?:@|%40)[{_LETTER}-]+(?:\.[{_LETTER}-]+)*\.[A-Za-z\x{{400}}-\x{{52F}}]{{2,}}",
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:-?[^\x00\x22-])+",
            rf"\b(?:{_SECRET_PREFIX})[\w-]{{16,}}",
            r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
            r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
            r"\b(?i:bearer|authorization: basic) [\w.~+/=-]{16,}",
            rf"{_SECRET_LABEL}{_JOINT}"
            r"""(?:"[^"\n\x00]{4,200}|'[^'\n\x00]{4,200}|[^\s"'{\[<\x00][^\s"',<`\x00]{5,})""",
            r"://[^\s/:@\x00]*:[^\s/@\x00]+@",
            r"\b[A-Za-z]{2}\d\d(?: ?[A-Za-z0-9]{4})(?: ?[A-Za-z0-9]{4})? ?\d{3}[A-Za-z0-9]?"
            r"(?: ?[A-Za-z0-9]{4}){0,5}(?: ?[A-Z0-9]{1,3})?\b",
            rf"{_NUMBER_LABEL}[^\d\n\x00]{{1,12}}\d[\d -]{{4,20}}\d",
            rf"{_CODE_LABEL}{_JOINT}[\x22']?\d{{3,8}}\b",
            r"[+(]{0,2}\d(?:[ ().-]{0,3}\d){8,}",
        ]
    )
)
SECRET = re.compile(
    rf"""(?P<prefix>-----BEGIN [A-Z ]*KEY-----|{_SECRET_PREFIX}|AKIA|ASIA|eyJ)|(?i:bearer|authorization: basic) |://[^:]*:"""
    rf"""|{_SECRET_LABEL}[ "'*]*(?P<joint>[:=>]| is:?| - )[\s*`]*(?P<quote>["'])?"""
)
NUMBER_LABEL = re.compile(r"(?i:acc|routing|sort|aba|social|ssn|bank|pin|cv[vc]|security)\D+")
NUMBERS = re.compile(
    r"""(?<![\d])(?:
      (?P<time>\d{4}[-.]\d\d[-.]\d\d|\d\d?[-.]\d\d?[-.](?:19|20)\d\d|\d+\.\d{5,}(?![.\d]))
    | (?P<international>\(?\+[1-9](?:[ ().-]{0,3}\d){7,14})
    | (?P<card>[2-6]\d{3}(?P<gap>[ .-]{1,3})(?:\d{6}(?P=gap)\d{4,5}|\d{4}(?P=gap)\d{4}(?P=gap)\d{4})|[2-6]\d{12,18})
    | (?P<american>(?:1[ .-]?)?(?:\([2-9]\d\d\)[ .-]?|[2-9]\d\d[ .-])\d{3}[ .-]\d{4})
    | (?P<social>\d{3}-\d\d-\d{4})
    | (?P<national>\(?0[1-9]\d{0,4}(?:[ ().-]{1,3}\d{2,8}){1,4})
    )(?![\d])""",
    re.VERBOSE,
)
ANY_PHONE = re.compile(r"\(?\d(?:[ ().-]{0,3}\d){8,14}(?![\w-])")
PHONE_CUE = re.compile(
    r"(?i)(?:phone|\btel\b|mobile|\bcell|\bfax|whatsapp|\b(?:call|text|reach|ring) (?:me|us)|my number)"
    r"[^\d\x00]{0,24}\Z"
)
ORDER_CUE = re.compile(
    r"(?i)(?:order|invoice|tracking|booking|reservation|ticket|reference|confirmation|sku)[^\d\x00]{0,12}\Z"
)
# Where a national number starts with 0. Any other needs its country code, the North American layout, or a cue.
TRUNK_REGIONS = ("GB", "FR", "DE", "AU", "IN", "JP", "NL")
NOT_SECRETS = {
    "true", "false", "null", "none", "string", "required", "optional", "missing", "invalid", "incorrect", "correct",
    "expired", "changed", "locked", "working", "forgotten",
}  # fmt: skip
CONTEXT = 40
LONGEST_RUN = 2000
TEXTS_REMEMBERED = 400_000


def find_sensitive(text: str) -> Iterator[Find]:
    position = 0
    # RE2 is driven over bytes, since it would encode the whole text again for each search.
    encoded = text.encode()
    characters = 0
    for candidate in CANDIDATES.finditer(encoded):
        first, last = candidate.span()
        found = encoded[first:last].decode()
        start = characters + len(encoded[position:first].decode())
        position, characters = last, start + len(found)
        yield from _examine(text, found, start, characters)


class FindMemory:
    """Every request repeats its prompt and its history. This keeps where things were found, and never the text."""

    def __init__(self) -> None:
        self._by_hash: dict[int, tuple[Find, ...]] = {}

    def find(self, joined: str) -> list[Find]:
        """Like `find_sensitive`, for texts with NUL between them."""
        if len(self._by_hash) > TEXTS_REMEMBERED:
            self._by_hash = dict(islice(self._by_hash.items(), TEXTS_REMEMBERED // 2, None))
        finds, offset = [], 0
        for text in joined.split("\x00"):
            # Python's hash has 64 bits and a key that is new in each process.
            if (own := self._by_hash.get(key := hash(text))) is None:
                own = self._by_hash[key] = tuple(find_sensitive(text))
            for start, end, kind, kept in own:
                finds.append(Find(start + offset, end + offset, kind, kept))
            offset += len(text) + 1
        return finds


def _examine(text: str, found: str, start: int, end: int) -> Iterable[Find]:
    if ("@" in found or "%40" in found) and not re.search(r"[\s:=]", found):
        is_picture = re.search(r"@\dx\.(png|jpe?g|webp|gif|svg)\Z", found)
        return [] if is_picture else [Find(start, end, Sensitive.EMAIL)]
    if secret := SECRET.match(found):
        if secret["prefix"]:
            return [Find(start, end, Sensitive.SECRET, secret.end())]
        if _is_no_secret(found[secret.end() :], secret, text[max(0, start - 8) : start]):
            return []
        return [Find(start + secret.end(), end - found.startswith("://"), Sensitive.SECRET)]
    if label := NUMBER_LABEL.match(found):
        return [Find(start + label.end(), end, Sensitive.NUMBER)]
    if found[0].isalpha() and (length := _iban_length(found)):
        return [Find(start, start + length, Sensitive.IBAN, 2)]
    return _numbers(text, start, min(end, start + LONGEST_RUN))


def _is_no_secret(value: str, label: re.Match[str], before: str) -> bool:
    """As in "your password is too short", `"secret": false`, or a template's `password: {{password}}`."""
    if not (word := re.fullmatch(r"([A-Za-z][a-z]*)[.!?)}\]]*", value)):
        return value.startswith("{{")
    in_prose = label["joint"] == " is" and not label["quote"] and "my " not in before.lower()
    return in_prose or word[1].lower() in NOT_SECRETS


def _numbers(text: str, position: int, end: int) -> Iterator[Find]:
    """A run of digits and separators may hold several numbers, such as a date and then a phone number."""
    known = NUMBERS.match(text, position, end)
    cued = PHONE_CUE.search(text, max(0, position - CONTEXT), position) and ANY_PHONE.match(text, position)
    if cued and not (known and known.lastgroup in {"time", "american"}):
        yield Find(position, cued.end(), Sensitive.PHONE, int(cued[0][0] == "0"))
        position = cued.end()
    while number := NUMBERS.search(text, position, end):
        find = _judge(text, number)
        if find:
            yield find
        if find or number["time"] or number["card"]:
            position = find.end if find else number.end()
        else:
            position = number.start() + 1


def _judge(text: str, number: re.Match[str]) -> Find | None:
    start, end = number.span()
    before, after, written = text[max(0, start - CONTEXT) : start], text[end : end + 2], number[0]
    # Inside an id, such as a UUID or ORD-415-555-0100, digits are not a number of their own.
    if (
        number["time"]
        or re.search(r"[A-Za-z_]\Z|[A-Za-z0-9]-\Z|\d\.\Z", before)
        or re.match(r"-\w|[A-Wa-w]", after)
    ):
        return None
    if number["international"]:
        return _international(written, start)
    if (
        number["card"]
        and is_luhn(written)
        and (number["gap"] or "card" in before.lower() or not ORDER_CUE.search(before))
    ):
        return Find(start, end, Sensitive.CARD, 1)
    if ORDER_CUE.search(before) and not PHONE_CUE.search(before):
        return None
    if number["american"]:
        return Find(start, end, Sensitive.PHONE, int(written[0] == "1"))
    if number["social"]:
        return Find(start, end, Sensitive.NUMBER)
    national = number["national"] and 10 <= len(digits_of(written)) <= 12
    if national and any(_is_valid(written, region) for region in TRUNK_REGIONS):
        return Find(start, end, Sensitive.PHONE, written.index("0") + 1)
    return None


def _international(written: str, start: int) -> Find | None:
    """The longest start of it that could be a phone number, since another number may follow."""
    for group in reversed(list(re.finditer(r"\d+", written))):
        try:
            parsed = phonenumbers.parse(written[: group.end()])
        except phonenumbers.NumberParseException:
            continue
        if phonenumbers.is_possible_number(parsed):
            kept = written.index("+") + 1 + len(str(parsed.country_code))
            return Find(start, start + group.end(), Sensitive.PHONE, kept)
    return None


def _is_valid(written: str, region: str) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(written, region))
    except phonenumbers.NumberParseException:
        return False


def _iban_length(found: str) -> int | None:
    """A following word of four letters looks like one more group, so shorter readings are tried too."""
    for group in reversed(list(re.finditer(r"\S+", found))):
        compact = found[: group.end()].replace(" ", "")
        if re.fullmatch(r"[A-Za-z]{2}[0-9]{2}[A-Za-z0-9]{11,30}", compact) and iban_remainder(compact) == 1:
            return group.end()
    return None


def iban_remainder(compact: str) -> int:
    return int("".join(str(int(character, 36)) for character in compact[4:] + compact[:4])) % 97


def digits_of(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


def is_luhn(written: str) -> bool:
    digits = [int(digit) for digit in reversed(digits_of(written))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
