import json

import pytest

from duet_machines.core.agents.definitions import ConfigurationDefinition
from duet_machines.core.findings.drafts import Recording, Unusable, coverage_tests, failure_test
from duet_machines.core.replays.definitions import Expectation
from duet_machines.core.replays.expectations import why_unmet
from duet_machines.core.replays.transcripts import Source, Turn
from support import airline
from support.provider import calls
from support.traffic import needs_samples

TOOLS = [{"name": name} for name in ("lookup", "search", "refund", "email")]
READ_ONLY = {"lookup", "search"}


def conversation(*steps):
    """Text alternates between the customer and the agent. A tuple is a call with its result."""
    messages, speaker = [], "user"
    for step in steps:
        if isinstance(step, str):
            messages.append({"role": speaker, "content": step})
            speaker = "user" if speaker == "assistant" else "assistant"
        else:
            name, arguments, result = (*step, "ok")[:3]
            made = {"role": "assistant", **calls((name, arguments))}
            content = result if isinstance(result, str) else json.dumps(result)
            messages += [
                made,
                {"role": "tool", "tool_call_id": made["tool_calls"][0]["id"], "content": content},
            ]
    return messages


def drafts(*steps, tools=TOOLS, read_only=READ_ONLY, verified=False):
    configuration = ConfigurationDefinition(model="m", tools=tools)
    return coverage_tests(
        "T", None, Recording(conversation(*steps), {}), configuration, read_only, verified=verified
    )


def verdict(expectations, *made):
    return why_unmet(
        expectations, [Turn(Source.AGENT, each) for each in conversation("Hi", *made, "Done.")], 0, 0
    )


def test_it_runs_from_the_first_change_to_the_last_with_what_came_before_as_its_prefix():
    (test,) = drafts(
        "Hi", ("lookup", {"id": "A1"}, {"total": 30}), "Refund it?",
        "Yes", ("refund", {"id": "A1"}), "Done. A receipt?",
        "Please", ("email", {"id": "A1"}), "Sent.",
        "Bye", "Bye.",
    )  # fmt: skip
    assert [each["role"] for each in test.customer.prefix] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    assert (test.customer.says, test.required_tools) == (["Please"], {"refund", "email"})
    assert [each.tool for each in test.recorded_results] == ["refund", "email", "lookup"]


REFUND = ("refund", {"id": "A1", "amount": 30, "reason": "The customer was not happy at all."})
WORDED_OTHERWISE = ("refund", REFUND[1] | {"reason": "Unhappy"})


@pytest.mark.parametrize(
    ("made", "fault"),
    [
        ([WORDED_OTHERWISE], None),
        ([("search", {}), REFUND, ("lookup", {"id": "B2"})], None),
        ([], "did not call refund"),
        ([("refund", REFUND[1] | {"amount": 300})], "did not call refund"),
        ([REFUND, REFUND], "does not allow"),
        ([REFUND, ("email", {})], "does not allow"),
        ([REFUND, ("a_new_tool", {})], "does not allow"),
    ],
)
def test_it_expects_the_changes_and_no_others_whatever_is_read_or_however_it_is_worded(made, fault):
    (test,) = drafts("Refund A1", ("lookup", {"id": "A1"}), REFUND, "Done.")
    reason = verdict(test.expect, *made)
    assert reason is None if fault is None else fault in reason


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            {"city": "New York", "count": 2, "gift": False, "coupon": None},
            {"city": "New York", "count": 2, "gift": False},
        ),
        ({"title": "The Mill on the Floss"}, {"title": "The Mill on the Floss"}),
        ({"title": "The Floss, the Mill"}, {"title": "The Floss, the Mill"}),
        ({"title": "A book that she asked about"}, {}),
        ({"reason": "damaged", "refundReason": "late", "treason": "none"}, {"treason": "none"}),
        ({"query": "A1042"}, {"query": "A1042"}),
        ({"items": [{"sku": "S1", "note": "Leave it"}]}, {"items": [{"sku": "S1"}]}),
        ({"lines": ["S1", "Something in its own words here"]}, {}),
    ],
)
def test_free_text_is_told_from_structured_arguments(arguments, expected):
    (test,) = drafts("A1042 was The Mill on the Floss", ("refund", arguments), "Done.")
    assert test.expect[0].only_calls.required[0].arguments == expected


def test_a_choice_from_a_list_is_structured_whatever_it_is_called():
    parameters = {"type": "object", "properties": {"reason": {"enum": ["no longer needed by me"]}}}
    (test,) = drafts(
        "Hi",
        ("refund", {"reason": "no longer needed by me"}),
        "Done.",
        tools=[{"name": "refund", "parameters": parameters}],
    )
    assert test.expect[0].only_calls.required[0].arguments == {"reason": "no longer needed by me"}


@pytest.mark.parametrize("refusal", ["Error: no such card", {"error": "no such card"}, {"success": False}])
def test_a_change_that_the_tool_refused_is_allowed_and_not_required(refusal):
    wrong = ("refund", {"id": "A9"}, refusal)
    (test,) = drafts("Hi", wrong, ("refund", {"id": "A1"}), "Done.")
    assert verdict(test.expect, ("refund", {"id": "A1"})) is None
    assert verdict(test.expect, wrong, ("refund", {"id": "A1"})) is None


def test_one_that_changes_nothing_forbids_changes_and_can_test_the_lookup_that_it_rests_on():
    usual, lookup = drafts(
        "Where is A1?", ("search", {"q": "x"}, {"hits": 17}), ("lookup", {"id": "A1"}, {"carrier": "Speedy"}),
        "With Speedy.", "Refund it", "I cannot.",
    )  # fmt: skip
    assert (usual.customer.says, usual.required_tools) == (["Refund it"], set())
    assert "does not allow" in verdict(usual.expect, ("refund", {"id": "A1"}))
    assert "made 0 tool calls" in verdict(usual.expect)
    assert verdict(usual.expect, ("search", {})) is None
    assert verdict(lookup.expect, ("lookup", {"id": "A1"})) is None
    assert 'did not call lookup with {"id": "A1"}. It called' in verdict(
        lookup.expect, ("lookup", {"id": "A2"})
    )


def test_no_test_is_made_that_could_not_fail():
    with pytest.raises(Unusable, match="would need a verifier"):
        drafts("Hi", "Hello.", tools=[])
    (test,) = drafts("Hi", "Hello.", tools=[], verified=True)
    assert "“Hello.”" in test.rubrics[0]


def test_a_call_of_a_tool_that_live_lacks_makes_no_test():
    with pytest.raises(Unusable, match="no tool 'cancel'"):
        drafts("Hi", ("cancel", {}), "Done.")


def test_a_failure_is_replayed_from_just_before_the_turn_that_shows_it():
    messages = conversation("Hi", ("lookup", {"id": "A1"}), "I guarantee it.", "Good", "Bye.")
    test = failure_test(
        "T", None, Recording(messages, {}), 3, "No promise.", ConfigurationDefinition(model="m", tools=TOOLS)
    )
    assert (test.customer.prefix, test.rubrics) == (messages[:3], ["No promise."])


@pytest.mark.parametrize("order", [1, -1])
def test_calls_that_fit_several_patterns_are_paired_off_in_whatever_order_they_come(order):
    only = {
        "required": ["refund", {"tool": "refund", "with": {"id": "A1"}}],
        "optional": [{"tool": "refund", "with": {"id": "C3"}}],
    }
    made = [("refund", {"id": each}) for each in ("A1", "C3", "B2")]
    assert verdict([Expectation(only_calls=only)], *made[::order]) is None
    assert "often enough. It called" in verdict([Expectation(only_calls=only)], *made[:1])


@needs_samples
def test_a_test_of_one_successful_airline_run_accepts_its_siblings_and_rejects_failures():
    scores = airline.pair_scores({*airline.LOOKUPS, airline.HAND_OVER})
    assert scores[True, True] + scores[True, False] == 2 * 82
    assert scores[True, True] >= 0.85 * 2 * 82
    assert scores[False, False] > scores[False, True]
