from decimal import Decimal

import pytest

from duet_machines.core.kit.refusals import Refusal, RefusalCode
from duet_machines.core.workflows.agent_file import read_agent_file
from support.product import ROOT

FILE = """\
name: Parcel desk
model: big
parameters: {temperature: 0.2}
prompt: |
  You track parcels.
tools:
  - name: track
    parameters:
      type: object
      properties: {code: {type: string}, days: {type: integer}}
tests:
  - name: Tracks
    customer:
      says: ["Where is 0042?"]
    tool_results:
      track: {late: true}
    expect:
      - calls: {tool: track, with: {code: P1}}
      - says: late
outcomes:
  - {name: found, polarity: good, value: "2.50"}
"""


def edited(old, new):
    assert FILE.count(old) == 1
    return FILE.replace(old, new)


def refusal_of(text):
    with pytest.raises(Refusal) as raised:
        read_agent_file(text)
    return raised.value


@pytest.mark.parametrize(
    ("old", "new", "line", "field", "message"),
    [
        ("model: big", "modle: big", 2, "modle", "Did you mean 'model'?"),
        ("model: big\n", "", 1, "model", "is required"),
        ("temperature", "stream", 3, "parameters.stream", "cannot be set"),
        ("You track", "{{who}} track", 12, "tests[0].values", "{{who}}"),
        ("type: object", "type: array", 8, "tools[0].parameters", "type: object"),
        ("- says: late", "- sayz: late", 19, "tests[0].expect[1].sayz", "Did you mean 'says'?"),
        (
            "- says: late",
            "- never_calls: trak",
            19,
            "tests[0].expect[1].never_calls",
            "Did you mean 'track'?",
        ),
        ("- says: late", "- {says: a, never_says: b}", 19, "tests[0].expect[1]", "exactly one"),
        ("- says: late", "- says:", 19, "tests[0].expect[1]", "exactly one"),
        ("- says: late", '- says: " "', 19, "tests[0].expect[1].says", "cannot be empty"),
        ("- says: late", "- matches: (late", 19, "tests[0].expect[1].matches", "RE2"),
        ("{code: P1}", "{kode: P1}", 18, "tests[0].expect[0].calls.with.kode", "Did you mean 'code'?"),
        ("track: {late", "trace: {late", 16, "tests[0].tool_results.trace", "no tool 'trace'"),
        ('says: ["Where is 0042?"]', "says: []", 13, "tests[0].customer", "needs `says`"),
        ("    expect:", "    when: {turn: 2}\n    expect:", 17, "tests[0].when.turn", "last turn"),
        ("good", "great", 21, "outcomes[0].polarity", "'good' or 'bad'"),
        ('"2.50"', '"2,50"', 21, "outcomes[0].value", "decimal"),
        ("model: big", "model: big\nmodel: small", 3, "", "already given on line 2"),
        ("    customer:", "\tcustomer:", 13, "", "spaces, not tabs"),
        ("    customer:", "\u00a0\u00a0\u00a0\u00a0customer:", 13, "", "no-break spaces"),
        ("name: Parcel", "name:\u00a0Parcel", 1, "", "no-break space follows"),
        ("model: big", "model:\u00a0big", 2, "", "no-break space follows"),
        ("name: Parcel", "```yaml\nname: Parcel", 1, "", "code fence"),
        ("- says: late", "- never_says: “late”", 19, "", "curly quotes"),
        ("name: Tracks", "name: Tracks: a parcel", 12, "", "colon in quotes"),
        ("model: big", "model: !!python/name:os.system big", 2, "", "tags are not supported"),
        ("model: big", "model: b\x00ig", 2, "", "control character"),
        ("outcomes:", "---\noutcomes:", 21, "", "second document"),
    ],
)
def test_a_mistake_is_reported_by_line_and_field(old, new, line, field, message):
    (problem,) = refusal_of(edited(old, new)).problems
    assert (problem.line, problem.field) == (line, field)
    assert message in problem.message


def test_all_mistakes_are_reported_at_once_in_order():
    text = edited("good", "great").replace("name: Parcel desk", "name: ''")
    assert [problem.line for problem in refusal_of(text).problems] == [1, 21]


def test_two_tests_cannot_share_a_name():
    text = edited("outcomes:", "  - {name: 'Tracks ', customer: {says: Hi}, expect: {says: a}}\noutcomes:")
    assert [(p.line, p.field) for p in refusal_of(text).problems] == [(20, "tests[1].name")]


@pytest.mark.parametrize("written", ["30", "30.50", "no", "007", "1e3", "12:30", "2026-01-05"])
def test_an_unquoted_phrase_is_the_text_that_was_typed(written):
    (test,) = read_agent_file(edited("says: late", f"says: {written}")).content.tests
    assert test.expect[1].says == written


def test_an_argument_takes_the_type_that_its_tool_declares():
    (test,) = read_agent_file(edited("{code: P1}", "{code: 1042, days: 3}")).content.tests
    assert test.expect[0].calls.arguments == {"code": "1042", "days": 3}


def test_money_never_passes_through_a_float():
    (outcome,) = read_agent_file(edited('"2.50"', "123456789012.100001")).content.outcomes
    assert outcome.value == Decimal("123456789012.100001")


@pytest.mark.parametrize(
    "saved",
    [
        FILE.replace("\n", "\r\n"),
        FILE.replace("\n", "\r"),
        f"\ufeff{FILE}",
        f"---\n{FILE}...\n",
        f"\n\n{FILE}\n\n",
    ],
    ids=["crlf", "cr", "bom", "markers", "blank lines"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert read_agent_file(saved).content == read_agent_file(FILE).content


def test_anchors_and_merges_share_parts_of_tests():
    text = edited("  - name: Tracks", "  - &first\n    name: Tracks")
    first, second = read_agent_file(
        text.replace("outcomes:", "  - {<<: *first, name: Again}\noutcomes:")
    ).content.tests
    assert (second.name, second.expect) == ("Again", first.expect)


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
        "[" * 60 + "]" * 60,
        "#" * 8_000_001,
    ],
    ids=["aliases", "nesting", "length"],
)
def test_a_file_past_a_limit_is_refused(text):
    assert refusal_of(text).code is RefusalCode.LIMIT_EXCEEDED


@pytest.mark.parametrize("text", ["", "# nothing\n", "- a list", "just words", "[" * 5000], ids=len)
def test_a_file_that_is_no_agent_is_refused(text):
    assert refusal_of(text).code is RefusalCode.INVALID_INPUT


@pytest.mark.parametrize("path", ["cli/demo/agent.yaml", "examples/local-models/agent.yaml"])
def test_the_agent_files_that_we_ship_are_valid(path):
    assert len(read_agent_file((ROOT / path).read_text()).content.tests) >= 5


def test_an_optional_string_argument_is_text_too():
    text = edited("code: {type: string}", "code: {anyOf: [{type: string}, {type: 'null'}]}").replace(
        "P1", "1042"
    )
    assert read_agent_file(text).content.tests[0].expect[0].calls.arguments == {"code": "1042"}


def test_values_cannot_blow_a_prompt_up():
    text = edited("You track parcels.", "{{a}}" * 3000) + f"values: {{a: {'x' * 1000}}}\n"
    assert "2,000,000 characters" in refusal_of(text).problems[0].message
