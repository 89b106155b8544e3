"""Savings as CSV, a row for each line."""

import csv
import io
from collections.abc import Iterable
from decimal import Decimal

from ..kit.money import rounded
from .savings import Line

HEADINGS = (
    "month",
    "agent",
    "switch",
    "from_model",
    "to_model",
    "conversations",
    "priced_conversations",
    "baseline_conversations",
    "baseline_per_conversation",
    "cost_per_conversation",
    "gross",
    "gross_low",
    "gross_high",
    "losses_subtracted",
    "net",
    "notes",
)
DECIMALS_A_CONVERSATION = 12


def savings_csv(lines: Iterable[Line]) -> str:
    written = io.StringIO()
    # Text is always quoted, since some spreadsheets also split on a semicolon, and would find a formula after one.
    writer = csv.writer(written, quoting=csv.QUOTE_ALL)
    writer.writerow(HEADINGS)
    for line in lines:
        costs = (cost.per_conversation for cost in (line.baseline, line.actual))
        row = [
            f"{line.month:%Y-%m}",
            line.agent.name,
            line.switch.uid,
            line.switch.from_model,
            line.switch.to_model,
            line.conversations,
            line.actual.priced.count,
            line.baseline.period.conversations,
            *(None if cost is None else rounded(cost, DECIMALS_A_CONVERSATION) for cost in costs),
            line.gross,
            *(line.interval or (None, None)),
            line.losses,
            line.net,
            " ".join(filter(None, [line.why_not_measured, *line.notes])),
        ]
        writer.writerow(map(_cell, row))
    return written.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, Decimal):
        return f"{value:f}"
    is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{value}" if is_formula else value
