"""What can happen to bytes and to JSON on their way."""

import json
from itertools import pairwise

from hypothesis import strategies as st

DROPPED = "<dropped>"
ODD_VALUES = [
    *(DROPPED, None, True, False, 0, -1, 0.5, 2**63, -(2**63) - 1, 10**400, 1e308),
    *("", " ", "-1", "9" * 30, "NaN", "٣", "\x00", "a\x00b", "\ud83d", "\ue000", "x" * 300, "{", "[{", "[1]"),
    *([], [None], [[]], [{}], ["a", "b"], {}, {"": None}, {"\x00": "\x00"}, {"role": []}, {"type": {}}),
]

cuts = st.lists(st.integers(0, 10_000), max_size=12)


def cut_up(whole, places):
    ends = sorted({0, len(whole), *(place % (len(whole) + 1) for place in places)})
    return [whole[start:end] for start, end in pairwise(ends)]


def paths_in(value):
    """To every value inside it, even inside JSON that is written as text."""
    value = _opened(value)
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (key,)
            yield from ((key, *path) for path in paths_in(value[key]))


def changed(value, path, new):
    """A copy with another value at the path."""
    key, *rest = path
    copy = _opened(value).copy()
    if rest:
        copy[key] = changed(copy[key], rest, new)
    elif new == DROPPED:
        del copy[key]
    else:
        copy[key] = new
    return json.dumps(copy) if isinstance(value, str) else copy


def changes_to(value):
    return st.tuples(st.sampled_from(list(paths_in(value))), st.sampled_from(ODD_VALUES))


def _opened(value):
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
