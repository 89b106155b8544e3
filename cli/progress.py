"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from .output import console, remark

LOGGED_EVERY_SECONDS = 10


@contextmanager
def progress_display(doing: str, *, in_percent: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Yields a function to call with how much is done, and of how much."""
    terminal = console(stderr=True)
    if terminal.is_terminal:
        amount = TaskProgressColumn() if in_percent else MofNCompleteColumn()
        with Progress(
            TextColumn(doing), BarColumn(), amount, TimeElapsedColumn(), console=terminal, transient=True
        ) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, whole: bar.update(task, completed=done, total=whole)
        return
    logged_at = time.monotonic()

    def log(done: int, whole: int) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= LOGGED_EVERY_SECONDS:
            logged_at = time.monotonic()
            remark(f"{doing}: {done}%" if in_percent else f"{doing}: {done:,} of {whole:,}")

    yield log
