"""Garbage collection for processes that make many short-lived objects."""

import gc

YOUNG_OBJECTS = 20_000


def collect_less_often() -> None:
    """Call it once start-up is done. By default, a batch of conversations has every imported module scanned again."""
    gc.freeze()
    # Older generations follow soon, since a finished request is a cycle that holds its whole body.
    gc.set_threshold(YOUNG_OBJECTS, 1, 1)
