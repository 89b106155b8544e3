"""How hard the properties are tried. `EXPLORE=50 pytest tests/properties` draws 50 times as many examples, afresh."""

import os

from hypothesis import HealthCheck, settings

EXPLORE = int(os.environ.get("EXPLORE", "0"))


def examples(number):
    return settings(
        max_examples=number * (EXPLORE or 1),
        derandomize=not EXPLORE,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
    )
