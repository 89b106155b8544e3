"""A statement as a PDF, drawn from its JSON file alone. The template is handed strings, which it prints as text."""

import json
from datetime import datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..kit.clock import MICROSECOND
from ..kit.money import write_dollars
from ..plans.rates import BillingOrigin
from .bills import Bill, Line, share_of
from .files import decode, file_name, sha256_of

if TYPE_CHECKING:
    import typst

TEMPLATE = Path(__file__).with_name("statement.typ")
ORIGINS = {BillingOrigin.CATALOG: "list price", BillingOrigin.INVOICE: "your invoice price"}


def render(content: bytes, font_dir: Path | None) -> bytes:
    """Slow, so call it in a thread. The same file and fonts give the same bytes."""
    import typst

    statement = decode(content)
    bill = statement.bill
    numbers = {span.plan_uid: str(number) for number, span in enumerate(bill.plans, 1)}
    shown = {
        "uid": statement.uid,
        "month": f"{bill.since:%B %Y}",
        "period": f"{_day(bill.since)} to {_day(bill.until - MICROSECOND)}, UTC",
        "closed": f"{_minute(statement.closed_at)} UTC",
        "issuer": statement.issuer,
        "workspace": statement.workspace,
        "workspace_uid": statement.workspace_uid,
        "sha256": sha256_of(content),
        "file_name": file_name(bill.month, statement.uid, "json"),
        "minimum_applies": bill.minimum > bill.metered,
        "plans": _plans(bill),
        "lines": [_line(line, numbers.get(line.plan_uid)) for line in bill.lines],
        "saved": None if bill.saved is None else write_dollars(bill.saved),
    } | {
        name: write_dollars(getattr(bill, name))
        for name in ("metered", "minimum", "due", "current_models_cost")
    }
    pdf = typst.compile(
        TEMPLATE.read_bytes(),
        font_paths=_fonts(font_dir),
        sys_inputs={"shown": json.dumps(shown), "file": content.decode()},
        timestamp=int(statement.closed_at.timestamp()),
    )
    assert isinstance(pdf, bytes)
    return pdf


@cache
def _fonts(font_dir: Path | None) -> "typst.Fonts":
    """The machine's own too. A character is drawn from the first font that has it."""
    import typst
    from noto_cjk_sans_jp_regular import FONT_PATH

    return typst.Fonts(font_paths=[str(each) for each in (font_dir, FONT_PATH.parent) if each])


def _plans(bill: Bill) -> list[list[str]]:
    return [
        [
            str(number),
            _minute(span.since),
            _minute(span.until),
            _percent(span.percentage),
            write_dollars(span.monthly_minimum),
            f"{float(share_of(span, bill.since, bill.until)):.4%}",
        ]
        for number, span in enumerate(bill.plans, 1)
    ]


def _line(line: Line, plan: str | None) -> dict[str, Any]:
    price = line.price
    tokens = (line.uncached_input_tokens, line.cached_input_tokens, line.output_tokens)
    rates = (price.input, price.cached_input, price.output)
    return {
        "agent": line.agent,
        "model": line.model,
        "current_model": line.current_model,
        "origin": f"{ORIGINS[price.origin]} of {_day(price.dated)}",
        "late": line.late_from and f"Answered in {line.late_from}, and recorded after that month had closed",
        "answers": f"{line.answers:,}",
        "tokens": [
            [f"{count:,}", f"at {write_dollars(rate)}"] for count, rate in zip(tokens, rates, strict=True)
        ],
        "cost": write_dollars(line.current_model_cost),
        "percentage": [_percent(line.percentage), f"plan {plan}" if plan else "earlier plan"],
        "amount": write_dollars(line.amount),
    }


def _percent(percentage: Decimal) -> str:
    return f"{percentage.normalize():f}%"


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y}"


def _minute(moment: datetime) -> str:
    return f"{_day(moment)}, {moment:%H:%M}"
