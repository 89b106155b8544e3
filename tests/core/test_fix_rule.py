import pytest

from duet_machines.core.agents.definitions import ConfigurationDefinition
from duet_machines.core.checks.verdict import Tally
from duet_machines.core.fixes.patcher import Edit, Edits, patched
from duet_machines.core.fixes.rule import Change, Results, Step


def of(passed, replays, **more):
    return Tally(passed=passed, failed=replays - passed - sum(more.values()), **more)


@pytest.mark.parametrize(
    ("is_target", "before", "after", "effect"),
    [
        (True, of(0, 10), of(4, 10), "improved"),
        (True, of(0, 10), of(3, 10), "not_improved"),
        (True, of(6, 10), of(10, 10), "improved"),
        (True, of(0, 10), of(3, 10, not_reached=7), "not_improved"),
        (True, of(0, 10), of(9, 10, broke=1), "broke"),
        (False, of(5, 5), of(1, 5), "regressed"),
        (False, of(5, 5), of(0, 5, not_reached=5), "regressed"),
        (False, of(3, 5), of(1, 5, not_reached=4), "not_reached"),
        (False, of(5, 5), of(2, 5), "dropped"),
        (False, of(8, 10), of(4, 5), "held"),
        (False, of(4, 5, broke=1), of(5, 5), "broke"),
    ],
)
def test_what_a_patch_did_to_a_test(is_target, before, after, effect):
    assert Change(is_target, before, after).effect == effect


FAILING, MENDED = {"a": of(0, 10)}, {"a": of(10, 10)}
FINE, HARMED = {"b": of(5, 5)}, {"b": of(0, 5)}


@pytest.mark.parametrize(
    ("sides", "step"),
    [
        ([FAILING], Step.PATCH),
        ([{"a": of(7, 10)}], Step.FAILS_TOO_SELDOM),
        ([{"a": of(0, 10, broke=1)}], Step.REPLAYS_BROKE),
        ([FAILING, FAILING], Step.PATCH),
        ([FAILING, MENDED], Step.REPLAY_THE_REST),
        ([FAILING | FINE, MENDED | FINE], Step.PROVEN),
        ([FAILING | FINE, MENDED | HARMED], Step.PATCH),
        ([FAILING | FINE, MENDED | HARMED, MENDED], Step.REPLAY_THE_REST),
        ([FAILING | FINE, FAILING, FAILING, MENDED | HARMED], Step.OUT_OF_PATCHES),
        ([FAILING | FINE, MENDED | {"b": of(4, 5)}], Step.REPLAY_THE_REST),
        ([FAILING | {"b": of(10, 10)}, MENDED | {"b": of(9, 10)}], Step.PROVEN),
        ([FAILING | {"b": of(10, 10)}, MENDED | {"b": of(5, 10)}], Step.PATCH),
        ([FAILING | {"b": of(15, 15)}, MENDED | {"b": of(8, 15)}], Step.OUT_OF_REPLAYS),
        ([FAILING | FINE, MENDED | HARMED, MENDED | HARMED, MENDED | {"b": of(2, 5)}], Step.OUT_OF_REPLAYS),
    ],
)
def test_the_next_step(sides, step):
    assert Results(["a"], ["b"], sides).step is step


def test_a_targeted_test_that_seldom_fails_must_still_not_be_harmed():
    unpatched = FAILING | {"b": of(9, 10)}
    assert Results(["a", "b"], [], [unpatched, MENDED]).step is Step.REPLAY_THE_REST
    assert Results(["a", "b"], [], [unpatched, MENDED | HARMED]).step is Step.PATCH


FIRST = ConfigurationDefinition(
    model="m", prompt="Greet {{name}}. Be kind. Be brief.\n", parameters={"seed": 1}
)


def test_a_patch_changes_the_prompt_and_nothing_else():
    after = patched([FIRST], Edits("r", [Edit("kind", "wa\x00rm")], " Ask first. "))
    assert after.stored() == FIRST.stored() | {
        "prompt": "Greet {{name}}. Be wa\ufffdrm. Be brief.\n\nAsk first.\n"
    }


@pytest.mark.parametrize(
    ("edits", "append", "saying"),
    [
        ([Edit("rude", "")], None, "0 times"),
        ([Edit("Be", "")], None, "2 times"),
        ([Edit("{{name}}", "Ada")], None, "placeholder"),
        (None, "Use {{secret}}.", "placeholder"),
        (None, "x" * 4001, "more than 4,000"),
        (None, " ", "has been tried"),
        ([Edit("Be kind.", "Be  kind.")], None, "has been tried"),
    ],
)
def test_a_patch_that_cannot_be_used_says_why(edits, append, saying):
    with pytest.raises(ValueError, match=saying):
        patched([FIRST], Edits("r", edits, append))
