from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from duet_machines.core.stats.agreement import Confusion


@pytest.mark.parametrize(
    ("table", "agreement", "kappa"),
    [
        # The labels pass 25 of 50 and the grader 30, so they would agree on half by chance: (0.7 - 0.5) / 0.5.
        (Confusion(20, 15, missed=10, false_alarms=5), Fraction(7, 10), Fraction(2, 5)),
        # One agreement, and two kappas: chance is 0.54 in the first, and 0.46 in the second.
        (Confusion(45, 15, missed=25, false_alarms=15), Fraction(3, 5), Fraction(3, 23)),
        (Confusion(25, 35, missed=5, false_alarms=35), Fraction(3, 5), Fraction(7, 27)),
        (Confusion(3, 1), 1, 1),
        (Confusion(missed=2, false_alarms=2), 0, -1),
    ],
)
def test_worked_examples(table, agreement, kappa):
    assert (table.agreement, table.kappa) == (agreement, kappa)


def test_a_grader_that_passes_everything_agrees_often_and_has_a_kappa_of_zero():
    table = Confusion(both_pass=95, missed=5)
    assert (table.agreement, table.kappa) == (Fraction(19, 20), 0)


def test_kappa_has_no_value_without_two_kinds_of_answer():
    tables = [Confusion(), Confusion(both_pass=4), Confusion(both_fail=4)]
    assert [(each.agreement, each.kappa) for each in tables] == [(None, None), (1, None), (1, None)]


@given(*[st.integers(0, 1000)] * 4)
def test_kappa_equals_its_closed_form_for_two_classes(a, d, b, c):
    below = (a + b) * (b + d) + (a + c) * (c + d)
    assert Confusion(a, d, b, c).kappa == (Fraction(2 * (a * d - b * c), below) if below else None)
