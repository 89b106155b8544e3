"""Cursor paging, for one list or for the same list under many parents in a fixed number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import InstrumentedAttribute

from .database import Row, Session
from .refusals import Refusal, invalid

DEFAULT_PAGE_SIZE = 50
MAX_PAGE_SIZE = 200

T = TypeVar("T")
R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Window:
    first: int = DEFAULT_PAGE_SIZE
    after: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.first <= MAX_PAGE_SIZE:
            raise invalid(
                f"A page holds 0 to {MAX_PAGE_SIZE} items, not {self.first}.",
                "Ask for fewer, and pass `pageInfo.endCursor` as `after` for the rest.",
            )
        after = self.after
        if after is not None and not (after.isascii() and after.isdigit() and len(after) <= 18):
            raise not_a_cursor()


def not_a_cursor() -> Refusal:
    return invalid("That is not a cursor.", "Pass the previous page's `pageInfo.endCursor` as `after`.")


@dataclass(frozen=True)
class Page(Generic[T]):
    entries: list[tuple[str, T]]
    """Each item after its cursor."""
    has_next: bool
    total: int

    @property
    def items(self) -> list[T]:
        return [item for _, item in self.entries]


def page_of_list(items: Sequence[T], window: Window) -> Page[T]:
    start = int(window.after or 0)
    end = start + window.first
    entries = [(str(number), item) for number, item in enumerate(items[start:end], start + 1)]
    return Page(entries, has_next=end < len(items), total=len(items))


async def page(
    session: Session, table: type[R], *where: ColumnElement[bool], window: Window, newest_first: bool = False
) -> Page[R]:
    total = await session.scalar(select(func.count()).select_from(table).where(*where))
    query = _after(select(table).where(*where), table, window, newest_first)
    rows = await session.scalars(query.order_by(_order(table, newest_first)).limit(window.first + 1))
    return _page(rows.all(), window, total or 0)


async def pages_by_parent(
    session: Session,
    table: type[R],
    parent: InstrumentedAttribute[str],
    parents: Sequence[str],
    *where: ColumnElement[bool],
    window: Window,
    newest_first: bool = False,
) -> dict[str, Page[R]]:
    scope = (parent.in_(parents), *where)
    counted = await session.execute(
        select(parent, func.count()).select_from(table).where(*scope).group_by(parent)
    )
    totals = {uid: total for uid, total in counted}  # noqa: C416 (a result has `keys`, which misleads `dict`)

    order = _order(table, newest_first)
    rank = func.row_number().over(partition_by=parent, order_by=order).label("rank")
    ranked = _after(select(table.uid, rank).select_from(table).where(*scope), table, window, newest_first)
    ranks = ranked.subquery()
    wanted = select(ranks.c.uid).where(ranks.c.rank <= window.first + 1)
    children: dict[str, list[R]] = {uid: [] for uid in parents}
    for row in await session.scalars(select(table).where(table.uid.in_(wanted)).order_by(order)):
        children[getattr(row, parent.key)].append(row)
    return {uid: _page(rows, window, totals.get(uid, 0)) for uid, rows in children.items()}


Q = TypeVar("Q", bound=Select[*tuple[object, ...]])


def _after(query: Q, table: type[Row], window: Window, newest_first: bool) -> Q:
    if window.after is None:
        return query
    cursor = int(window.after)
    return query.where(table.seq < cursor if newest_first else table.seq > cursor)


def _order(table: type[Row], newest_first: bool) -> ColumnElement[int]:
    return table.seq.desc() if newest_first else table.seq.asc()


def _page(rows: Sequence[R], window: Window, total: int) -> Page[R]:
    entries = [(str(row.seq), row) for row in rows[: window.first]]
    return Page(entries, has_next=len(rows) > window.first, total=total)
