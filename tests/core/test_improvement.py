import random
from itertools import combinations, product

import pytest

from duet_machines.core.checks.verdict import Pair, Tally
from duet_machines.core.stats.fisher import Proportion, p_lower, p_lower_overall
from duet_machines.core.training.improvement import conclude


def pair(base, trained):
    return Pair(Tally(base, 5 - base), Tally(trained, 5 - trained))


def test_one_table_is_fishers_test():
    for low, high in product(range(6), repeat=2):
        one, other = Proportion(low, 5), Proportion(high, 5)
        assert p_lower_overall([one], than=[other]) == pytest.approx(float(p_lower(one, than=other)))


def test_several_tables_agree_with_trying_every_way_to_share_out_the_passes():
    ways = [
        [sum(place < 3 for place in passed) for passed in combinations(range(6), total)]
        for total in (4, 2, 5)
    ]
    sums = list(map(sum, product(*ways)))
    low, high = ([Proportion(each, 3) for each in side] for side in ((1, 1, 2), (3, 1, 3)))
    assert p_lower_overall(low, than=high) == pytest.approx(sum(each <= 4 for each in sums) / len(sums))


def test_a_model_no_better_than_its_base_is_seldom_called_improved():
    chance = random.Random(1)
    rates = [chance.random() for _ in range(20)]

    def passes(rate):
        return sum(chance.random() < rate for _ in range(5))

    found = [conclude([pair(passes(rate), passes(rate)) for rate in rates]).improvement for _ in range(1000)]
    assert 0 < found.count("improved") <= 50


def test_an_improvement_does_not_hide_a_test_that_fell():
    concluded = conclude([*[pair(0, 5)] * 4, pair(5, 0)])
    assert concluded.improvement == "improved"
    assert "On 1 test it did significantly worse" in concluded.reasons[1]


def test_missing_the_point_is_not_passing():
    dodging = Pair(Tally(passed=4, failed=1), Tally(passed=1, not_reached=4))
    assert conclude([dodging] * 3).improvement == "worse"
    assert conclude([Pair(Tally(not_reached=5), Tally(not_reached=5))]).improvement == "inconclusive"
