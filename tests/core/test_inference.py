from hypothesis import given
from hypothesis import strategies as st

from duet_machines.core.agents.templates import match_values, render
from duet_machines.core.conversations.inference import infer_template

RULES = "\nAlways be polite, and never promise a refund that the policy does not allow.\n"


def test_a_date_a_name_and_retrieved_text_become_placeholders():
    facts = [
        ("2026-11-03", "Ann Lee", "The parcel left the depot.\nIt is in a van."),
        ("2026-11-03", "Bo", "The order was refunded to the card."),
        ("2026-11-02", "Cy Young", "No result."),
    ]
    template = infer_template(
        [f"Today is {d}. You help one customer.\nCustomer name: {n}{RULES}Context:\n{c}" for d, n, c in facts]
    )
    assert (
        template.text
        == "Today is {{date}}. You help one customer.\nCustomer name: {{customer_name}}"
        + RULES
        + "Context:\n{{context}}."
    )
    assert template.values == {"date": "2026-11-03", "customer_name": "Ann Lee", "context": facts[0][2][:-1]}


def test_an_edit_is_not_a_value():
    prompts = [
        f"Customer: {name}{RULES}Returns take {days} days."
        for name, days in [("A", 14), ("B", 14), ("C", 30), ("D", 30)]
    ]
    assert infer_template(prompts).text == "Customer: {{customer}}" + RULES + "Returns take 14 days."


def test_another_prompt_altogether_is_ignored():
    assert infer_template([RULES, "Translate into French, and say nothing else."]).text == RULES


words = st.lists(
    st.sampled_from(["Hi", "Ann", " ", "\n", ": ", "2026-11-03", "{", "}}", ".", "one two three four"])
).map("".join)


@given(st.lists(words.filter(bool), min_size=1, max_size=5))
def test_the_defaults_always_give_the_latest_prompt_back(prompts):
    template = infer_template(prompts)
    assert render(template.text, template.values) == prompts[0]
    assert match_values(template.text, prompts[0]) is not None
