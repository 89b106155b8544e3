import json
import re
import string
from typing import NamedTuple

from hypothesis import example, given
from hypothesis import strategies as st
from properties.effort import examples

from duet_machines.core.conversations.detection import FindMemory
from duet_machines.core.conversations.placeholders import Placeholders
from duet_machines.core.conversations.redaction import Redactor

PLACEHOLDERS = Placeholders(b"k" * 32)
ALPHANUMERIC = string.ascii_letters + string.digits


def redact(text, conversation="c", **rules):
    [masked] = Redactor(PLACEHOLDERS, **rules).mask_texts([text])
    return PLACEHOLDERS.reveal(masked, conversation)


def layout(text):
    return re.sub("[A-Za-z]", "a", re.sub(r"\d", "0", text))


def passes_luhn(number):
    digits = re.findall(r"\d", number)[::-1]
    return sum(int("0246813579"[int(d)] if place % 2 else d) for place, d in enumerate(digits)) % 10 == 0


def mod_97(iban):
    compact = iban.replace(" ", "").upper()
    return int(re.sub("[A-Z]", lambda letter: str(ord(letter[0]) - 55), compact[4:] + compact[:4])) % 97


class Private(NamedTuple):
    kind: str
    value: str
    label: str = ""

    def __str__(self):
        return self.label + self.value

    def is_in(self, text):
        """Its end is enough, since a value that was cut in two has leaked as well."""
        return self.value[-9:] in text


def filled(chance, form):
    """`#` is a digit, `^` a capital and `*` a letter or a digit."""
    alphabets = {"#": string.digits, "^": string.ascii_uppercase, "*": ALPHANUMERIC}
    return "".join(chance.choice(alphabets.get(each, each)) for each in form)


def card(chance, form):
    start = filled(chance, form)[:-1]
    return Private("card", next(start + digit for digit in string.digits if passes_luhn(start + digit)))


def iban(chance, form):
    country, account = form[:2], filled(chance, form[2:])
    compact = f"{country}{98 - mod_97(f'{country}00{account}'):02}{account}"
    return Private("iban", chance.choice([compact, " ".join(re.findall(".{1,4}", compact))]))


def plain(kind, label=""):
    return lambda chance, form: Private(kind, filled(chance, form), label)


FORMS = [
    (plain("email"), ["***@corp.test", "*.o'*+*@mail.c**.co.uk", "#########@qq.test", "josé*@bücher.test"]),
    (plain("phone"), ["+1415555####", "+44 20 7946 ####", "+33 6 12 ## ## ##", "(415) 555-####"]),
    (plain("phone"), ["415.555.####", "1-800-555-####", "020 7946 ####", "06 12 ## ## ##"]),
    (plain("phone", "phone: "), ["415555####"]),
    (card, ["4" + "#" * 15, "5### #### #### ####", "4###-####-####-####", "37## ###### #####"]),
    (iban, ["DE" + "#" * 18, "GB^^^^" + "#" * 14, "NO" + "#" * 11, "FR" + "#" * 18 + "^####"]),
    (iban, ["RO^^^^RONCRT" + "#" * 10, "MT^^^^" + "#" * 12 + "^^^^^^^###^"]),
    (plain("secret"), ["sk-" + "*" * 30, "ghp_" + "*" * 36, "AKIA" + "^" * 16]),
    (plain("secret"), [f"eyJ{'*' * 20}.{'*' * 300}.{'*' * 40}"]),
    (plain("secret", "Bearer "), ["#" + "*" * 24]),
    (plain("secret", "password="), ["#***!****#"]),
]
chances = st.randoms(use_true_random=True)
privates = st.builds(
    lambda made, chance: made[0](chance, made[1]),
    st.sampled_from([(make, form) for make, forms in FORMS for form in forms]),
    chances,
)
PUBLIC = ["order ########", "Order #112-#######-#######", "ORD-415-555-####", "invoice 4###############"]
PUBLIC += ["202#-0#-1#", "1#/0#/202#", "1#.0#.202#", "202#-11-03T1#:3#:00Z", "1#:3#", "$#,###.##", "€##.##"]
publics = st.builds(filled, chances, st.sampled_from(PUBLIC))
WORDS = [
    "Hi",
    "and",
    "then",
    "token:",
    "password is",
    "secret: {{name}}",
    "my preference:",
    "é",
    "谢谢",
    "😀",
]
# Whatever is in it, a value beside it stands apart, and is not right after a word such as "order".
prose = st.lists(
    st.sampled_from([*WORDS, '"', "'", "\\", "{", "]", ",", "\n"]) | st.text(max_size=4), max_size=4
)
prose = prose.map(" ".join)
gaps = st.sampled_from([" ", "\n", "\t", ", ", "\r\n", "\xa0"])
wrappings = st.lists(
    st.tuples(st.sampled_from(["note", "token", "to"]), st.booleans(), st.sampled_from([None, 1])), max_size=3
)


def wrapped(text, layers):
    for key, only_ascii, indent in layers:
        text = json.dumps({key: text, "next": [None, 1.5e-7]}, ensure_ascii=only_ascii, indent=indent)
    return text


def unwrapped(text, layers):
    for key, _, _ in reversed(layers):
        text = json.loads(text)[key]
    return text


EMAIL, PHONE = Private("email", "anna@corp.test"), Private("phone", "415-555-0100")
CARD, IBAN = Private("card", "4111 1111 1111 1111"), Private("iban", "BE68539007547034")
TWICE = [("note", True, None)] * 2


@examples(300)
@given(prose, gaps, privates, prose, wrappings)
@example("Hi", "\n", PHONE, "", TWICE)
@example("", " ", Private("email", "josé@bücher.test"), "", TWICE)
@example("token:", " ", Private("secret", "0a1b2c3d4e5f6g7h8i9j", "Bearer "), "", [])
@example("my preference:", " ", PHONE, "", [])
@example("", " ", Private("secret", "sk-" + "a1" * 150), "", [("token", True, None)])
@example("", " ", Private("iban", "RO16BTRLRONCRT0123456701"), "", [])
def test_a_private_value_never_survives_in_text_or_in_json_at_any_depth(before, gap, private, after, layers):
    redacted = redact(wrapped(f"{before}{gap}{private}{gap}{after}", layers))
    assert not private.is_in(redacted)
    # JSON under "token" is itself a labelled secret, so it is masked as one and can no longer be unwrapped.
    if all(key != "token" for key, _, _ in layers[1:]):
        assert not private.is_in(unwrapped(redacted, layers))


@examples(200)
@given(st.lists(privates | publics.filter(lambda each: not each[0].isalpha()), min_size=2, max_size=4), gaps)
@example([IBAN, EMAIL], " ")
@example(["2026-11-03", Private("email", "123456789@qq.test")], " ")
@example(["13/01/2026", CARD], " ")
@example([Private("phone", "+14155550100"), "2026-11-03"], " ")
@example([Private("phone", "020 7946 0958"), "10:30"], " ")
@example([PHONE] * 200, " ")
def test_no_neighbour_hides_a_private_value(values, gap):
    redacted = redact(gap.join(map(str, values)))
    assert [each for each in values if isinstance(each, Private) and each.is_in(redacted)] == []


@examples(100)
@given(privates)
def test_a_look_alike_has_the_form_of_its_value_and_belongs_to_its_conversation(private):
    first, second = redact(f"{private} or {private}").split(" or ")
    assert first == second == redact(str(private)) != redact(str(private), "another")
    look_alike = first.removeprefix(private.label)
    if private.kind == "email":
        assert re.fullmatch(r"[a-z]+@example\.com", look_alike)
    else:
        assert layout(look_alike) == layout(private.value)
    assert private.kind != "card" or passes_luhn(look_alike)
    assert private.kind != "iban" or (mod_97(look_alike), look_alike[:2]) == (1, private.value[:2])


@examples(100)
@given(st.lists(publics | privates, min_size=1, max_size=4), st.sampled_from([", and then ", "\n", "; "]))
def test_order_numbers_dates_and_prices_survive(values, gap):
    pieces = redact(gap.join(map(str, values))).split(gap)
    assert all(new == old for new, old in zip(pieces, values, strict=True) if isinstance(old, str))


KEYS = ["note", "address", "password", "cost_per_token", "phone", "pin", "account_number", "card"]
scalars = st.one_of(
    st.sampled_from([None, True, False, "password:", "your token is", 'pa"ss\\word', -122.41, 2.5e-6]),
    st.sampled_from(["null", "http://shop.test:8080", "password: 'abcd"]),
    st.integers(-(10**17), 10**17),
    st.floats(allow_nan=False, allow_infinity=False),
    privates.map(str),
    prose,
)
data = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


def shape(value):
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(shape, value))
    return value if value is None or isinstance(value, bool) else type(value)


@examples(200)
@given(data, st.sampled_from([(",", ":"), (", ", ": ")]), st.booleans(), st.booleans())
@example({"address": [-122.41 - number for number in range(40)]}, (",", ":"), True, False)
@example({"cost_per_token": 2.5e-6}, (",", ":"), True, False)
@example(["password:", None, "a"], (", ", ": "), True, False)
def test_json_keeps_its_shape(value, separators, only_ascii, is_nested):
    layers = [("note", only_ascii, None)] * is_nested
    written = wrapped(json.dumps(value, separators=separators, ensure_ascii=only_ascii), layers)
    assert shape(json.loads(unwrapped(redact(written, keys=["address"]), layers))) == shape(value)


@examples(50)
@given(st.lists(privates.map(str) | publics | prose, max_size=4))
def test_a_history_that_is_sent_again_is_redacted_as_before_and_what_is_stored_is_not_redacted_twice(texts):
    remembering, labelled = Redactor(PLACEHOLDERS, memory=FindMemory()), {}
    masked = Redactor(PLACEHOLDERS).mask_texts(texts, labelled=labelled)
    assert remembering.mask_texts(texts) == remembering.mask_texts(texts) == masked
    stored = [PLACEHOLDERS.reveal(text, "c") for text in masked]
    assert [remembering.mask_echoes(text, labelled) for text in stored] == stored
