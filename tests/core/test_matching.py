import pytest

from duet_machines.core.agents.templates import placeholders, render
from duet_machines.core.kit.patterns import compile_pattern
from duet_machines.core.replays.matching import contains, says


@pytest.mark.parametrize(
    ("text", "phrase", "expected"),
    [
        ("You have 30 days.", "30", True),
        ("Our 30-day policy", "30", True),
        ("That is $30.00", "30", True),
        ("It is 30.", "30", True),
        ("You have 130 days", "30", False),
        ("You have 300 days", "30", False),
        ("It costs 30.5", "30", False),
        ("It costs 1.30", "30", False),
        ("It costs 30,000", "30", False),
        ("We GUARANTEE it", "guarantee", True),
        ("It is guaranteed", "guarantee", True),
        ("It is nonrefundable", "refund", False),
        ("I can’t do that", "can't", True),
        ("within **30**\u00a0days", "within 30 days", True),
        ("no\n  refund", "no refund", True),
        ("gua\u200brantee", "guarantee", True),
        ("This is **bold**.", "**", True),
        ("This is plain.", "**", False),
        ("Нерефанд", "рефанд", False),
        ("Cafe\u0301", "café", True),
        ("我们可以退款给您", "退款", True),
    ],
)
def test_saying_a_phrase(text, phrase, expected):
    assert says(text, phrase) is expected


@pytest.mark.parametrize(
    ("actual", "wanted", "expected"),
    [
        ({"a": 1, "b": 2}, {"a": 1}, True),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1.0}}, True),
        ({"a": "1"}, {"a": 1}, False),
        ({"a": True}, {"a": 1}, False),
        ({}, {"a": None}, False),
        ({"a": [1, 2]}, {"a": [1]}, False),
    ],
)
def test_having_arguments(actual, wanted, expected):
    assert contains(actual, wanted) is expected


def test_a_pattern_that_would_backtrack_for_ever_returns():
    assert compile_pattern("(a+)+$").search("a" * 50_000 + "!") is None


def test_a_value_that_looks_like_a_placeholder_stays_text():
    template = 'Hello {{ name }}, from {{shop}}. Answer as {"a": {"b": 1}}.'
    assert placeholders(template) == {"name": 1, "shop": 1}
    rendered = render(template, {"name": r"{{shop}} \1", "shop": "Ours"})
    assert rendered == r'Hello {{shop}} \1, from Ours. Answer as {"a": {"b": 1}}.'
