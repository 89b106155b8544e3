import json
import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duet_machines.core.conversations.detection import iban_remainder, is_luhn
from duet_machines.core.conversations.placeholders import Placeholders
from duet_machines.core.conversations.redaction import Redactor
from duet_machines.plugins import Record, Snapshot, Turn

PLACEHOLDERS = Placeholders(b"k" * 32)


def redact(*texts, conversation="c", patterns=(), keys=()):
    masked = Redactor(PLACEHOLDERS, patterns, keys).mask_texts(texts)
    revealed = [PLACEHOLDERS.reveal(text, conversation) for text in masked]
    return revealed if len(texts) > 1 else revealed[0]


def layout(text):
    return re.sub("[A-Za-z]", "a", re.sub(r"\d", "0", text))


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("Call ", "(415) 555-0100", "."),
        ("It is ", "555-123-4567", ", thanks"),
        ("", "1-800-555-0199", ""),
        ("Ring +44 ", "20 7946 0958", " 3 times"),
        ("+1", "4155550100", ""),
        ("My phone is ", "4155550100", ""),
        ('{"phone_number": ', "4155550100", "}"),
        ("Mine is 0", "20 7946 0958", ""),
        ("On 2024-05-20 ", "415-555-0100", " rang"),
        ("Card 4", "111 1111 1111 1111", " 12 27"),
        ("3", "78282246310005", ""),
        ("Pay DE", "89 3704 0044 0532 0130 00", " then wait"),
        ("GB", "82WEST12345698765432", "."),
        ("Account number: ", "00123456", ""),
        ("routing number is ", "021000021", ""),
        ("SSN ", "078-05-1120", ""),
        ("Use sk-", "proj-Abc123Def456Ghi789Jkl", " now"),
        ("AKIA", "IOSFODNN7EXAMPLE", ""),
        ("Authorization: Bearer ", "abcDEF0123456789xyz", ""),
        ("my password is ", "hunter2x", ""),
        ('{"api_key": "', "a1b2c3d4e5", '"}'),
        ("postgres://app:", "s3cretpw", "@db.internal/app"),
        ('{"session_token": "', "Zx81Qw77Lm20", '"}'),
        ("API_TOKEN=", "Zx81Qw77Lm20", " next"),
        ('{"password": "', "correct horse, k9;staple", '", "plan": "gold"}'),
        ("**Password:**\n", "Jj77hh88jj", ""),
        (
            "-----BEGIN RSA PRIVATE KEY-----",
            "\nProc-Type: 4,ENCRYPTED\n\nMIIEow+b/c=\n",
            "-----END RSA PRIVATE KEY-----",
        ),
        ("4", "111  1111  1111  1111", ""),
        ("Your new password is: ", "Xk29!fjq", ""),
        ("my password is ", "sunshine", ""),
        ("DB_PASS=", "Sup3rS3cret", ""),
        ("<password>", "Sup3rS3cret", "</password>"),
        ("**API key**: `", "9f8e7d6c5b4a", "`"),
        ("Authorization: Basic ", "dXNlcjpwYXNzd29yZDEyMw==", ""),
        ('{"cvv":"', "737", '"}'),
        ("SSN ", "123456789", ""),
        ("my bank account is ", "000123456789", ""),
        ("phone 0", "044 7911 123456", ""),
        ("Phone number on the order: ", "415-555-2671", ""),
        ("card for the booking 4", "111111111111111", ""),
        ("RO", "16BTRLRONCRT0123456701", ""),
        ("My preference: ", "415-555-0100", ""),
        ("On 13/01/2026 4", "111 1111 1111 1111", ""),
        ("+1", "4155550100", " 2026-11-03"),
        ("0", "20 7946 0958", " 10:30"),
        ('{"token": "', "a1" * 150, '"}'),
        ("电话", "415-555-0100", "谢谢"),
    ],
)
def test_a_sensitive_value_becomes_one_of_the_same_layout(before, secret, after):
    redacted = redact(before + secret + after)
    replaced = redacted.removeprefix(before).removesuffix(after)
    assert (replaced != secret, layout(replaced)) == (True, layout(secret)), redacted


@pytest.mark.parametrize(
    "text",
    [
        "Order A1042 of 2024-05-20 cost $1,234.56, at 15:00:00",
        "Order 112-9876543-1234567",
        "Order number 4111111111111111",
        "Order #415-555-0100",
        "Reference 4155550100, ticket ORD-415-555-0100",
        "1234567890123456",
        "At 1722115407145 it was 0.4111111111111111",
        "2024-05-20 2024-05-21 2024-05-22",
        "01-02-2024 10",
        "b1223960-1b4d-4585-9118-469110157112",
        "credit_card_4421486 and HAT136",
        "Host 192.168.100.200, logo@2x.png",
        "Your password is incorrect.",
        "A task-force-management-overview",
        '{"max_tokens": 1234567, "secret":false}',
        '"password": {"type": "string"}',
        "DB password: {{password}}. API key: required.",
        "Your boarding pass is attached.",
        "preorder 4111111111111111, workOrder 415-555-0100",
        "4111 0301 2345 6780",
        '["password:", null, "a"]',
        "Prices: 100 200 300 400",
    ],
)
def test_order_numbers_dates_and_prices_survive(text):
    assert redact(text) is text


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("token: Bearer 0a1b2c3d4e5f6g7h8i9j", "7h8i9j"),
        ('"token": "{{name}} ann@corp.test"', "corp"),
        ("BE68539007547034 ann@corp.test", "539007547034|corp"),
        ("2026-11-03 123456789@qq.test", "qq"),
        ("phone: 4155550100 4111 1111 1111 1111", "5550100|1111"),
        ("account number 12345678 4111 1111 1111 1111", "12345678|1111"),
        ('{"url":"http://shop.test:80","to":"ann@corp.test"}', "corp"),
        pytest.param("415-555-0100 " * 200, "555-0100", id="a long list"),
    ],
)
def test_a_neighbour_does_not_hide_a_value(text, private):
    assert not re.search(private, redact(text))


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_json_inside_json_is_redacted_as_its_text_would_be(depth):
    key = "-----BEGIN PRIVATE KEY-----\nMIIEow\n-----END PRIVATE KEY-----"
    nested = f"Hi\n415-555-0100\tjosé@bücher.test\nDESK\\tom@corp.test {key}"
    spoken = redact(nested.replace("\\", " "))
    for _ in range(depth):
        nested = json.dumps({"note": nested})
    read = redact(nested)
    for _ in range(depth):
        read = json.loads(read)["note"]
    assert read.replace("\\", " ").split("-----")[0] == spoken.split("-----")[0]
    assert re.search(r"-\n(?!MIIEow)\w{6}\n-", read)


@pytest.mark.parametrize(
    "value",
    [
        {"token": 2.5e-6},
        {"address": {"password": 2.5e-6}},
        {"address": [-122.41 - number for number in range(40)]},
        {"address": "null"},
        {"note": "password: 'abcd"},
    ],
)
def test_masking_leaves_the_json_around_a_value_whole(value):
    written = json.dumps([value, None, "next"], separators=(",", ":"))
    redacted = redact(written, keys=["address"])
    assert (json.loads(redacted)[1:], layout(redacted)) == ([None, "next"], layout(written))
    assert redacted != written


def test_a_long_table_of_numbers_is_left_alone():
    table = "1 2 3 " * 200_000
    assert redact(table) is table


def test_placeholders_pass_the_checks_that_the_real_values_would():
    email, card, iban = redact("José.o'neil+x@corp.co.uk", "5555-5555-5555-4444", "DE89370400440532013000")
    assert re.fullmatch(r"[a-z]+@example\.com", email)
    assert (is_luhn(card), iban_remainder(iban)) == (True, 1)


def test_a_value_has_one_placeholder_in_a_conversation_however_it_is_spelt_and_another_elsewhere():
    spoken, sent, email, shouted = redact("(415) 555-0100", "+14155550100", "ann@corp.test", "ANN@corp.test")
    assert (re.sub(r"\D", "", spoken)[1:], email) == (sent[3:], shouted)
    assert redact("ann@corp.test", conversation="other") != email


def test_json_stays_json_whatever_is_escaped_in_it():
    written = json.dumps(
        {"note": "Hi\nann@corp.test\t4111111111111111", "to": "josé@corp.test", "n": 4111111111111111}
    )
    written = written[:-1] + ', "tel": "\\u002B14155550100"}'
    read = json.loads(redact(written))
    assert read["note"].startswith("Hi\n")
    assert not re.search(r"corp|ann@|4111111|5550100", str(read))


@pytest.mark.parametrize(
    "wrap",
    [
        json.dumps,
        str,
        lambda value: json.dumps({"body": json.dumps(value)}),
        lambda value: f"Found: {json.dumps(value)[:-3]}",
    ],
    ids=["JSON", "Python", "JSON in JSON", "cut short"],
)
def test_what_is_under_a_workspaces_key_goes_and_its_neighbours_stay(wrap):
    record = {"plan": "gold", "DOB": "1984-07-29", "address": {"zip": 78750, "lines": ["975 Sunset Drive"]}}
    redacted = redact(wrap(record), keys=["dob", "address"])
    assert not re.search("1984-07-29|78750|Sunset", redacted)
    assert all(word in redacted for word in ("gold", "zip", "lines"))
    assert date.fromisoformat(re.search(r"\d{4}-\d\d-\d\d", redacted)[0])


def test_a_keyed_value_is_also_replaced_where_it_was_spoken():
    spoken, argument = redact("I was born on 1984-07-29.", '{"dob": "1984-07-29"}', keys=["dob"])
    assert spoken == f"I was born on {json.loads(argument)['dob']}." != "I was born on 1984-07-29."


def test_a_value_that_a_tool_call_names_is_also_replaced_where_it_was_spoken():
    phone, password, arguments = redact(
        "4155559876", "Blue$ky2024", '{"phone": "4155559876", "password": "Blue$ky2024"}'
    )
    assert json.loads(arguments) == {"phone": phone, "password": password}
    assert not re.search("5559876|Blue", arguments)


def test_a_pattern_replaces_its_first_group_or_all_of_it_and_keeps_to_one_message():
    first, second = redact("MRN-123456 and VIP-AB12", "plain", patterns=[r"MRN-(\d+)", r"VIP-.*"])
    assert (layout(first), second) == ("aaa-000000 aaa aaa-aa00", "plain")
    assert (first.startswith("MRN-"), "123456" in first, "VIP" in first) == (True, False, False)


def test_an_id_that_is_a_phone_number_gets_a_lasting_stand_in():
    mask = Redactor(PLACEHOLDERS).mask_id
    assert re.fullmatch("phone-[0-9a-f]{24}", mask("sms:+14155550100"))
    assert mask("sms:+14155550100") == mask("sms:+14155550100") != mask("sms:+13155550100")
    assert mask("4155550100") == "4155550100"
    assert "7788" not in Redactor(PLACEHOLDERS, [r"MRN-(\d+)"]).mask_id("MRN-778899")


def test_values_and_metadata_are_redacted_by_their_names_too():
    values = {
        "dob": "1984-03-17",
        "password": "Tr0ub 4dor",
        "phone": "4155550134",
        "note": "at jo%40corp.test",
        "plan": "gold",
    }
    turns = [Turn("user", "I live at 9 Medlar Road")]
    record = Record(
        "c",
        turns=turns,
        snapshots=[Snapshot(values=values)],
        metadata={"metadata.address": "9 Medlar Road", "card": 4111111111111111},
    )
    Redactor(PLACEHOLDERS, keys=["dob", "address"]).mask_items([record])
    assert not re.search("1984|Tr0ub|4dor|5550134|corp|Medlar|41111", repr(record))
    assert record.snapshots[0].values["plan"] == "gold"


pieces = st.sampled_from(
    [
        '"dob": ',
        "'dob':",
        '"',
        "\\",
        '\\"',
        "\\u0000",
        "\\ue000",
        "{",
        "]",
        "@",
        "+1",
        "415-555-0100",
        "a.b",
        "\ue000",
        "\ue001",
        "\x00",
        " ",
        "٣",
        "sk-",
        "password=",
    ]
)


@settings(deadline=None, database=None, derandomize=True)
@given(st.lists(st.lists(pieces | st.text(max_size=3)).map("".join), max_size=4))
def test_no_text_breaks_redaction_or_hides_an_address_from_it(noise):
    redacted = redact(*noise, "", "write to ann@corp.test", keys=["dob"], patterns=[r"b\W+"])
    assert len(redacted) == len(noise) + 2
    assert not re.search("[\x00\ue000-\ue004]|ann@corp", "".join(redacted))
