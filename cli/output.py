"""What commands print: a result on standard output, for people or as JSON, and remarks on standard error."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

import click
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ..core.kit.money import write_dollars
from .duetmachines import showable

PIPED_WIDTH = 100
# GraphQL fields that hold an enum, and those that hold users' own JSON, which is passed on untouched.
ENUMS = {
    "action",
    "arm",
    "basis",
    "bucket",
    "effect",
    "ending",
    "hold",
    "improvement",
    "omission",
    "judging",
    "purpose",
    "fromStage",
    "unit",
    "stage",
    "polarity",
    "allowance",
    "contract",
    "kind",
    "listFormat",
    "origin",
    "outcome",
    "role",
    "source",
    "status",
    "verdict",
}
OPAQUE = {
    "definition",
    "details",
    "expectations",
    "when",
    "message",
    "metadata",
    "settings",
    "parameters",
    "tools",
    "values",
}


def console(*, stderr: bool = False) -> Console:
    """With markup off, brackets and colons in users' text stay text."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = max(made.width, PIPED_WIDTH)
    return made


def show(result: Mapping[str, Any], *for_people: RenderableType) -> None:
    if wants_json():
        click.echo(json.dumps(as_json(result)))
    tell(*for_people)


def show_file(result: Mapping[str, Any], content: str) -> None:
    """For what is meant to be redirected, and must come out byte for byte."""
    show(result)
    if not wants_json():
        click.echo(content.encode(), nl=False)


def tell(*for_people: RenderableType) -> None:
    """Print on standard output, unless that is kept for JSON."""
    if wants_json():
        return
    out = console()
    for part in for_people:
        # A line of text may hold a key or a link, which must survive being copied.
        out.print(text(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str))


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def remark(line: str) -> None:
    """Wrapped between words in a terminal, and left whole in a log."""
    out = console(stderr=True)
    out.print(text(line), soft_wrap=not out.is_terminal)


def as_json(value: Any, name: str = "") -> Any:
    """GraphQL's spelling turned into the commands': snake case, and enums in lower case."""
    # A coverage's `tools` are ours, though a configuration's are not.
    if name == "coverage" and value:
        return as_json({key: as_json(item) for key, item in value.items()})
    if name in OPAQUE:
        return value
    if isinstance(value, Mapping):
        return {re.sub("([A-Z])", r"_\1", key).lower(): as_json(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return value.lower() if name in ENUMS and isinstance(value, str) else value


def text(content: object, style: str = "") -> Text:
    return content if isinstance(content, Text) else Text(showable(str(content)), style=style)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "None."
) -> RenderableType:
    """A heading that starts with `>` is aligned right. A uid is never wrapped, so that it can be copied."""
    columns = (
        Column(
            text(heading.removeprefix(">")),
            justify="right" if heading.startswith(">") else "left",
            overflow="fold",
            no_wrap=heading == "Uid",
        )
        for heading in headings
    )
    made = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        made.add_row(*map(text, row))
    return made if made.rows else empty


def words(enum: str) -> str:
    return enum.lower().replace("_", " ")


def moment(written: str | None) -> str:
    return f"{datetime.fromisoformat(written):%Y-%m-%d %H:%M} UTC" if written else ""


def dollars(amount: str | None) -> str:
    """To the cent, or to three significant digits where that says more."""
    if amount is None:
        return "unknown"
    value = Decimal(amount)
    return f"${value:,.{max(2, 2 - value.adjusted()) if value else 2}f}"


def limit(conversations: int | None) -> str:
    return "unlimited" if conversations is None else f"{conversations:,}"


def cents(amount: str | None) -> str:
    return "unknown" if amount is None else write_dollars(Decimal(amount))


def percent(percentage: str) -> str:
    return f"{Decimal(percentage).normalize():f}%"
