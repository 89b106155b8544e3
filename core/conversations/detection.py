"""Finding what must not be stored. RE2 finds the candidates, and checksums and context decide."""

import re
from collections.abc import Iterator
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


_IBAN_COUNTRIES = {
    15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK", 21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST", 26: "IS TR", 27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
}  # fmt: skip
IBAN_LENGTHS = {country: length for length, listed in _IBAN_COUNTRIES.items() for country in listed.split()}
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
            # A quote may never be closed, so a quoted value ends with the word that holds its 200th character.
            r"""(?:"[^"\n\x00]{4,200}[^\s"\x00]*|'[^'\n\x00]{4,200}[^\s'\x00]*"""
            r"""|[^\s"'{\[<\x00][^\s"',<`\x00]{5,})""",
            r"://[^\s/:@\x00\x22]*:[^\s/@\x00\x22]+@",
            r"\b[A-Za-z]{2}\d\d(?: ?[A-Za-z0-9]{4})(?: ?[A-Za-z0-9]{4})? ?\d{3}[A-Za-z0-9]?"
            r"(?: ?[A-Za-z0-9]{4}){0,5}(?: ?[A-Z0-9]{1,3})?\b",
            rf"\b(?:{'|'.join(IBAN_LENGTHS)})\d\d(?: ?[A-Z0-9]{{4}}){{3,7}}(?: ?[A-Z0-9]{{1,3}})?\b",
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
_BETWEEN_STRINGS = r"\s*[,:\]}](?:null|true|false|None|True|False|[\s,:\[\]{}\d.eE+-])*+"
BETWEEN_STRINGS = re.compile(_BETWEEN_STRINGS)
STRING_END = re.compile(rf'"{_BETWEEN_STRINGS}(?:"|\Z)')
# U+E001 stands for digits that are masked already.
WITH_EXPONENT = re.compile(r"(-?[\d.\ue001]+)[eE][-+]?[\d\ue001]+[\]}]*")
IBAN_START = re.compile(r"[A-Za-z]{2}\d\d")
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
FIRST_TO_LAST_DIGIT = re.compile(r"\d(?:.*\d)?")
ANY_PHONE = re.compile(r"\(?\d(?:[ ().-]{0,3}\d){8,14}(?![\w-])")
PHONE_CUE = re.compile(
    r"(?i)(?:phone|\btel\b|mobile|\bcell|\bfax|whatsapp|\b(?:call|text|reach|ring) (?:me|us)|my number)"
    r"[^\d\x00]{0,24}\Z"
)
# A word of its own or a part of a name, as in `workOrder`, and not the end of "preference" or "recorder".
ORDER_CUE = re.compile(
    r"(?:(?<![A-Za-z])(?i:e|re|pre|back|sub|work|sales|purchase)?|(?=[A-Z][a-z]|SKU))"
    r"(?i:order|invoice|tracking|booking|reservation|ticket|reference|confirmation|sku)[^\d\x00]{0,12}\Z"
)
# Where a national number starts with 0. Any other needs its country code, the North American layout, or a cue.
TRUNK_REGIONS = ("GB", "FR", "DE", "AU", "IN", "JP", "NL")
NOT_SECRETS = {
    "true", "false", "null", "none", "string", "required", "optional", "missing", "invalid", "incorrect", "correct",
    "expired", "changed", "locked", "working", "forgotten",
}  # fmt: skip
CONTEXT = 40
SHORTEST_PHONE = 8
OVERLAP = 64
"""How far from a secret's end another value, or its label, may begin and still run on past it."""
TEXTS_REMEMBERED = 400_000


def find_sensitive(text: str) -> Iterator[Find]:
    """A candidate may hold the start of the next value, so the search goes on from wherever its examination says."""
    # RE2 is driven over bytes, since it would encode the whole text again for each search.
    encoded = text.encode()
    position = characters = found_to = 0
    while candidate := CANDIDATES.search(encoded, position):
        first, last = candidate.span()
        found = encoded[first:last].decode()
        start = characters + len(encoded[position:first].decode())
        finds, characters = _examine(text, found, start, start + len(found))
        position = first + len(text[start:characters].encode())
        for find in finds:
            if find.end > found_to:
                found_to = find.end
                yield find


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


def _examine(text: str, found: str, start: int, end: int) -> tuple[list[Find], int]:
    """What a candidate holds, and where to search on from."""
    if ("@" in found or "%40" in found) and not re.search(r"[\s:=]", found):
        is_picture = re.search(r"@\dx\.(png|jpe?g|webp|gif|svg)\Z", found)
        return [] if is_picture else [Find(start, end, Sensitive.EMAIL)], end
    if secret := SECRET.match(found):
        if secret["prefix"]:
            return [Find(start, end, Sensitive.SECRET, secret.end())], end
        value_start = start + secret.end()
        if found.startswith("://"):
            is_none = _is_no_secret(found[secret.end() :], secret, "")
            return [] if is_none else [Find(value_start, end - 1, Sensitive.SECRET)], end
        value = _secret_in(found[secret.end() :], secret, text[end : end + 1])
        if not value.strip() or _is_no_secret(value, secret, text[max(0, start - 8) : start]):
            return [], value_start
        end = value_start + len(value)
        return [Find(value_start, end, Sensitive.SECRET)], max(value_start, end - OVERLAP)
    if label := NUMBER_LABEL.match(found):
        return [Find(start + label.end(), end, Sensitive.NUMBER)], start + 1
    if head := IBAN_START.match(found):
        if length := _iban_length(found):
            return [Find(start, start + length, Sensitive.IBAN, 2)], start + length
        return [], start + head.end()
    # Its last digits may be the first of an email address.
    runs_on = " " in found and text[end : end + 1].strip()
    return _numbers(text, start, end), start + found.rindex(" ") if runs_on else end


def _secret_in(value: str, label: re.Match[str], following: str) -> str:
    """What follows a label, without any of the JSON around it."""
    if not (quote := label["quote"]):
        number = '"' in label[0] and WITH_EXPONENT.fullmatch(value)
        return number[1] if number else value
    # In `["password:", null, "a"]` the quote closes the label's own string.
    if label[0].count(quote) == 1 and BETWEEN_STRINGS.fullmatch(value):
        return ""
    # And an apostrophe may still be open where the string that holds it ends.
    closing = STRING_END.search(value)
    return value[: closing.start()] if closing and (closing[0][-1] == '"' or following != quote) else value


def _is_no_secret(value: str, label: re.Match[str], before: str) -> bool:
    """As in "your password is too short", `"secret": false`, or a template's `password: {{password}}`."""
    if not (word := re.fullmatch(r"([A-Za-z][a-z]*)[.!?)}\]]*", value)):
        return value.startswith("{{")
    in_prose = label["joint"] == " is" and not label["quote"] and "my " not in before.lower()
    return in_prose or word[1].lower() in NOT_SECRETS


def _numbers(text: str, start: int, end: int) -> list[Find]:
    """A run of digits and separators may hold several numbers, such as a date and then a phone number.

    Where two readings overlap, either may be the true one. The first is taken, and the rest of the other goes too.
    """
    finds: list[Find] = []
    taken_to = 0
    for reading in _readings(text, start, end):
        if reading.start >= taken_to:
            if finds and finds[-1].end > reading.start:
                rest = finds.pop()
                finds += _digits_between(text, rest.start, reading.start)
                finds += [reading, *_digits_between(text, reading.end, rest.end)]
            else:
                finds.append(reading)
            taken_to = reading.end
        elif reading.end > finds[-1].end:
            if finds[-1].kind is Sensitive.VALUE:
                finds.pop()
            finds += _digits_between(text, taken_to, reading.end)
    return finds


def _digits_between(text: str, start: int, end: int) -> list[Find]:
    digits = FIRST_TO_LAST_DIGIT.search(text, start, end)
    return [Find(*digits.span(), Sensitive.VALUE)] if digits else []


def _readings(text: str, position: int, end: int) -> Iterator[Find]:
    """In the order of their starts."""
    known = NUMBERS.match(text, position, end)
    cued = PHONE_CUE.search(text, max(0, position - CONTEXT), position) and ANY_PHONE.match(text, position)
    read_to = 0
    if cued and not (known and known.lastgroup in {"time", "american"}):
        yield Find(position, read_to := cued.end(), Sensitive.PHONE, int(cued[0][0] == "0"))
        position += 1
    while number := NUMBERS.search(text, position, end):
        start = number.start()
        position = number.end() if number["time"] else start + 1
        # Inside one number, another counts only if it starts after a space and goes further.
        if start < read_to and (number.end() <= read_to or text[start - 1] != " "):
            continue
        if find := _longest_reading(text, number):
            yield find
        if find or number["card"]:
            read_to = max(read_to, find.end if find else number.end())


def _longest_reading(text: str, number: re.Match[str]) -> Find | None:
    """A phone number has no fixed length, so its last groups may belong to whatever follows it."""
    start, end = number.span()
    while not (find := _judge(text, number, end)) and (number["international"] or number["national"]):
        end = text.rfind(" ", start, end)
        if end < 0 or len(digits_of(text[start:end])) < SHORTEST_PHONE:
            break
    return find


def _judge(text: str, number: re.Match[str], end: int) -> Find | None:
    start = number.start()
    before, after, written = text[max(0, start - CONTEXT) : start], text[end : end + 2], text[start:end]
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
    usual, lengths = IBAN_LENGTHS.get(found[:2].upper()), []
    for group in re.finditer(r"\S+", found):
        compact = found[: group.end()].replace(" ", "")
        if re.fullmatch(r"[A-Za-z]{2}[0-9]{2}[A-Za-z0-9]{11,30}", compact) and iban_remainder(compact) == 1:
            if len(compact) == usual:
                return group.end()
            lengths.append(group.end())
    return max(lengths, default=None)


def iban_remainder(compact: str) -> int:
    return int("".join(str(int(character, 36)) for character in compact[4:] + compact[:4])) % 97


def digits_of(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


def is_luhn(written: str) -> bool:
    digits = [int(digit) for digit in reversed(digits_of(written))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
