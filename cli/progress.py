"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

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


class Display(Protocol):
    def __call__(self, done: int, whole: int, note: str = "", /) -> None: ...


@contextmanager
def progress_display(doing: str, *, in_percent: bool = False) -> Iterator[Display]:
    terminal = console(stderr=True)
    if terminal.is_terminal:
        amount = TaskProgressColumn() if in_percent else MofNCompleteColumn()
        note_column = TextColumn("{task.description}", markup=False)
        columns = (TextColumn(doing), BarColumn(), amount, TimeElapsedColumn(), note_column)
        with Progress(*columns, console=terminal, transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, whole, note="": bar.update(task, completed=done, total=whole, description=note)
        return
    logged_at = time.monotonic()

    def log(done: int, whole: int, note: str = "") -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= LOGGED_EVERY_SECONDS:
            logged_at = time.monotonic()
            amount = f"{done}%" if in_percent else f"{done:,} of {whole:,}"
            remark(f"{doing}: {'; '.join(filter(None, [amount if whole or not note else '', note]))}")

    yield log
